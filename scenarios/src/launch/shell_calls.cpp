// Follows a command into a function or a new shell. A program is only listed.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "grposim/engine/errors.hpp"
#include "launch/shell_walker.hpp"
#include "launch/shell_writes.hpp"

namespace grposim::shell {
namespace {

/// Where a function keeps the variable that one of its own hides.
std::string hidden_name(const std::string& name, std::size_t depth) { return fmt::format("{} {}", name, depth); }

}  // namespace

Walker::Level::Level(int& depth, int most, const std::string& where) : depth_(depth) {
  if (++depth_ <= most) return;
  throw InputError(
      fmt::format("{}: functions and sourced files nest deeper than the limit of {} levels", where, kMaxDepth));
}

void Walker::run(Call call) {
  if (!call.words[0].doubt.empty()) {
    run_unknown(call);
  } else if (const SharedVariable function = variables_.slot(call.words[0].text + kFunctionSuffix);
             function && function->origin == Variable::Origin::script) {
    run_function(call);
  } else {
    const auto name = std::ranges::find_if(call.words, [](const Word& word) {
      return !word.doubt.empty() || !is_one_of(word.text, {"command", "builtin", "-p", "--"});
    });
    const bool is_wrapped = is_one_of(call.words[0].text, {"command", "builtin"});
    if (is_wrapped && (name == call.words.end() || is_one_of(name->text, {"-v", "-V"}))) return;
    if (is_wrapped) {
      call.pieces.erase(call.pieces.begin(), call.pieces.begin() + (name - call.words.begin()));
      call.words.erase(call.words.begin(), name);
    }
    call.words[0].doubt.empty() ? run_program(call) : run_unknown(call);
  }
}

void Walker::run_program(const Call& call) {
  const std::vector<Word>& words = call.words;
  if (const auto builtin = builtins().find(words[0].text); builtin != builtins().end()) {
    (this->*builtin->second)(call);
    return;
  }
  // `bash -c TEXT`, behind any wrapper.
  const auto shell = std::ranges::adjacent_find(words, [](const Word& program, const Word& flag) {
    return (program.text == "sh" || program.text.ends_with("bash")) && is_one_of(flag.text, {"-c", "-lc"});
  });
  if (words.end() - shell <= 2) {
    list(call);
  } else {
    const auto place = static_cast<std::size_t>(shell - words.begin());
    run_in_new_shell(call, place, shell[2], place + 4);
  }
  if (words[0].text == "exec" && words.size() > 1) variables_.state.is_reached &= !words[1].doubt.empty();
}

void Walker::run_in_new_shell(const Call& call, std::size_t shell, const Word& text, std::size_t first_argument) {
  const std::span<const Word> words = call.words;
  apart([&] {
    std::vector<std::set<std::string>> outer_locals = std::exchange(locals_, {});
    variables_.enter_new_shell();
    // A wrapper may change the environment, or leave the machine.
    if (std::ranges::any_of(words.first(shell + 1), [](const Word& word) {
          return is_one_of(word.text, {"env", "sudo", "ssh", "docker", "kubectl"}) || word.text.starts_with("--export");
        }))
      variables_.forget_all(call.doubt, true, true);
    variables_.forget("0", call.doubt);
    if (words.size() > first_argument)
      variables_.assign(kArguments, array_of(std::span(call.pieces).subspan(first_argument)), "", true);
    if (words.size() >= first_argument && !words[first_argument - 1].doubt.empty())
      variables_.forget(kArguments, call.doubt);
    walk_words({&text, 1});
    locals_ = std::move(outer_locals);
  });
}

/// A command whose name is unknown is a program, unless one of its outcomes is a function or the shell's own.
void Walker::run_unknown(const Call& call) {
  list(call);
  for (const Word& word : call.words) {
    if (builtins().contains(word.text) || is_one_of(word.text, {"command", "builtin"}) ||
        variables_.slot(word.text + kFunctionSuffix))
      variables_.give_up(call.doubt);
    if (word.doubt.empty() || word.text.find('/') != std::string::npos) break;
    if (!word.is_foreign) variables_.forget_all(call.doubt, true, false);
  }
}

/// Calls each function that the name may stand for.
void Walker::run_function(const Call& call) {
  const SharedVariable function = variables_.slot(call.words[0].text + kFunctionSuffix);
  const std::string doubt = joined_word(function->value).doubt;
  State start = variables_.copy();
  State ends = kUnreached;
  for (const Piece& piece : function->value) {
    if (piece.text.empty()) continue;
    variables_.state = start;
    if (piece.text.starts_with(kOpaque)) {
      list(call, doubt);
      variables_.give_up(doubt);
    } else {
      run_body(Function(functions_.at(std::stoul(piece.text))), call);
    }
    variables_.join(ends, variables_.state, doubt);
  }
  if (!doubt.empty()) {
    variables_.state = std::move(start);
    run_program(call);
    variables_.join(ends, variables_.state, doubt);
  }
  variables_.state = std::move(ends);
}

void Walker::run_body(const Function& function, const Call& call) {
  const Level level(texts_and_calls_, kMaxDepth + 1, call.words[0].where);
  const SharedVariable arguments = variables_.slot(kArguments);
  const SharedVariable file = variables_.slot("BASH_SOURCE");
  std::vector<State> outer_jumps = std::exchange(jumps_, {});
  variables_.assign(kArguments, array_of(std::span(call.pieces).subspan(1)), "", true);
  variables_.put("BASH_SOURCE", function.file);
  frames_.push_back({.is_function = true});
  locals_.emplace_back();
  walk(*function.body);
  leave_function();
  variables_.join(variables_.state, frames_.back().returned,
                  "where the function returns that is called at " + call.words[0].where);
  locals_.pop_back();
  frames_.pop_back();
  jumps_ = std::move(outer_jumps);
  variables_.put(kArguments, arguments);
  variables_.put("BASH_SOURCE", file);
}

void Walker::make_local(const std::string& name, const std::string& doubt) {
  const std::string hidden = hidden_name(name, locals_.size());
  if (const SharedVariable kept = variables_.slot(hidden)) {
    if (kept->is_partial) variables_.forget(name, doubt);
    return;
  }
  locals_.back().insert(name);
  Variable outer = variables_.get(name);
  const Variable::Export exported = outer.exported;
  outer.is_partial = false;
  variables_.put(hidden, std::move(outer));
  variables_.put(name, Variable{.origin = Variable::Origin::unset, .exported = exported});
  // It keeps a value that was assigned in front of the call.
  if (exported != Variable::Export::no) variables_.forget(name, doubt);
}

bool Walker::is_local(const std::string& name) const {
  return std::ranges::any_of(locals_, [&](const std::set<std::string>& names) { return names.contains(name); });
}

/// Brings back the variables that the function's own ones hid.
void Walker::leave_function() {
  for (const std::string& name : locals_.back()) {
    const std::string hidden = hidden_name(name, locals_.size());
    budget_.charge(sizeof(Variable) + hidden.size());
    const SharedVariable kept = variables_.slot(hidden);
    if (!kept) continue;
    Variable outer = *kept;
    if (outer.is_partial) {
      const Variable inner = variables_.get(name);
      if (inner.exported != outer.exported) outer.exported = Variable::Export::maybe;
      outer.is_array |= inner.is_array;
    }
    variables_.put(name, std::move(outer));
    if (kept->is_partial) variables_.forget(name, "whether a variable is local at " + budget_.where);
    variables_.put(hidden, nullptr);
  }
}

void Walker::list(const Call& call, const std::string& doubt) {
  Command command{
      .words = call.words, .folder = joined_word(variables_.get(kFolder).value), .loop = loop_, .branch = branch_};
  const auto finish = [&](Word& word) {
    budget_.charge(sizeof(Word) + word.text.size() + word.where.size() + word.doubt.size());
    if (word.doubt.empty()) word.doubt = doubt;
    if (word.doubt.empty() && word.text.find(kStart) != std::string::npos) word.doubt = kStartDoubt;
  };
  std::ranges::for_each(command.words, finish);
  for (const std::string& name : variables_.exported_names()) {
    const Variable variable = variables_.get(name);
    Word& word = command.environment[name] = joined_word(variable.value, variable.where);
    if (word.doubt.empty() && (variable.exported != Variable::Export::yes || variable.is_array))
      word.doubt = fmt::format("whether ${:.40} is exported", name);
    budget_.charge(name.size());
    finish(word);
  }
  for (const Word& file : files_written_by(call.words, budget_)) note_write(file);
  script.commands.push_back(std::move(command));
}

void Walker::note_write(const Word& file) {
  const Word path = path_from(joined_word(variables_.get(kFolder).value), file);
  budget_.charge(sizeof(Word) + path.text.size());
  if (files_.note_write && path.doubt.empty()) files_.note_write(path.text);
}

}  // namespace grposim::shell
