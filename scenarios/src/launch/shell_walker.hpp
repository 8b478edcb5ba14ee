// Follows every way through a script at once. Statements are in shell_script.cpp, calls in shell_calls.cpp, the shell's
// own commands in shell_builtins.cpp, and the texts that a script reads in shell_inputs.cpp.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "launch/shell_expansion.hpp"
#include "launch/shell_script.hpp"
#include "launch/shell_syntax.hpp"

namespace grposim::shell {

class Walker {
 public:
  Walker(const Text& text, const Files& files, bool exports_all);

  Script script;

 private:
  /// An assignment whose right side is expanded.
  struct Assigned {
    std::string name;
    std::string where;
    std::optional<Pieces> value;
    bool appends = false;
    bool is_array = false;
    bool is_element = false;
  };

  /// A command whose words are expanded.
  struct Call {
    std::vector<Word> words;
    std::vector<Pieces> pieces;      ///< Of the same words.
    std::vector<Assigned> declared;  ///< The assignments after `export` and its kin.
    std::string doubt;               ///< For what it makes unknown.
  };

  /// A function, a sourced file or a subshell: what `return` leaves.
  struct Frame {
    bool is_function = false;
    bool is_subshell = false;
    State returned = kUnreached;
  };

  struct Function {
    const Statement* body;
    SharedVariable file;
  };

  /// Counts a level for as long as it lives.
  class Level {
   public:
    Level(int& depth, int most, const std::string& where);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  using Builtin = void (Walker::*)(const Call&);
  static const std::map<std::string_view, Builtin>& builtins();

  Expansion at(const std::string& where) { return {variables_, budget_, where}; }

  void walk(const Statement& statement);
  void walk_text(const std::string& content, const std::string& name, std::size_t first_line);
  void walk_words(std::span<const Word> words);
  void walk_chain(const Statement& chain);
  void walk_branches(const Statement& branches);
  void walk_cases(const Statement& cases);
  void walk_loop(const Statement& loop);
  void walk_command(const Statement& command);
  void walk_test(const TypedWord& test);
  void define(const Statement& definition);
  template <typename Walk>
  void apart(Walk walk_inside);

  Assigned expanded(const TypedWord& word, const AssignmentWord& assignment);
  void assign(const Assigned& assigned);
  void run(Call call);
  void run_program(const Call& call);
  /// `shell` is the word of the call that names the shell.
  void run_in_new_shell(const Call& call, std::size_t shell, const Word& text, std::size_t first_argument);
  void follow_text(const Statement& command, const Call& call);
  void run_function(const Call& call);
  void run_body(const Function& function, const Call& call);
  void run_unknown(const Call& call);
  void list(const Call& call, const std::string& doubt = "");
  void note_write(const Word& file);
  void make_local(const std::string& name, const std::string& doubt);
  bool is_local(const std::string& name) const;
  void leave_function();

  void declare(const Call& call);
  void declare_one(const Assigned& assigned, const std::string& flags, const Call& call);
  void unset(const Call& call);
  void read(const Call& call);
  void let(const Call& call);
  void set(const Call& call);
  void shift(const Call& call);
  void change_folder(const Call& call);
  void source(const Call& call);
  void eval(const Call& call);
  void trap(const Call& call);
  void alias(const Call& call);
  void change_rules(const Call& call);
  void exit(const Call& call);
  void leave_frame(const Call& call);
  void leave_round(const Call& call);

  const Files& files_;
  Budget budget_;
  Variables variables_;
  std::deque<Statement> trees_;  ///< Functions point into them.
  std::vector<Function> functions_;
  std::vector<Frame> frames_;
  std::vector<std::set<std::string>> locals_;  ///< Of each function that is running.
  std::vector<State> jumps_;                   ///< What `break` and `continue` leave, for each loop that is open.
  std::optional<Word> printed_;                ///< By the last command, where that is known.
  std::optional<Word> piped_;                  ///< Into the next.
  std::map<std::string, Word> written_;  ///< The text that the script has put into a file, by the name that it used.
  std::string loop_;
  std::string branch_;
  int texts_and_calls_ = 0;
  int statements_ = 0;
};

template <typename Walk>
void Walker::apart(Walk walk_inside) {
  State before = variables_.copy();
  std::vector<State> outer_jumps = std::exchange(jumps_, {});
  frames_.push_back({.is_subshell = true});
  walk_inside();
  frames_.pop_back();
  jumps_ = std::move(outer_jumps);
  variables_.state = std::move(before);
}

}  // namespace grposim::shell
