// Walks a script's statements: assignments are worked out, and ways that meet leave doubt.
#include "launch/shell_script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <utility>

#include "launch/shell_walker.hpp"

namespace grposim::shell {
namespace {

bool is_declaration(std::string_view name) {
  return is_one_of(name, {"export", "declare", "typeset", "local", "readonly"});
}

/// The word after `eval` by which a script gets ready to activate a Python environment.
bool is_conda_hook(std::string_view typed) {
  return is_one_of(typed, {"\"$(conda shell.bash hook)\"", "\"$(micromamba shell hook --shell bash)\""});
}

}  // namespace

Walker::Walker(const Text& text, const Files& files, bool exports_all)
    : files_(files), variables_(text.path.empty() ? opaque("the script's own path", true) : known(text.path), budget_) {
  if (exports_all) variables_.assign(kExportsAll, known("on"), "");
  budget_.where = text.name;
  walk_text(text.content, text.name, 1);
}

void Walker::walk_text(const std::string& content, const std::string& name, std::size_t first_line) {
  const Level level(texts_and_calls_, kMaxDepth + 1, budget_.where);
  walk(trees_.emplace_back(parse_statements(tokens_of(content, name, first_line, budget_))));
}

/// The text of `eval`, `trap` or `bash -c`. Unknown text in it may be any syntax, so nothing in it is then certain.
void Walker::walk_words(std::span<const Word> words) {
  std::string text;
  std::string doubt;
  for (const Word& word : words) {
    text += word.text + " ";
    if (doubt.empty()) doubt = word.doubt;
  }
  const std::string& where = words[0].where;
  const std::size_t first = script.commands.size();
  const State before = doubt.empty() ? kUnreached : variables_.copy();
  walk_text(text, where.substr(0, where.rfind(':')), std::stoul(where.substr(where.rfind(':') + 1)));
  variables_.join(variables_.state, before, doubt);
  const auto fallback = std::ranges::find_if_not(words, &std::string::empty, &Word::fallback);
  for (Command& command : std::span(script.commands).subspan(first)) {
    for (Word& word : command.words) {
      budget_.charge(sizeof(Word) + doubt.size());
      if (!doubt.empty()) word.doubt = doubt;
      if (fallback != words.end() && word.fallback.empty()) word.fallback = fallback->fallback;
    }
  }
}

void Walker::walk(const Statement& statement) {
  if (!variables_.state.is_reached) return;
  const Level level(statements_, 8 * kMaxDepth, statement.where);
  if (!statement.where.empty()) budget_.where = statement.where;
  budget_.charge(sizeof(Statement) + statement.where.size());
  const auto expand_asides = [&] {
    for (const Token& aside : statement.asides) {
      if (aside.writes) {
        note_write(joined_word(at(aside.where).target(aside.text)));
      } else {
        at(aside.where).perhaps(aside.text);
      }
    }
  };
  expand_asides();
  switch (statement.kind) {
    case Statement::Kind::command:
      walk_command(statement);
      if (variables_.state.is_reached) expand_asides();
      break;
    case Statement::Kind::sequence:
      for (auto part = statement.parts.begin(); part != statement.parts.end() && variables_.state.is_reached; ++part)
        walk(*part);
      break;
    case Statement::Kind::apart:
      for (const Statement& part : statement.parts) {
        printed_.reset();
        apart([&] { walk(part); });
        piped_ = &part != &statement.parts.back() && part.kind == Statement::Kind::command ? printed_ : std::nullopt;
      }
      break;
    case Statement::Kind::chain:
      walk_chain(statement);
      break;
    case Statement::Kind::branches:
      walk_branches(statement);
      break;
    case Statement::Kind::cases:
      walk_cases(statement);
      break;
    case Statement::Kind::loop:
      walk_loop(statement);
      break;
    case Statement::Kind::definition:
      define(statement);
      break;
  }
}

void Walker::walk_chain(const Statement& chain) {
  walk(chain.parts[0]);
  const std::string doubt = "a branch at " + chain.where;
  const std::string outer = std::exchange(branch_, doubt);
  State succeeded = variables_.copy();
  State failed = variables_.copy();
  for (const Statement& part : std::span(chain.parts).subspan(1)) {
    State& taken = part.follows_success ? succeeded : failed;
    variables_.state = std::move(taken);
    walk(part);
    taken = variables_.copy();
    // The last outcomes meet below.
    if (&part != &chain.parts.back()) variables_.join(part.follows_success ? failed : succeeded, taken, doubt);
  }
  variables_.join(failed, succeeded, doubt);
  variables_.state = std::move(failed);
  branch_ = outer;
}

void Walker::walk_branches(const Statement& branches) {
  const std::string doubt = "a branch at " + branches.where;
  const std::string outer = std::exchange(branch_, doubt);
  State ends = kUnreached;
  for (std::size_t part = 0; part < branches.parts.size(); part += 2) {
    walk(branches.parts[part]);
    if (part + 1 == branches.parts.size()) break;
    State otherwise = variables_.copy();
    walk(branches.parts[part + 1]);
    variables_.join(ends, variables_.state, doubt);
    variables_.state = std::move(otherwise);
  }
  variables_.join(variables_.state, ends, doubt);
  branch_ = outer;
}

void Walker::walk_cases(const Statement& cases) {
  const std::string doubt = "a branch at " + cases.where;
  const std::string outer = std::exchange(branch_, doubt);
  State start = variables_.copy();
  State ends = variables_.copy();
  for (const Statement& body : cases.parts) {
    variables_.state = start;
    walk(body);
    variables_.join(ends, variables_.copy(), doubt);
    if (body.falls_through) variables_.join(start, variables_.state, doubt);
  }
  variables_.state = std::move(ends);
  branch_ = outer;
}

/// Walks the loop again and again, until all that a round can change is unknown at its start.
void Walker::walk_loop(const Statement& loop) {
  const std::string doubt = "a loop at " + loop.where;
  const std::string outer = std::exchange(loop_, doubt);
  const std::size_t commands = script.commands.size();
  const std::size_t unread = script.unread.size();
  if (!loop.words.empty()) variables_.forget(loop.words[0].text, doubt);
  State start = variables_.copy();
  std::set<std::size_t> changed;
  for (bool is_news = true; is_news;) {
    script.commands.resize(commands);
    script.unread.resize(unread);
    const std::size_t restrictions = variables_.restrictions();
    variables_.state = start;
    jumps_.push_back(kUnreached);
    for (const Statement& part : loop.parts) {
      walk(part);
      variables_.join(jumps_.back(), variables_.state, doubt);
    }
    is_news = variables_.widen(start, jumps_.back(), changed, doubt) || variables_.restrictions() > restrictions;
    jumps_.pop_back();
  }
  variables_.state = std::move(start);
  loop_ = outer;
}

void Walker::define(const Statement& definition) {
  variables_.assign(definition.words[0].text + kFunctionSuffix, known(std::to_string(functions_.size())), "");
  functions_.push_back({definition.parts.data(), variables_.slot("BASH_SOURCE")});
}

Walker::Assigned Walker::expanded(const TypedWord& word, const AssignmentWord& assignment) {
  Assigned assigned{assignment.name,          word.where, Pieces(), assignment.appends, word.elements.has_value(),
                    !assignment.index.empty()};
  budget_.charge(sizeof(Assigned) + word.text.size());
  if (assigned.is_element) at(word.where).forget_assigned(joined_word(at(word.where).value(assignment.index)).text);
  if (!word.elements) {
    assigned.value = at(word.where).value(assignment.value);
    // Lists inside it become plain text.
    for (Piece& piece : *assigned.value) {
      if (piece.role == Piece::Role::element_end) piece = opaque("a list inside a value at " + word.where)[0];
    }
    return assigned;
  }
  for (const Token& element : *word.elements) {
    assigned.is_element |= element.text.starts_with('[') && element.text.find("]=") != std::string::npos;
    append(*assigned.value, array_of(at(element.where).words(element.text)));
  }
  for (Piece& piece : *assigned.value) piece.splits = false;
  return assigned;
}

void Walker::assign(const Assigned& assigned) {
  const Variable old = variables_.get(assigned.name);
  const bool is_set = old.origin == Variable::Origin::script;
  const bool changes_element = assigned.is_element || (old.is_array && !assigned.is_array);
  Pieces value = assigned.appends || changes_element ? old.value : Pieces();
  if (assigned.is_array && assigned.appends && is_set && !old.is_array) value = array_of({&old.value, 1});
  if (assigned.appends && !assigned.is_array && old.origin == Variable::Origin::environment)
    value.push_back({.fallback = assigned.name});
  append(value, assigned.is_array || !changes_element ? *assigned.value : array_of({&*assigned.value, 1}));
  variables_.assign(assigned.name, std::move(value), assigned.where, assigned.is_array || changes_element);
  if (changes_element) variables_.forget(assigned.name, "an assignment to an element at " + assigned.where);
}

/// `(( ))` and `[[ ]]`, of which only the assignments matter.
void Walker::walk_test(const TypedWord& test) {
  Expansion expansion = at(test.where);
  if (test.text.starts_with("((")) {
    expansion.forget_assigned(joined_word(expansion.value(test.text)).text);
    return;
  }
  expansion.perhaps(test.text);
  std::vector<std::string> parts;
  boost::split(parts, test.text, boost::is_space(), boost::token_compress_on);
  for (std::size_t part = 1; part + 1 < parts.size(); ++part) {
    if (is_one_of(parts[part], {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}))
      expansion.forget_assigned(parts[part - 1] + ";" + parts[part + 1]);
  }
}

void Walker::walk_command(const Statement& command) {
  const auto name =
      std::ranges::find_if(command.words, [](const TypedWord& word) { return !assignment_in(word.text); });
  const bool has_name = name != command.words.end();
  if (has_name && name->text == "eval" && name + 2 == command.words.end() && is_conda_hook(name[1].text)) return;
  if (has_name && (name->text.starts_with("((") || name->text.starts_with("[["))) {
    walk_test(*name);
    return;
  }
  // The shell expands a command's words before it makes any of the command's assignments.
  Call call{.doubt = "the command at " + command.where};
  for (const TypedWord& word : std::span(name, command.words.end())) {
    if (const auto assignment = is_declaration(name->text) ? assignment_in(word.text) : std::nullopt) {
      call.declared.push_back(expanded(word, *assignment));
      continue;
    }
    for (Pieces& pieces : at(word.where).words(word.text)) {
      budget_.charge(sizeof(Word) + word.where.size());
      call.words.push_back(joined_word(pieces, word.where));
      call.pieces.push_back(std::move(pieces));
    }
    if (word.elements) variables_.give_up(call.doubt);
  }
  std::map<std::string, std::pair<SharedVariable, SharedVariable>> before_and_during;
  for (const TypedWord& word : std::span(command.words.begin(), name)) {
    const Assigned assigned = expanded(word, *assignment_in(word.text));
    if (!call.words.empty()) before_and_during.try_emplace(assigned.name, variables_.slot(assigned.name), nullptr);
    assign(assigned);
    if (call.words.empty()) continue;
    Variable variable = variables_.get(assigned.name);
    variable.exported = Variable::Export::yes;
    variables_.put(assigned.name, std::move(variable));
    before_and_during[assigned.name].second = variables_.slot(assigned.name);
  }
  if (call.words.empty()) return;
  // Whether an assignment outlives these commands depends on the shell and its mode.
  const Word& first = call.words[0];
  const bool may_last = !first.doubt.empty() || first.text == ":" ||
                        (builtins().contains(first.text) && !is_one_of(first.text, {"read", "mapfile", "readarray"}));
  const std::string doubt = call.doubt;
  follow_text(command, call);
  run(std::move(call));
  for (const auto& [variable, values] : before_and_during) {
    const bool was_changed = variables_.slot(variable) != values.second;
    if (!may_last && !was_changed) {
      variables_.put(variable, values.first);
      continue;
    }
    Variable unknown = variables_.get(variable);
    unknown.exported = Variable::Export::maybe;
    unknown.is_array |= values.first && values.first->is_array;
    variables_.put(variable, std::move(unknown));
    variables_.forget(variable, doubt);
  }
}

Script read_script(const Text& text, const Files& files, bool exports_all) {
  return std::move(Walker(text, files, exports_all).script);
}

}  // namespace grposim::shell
