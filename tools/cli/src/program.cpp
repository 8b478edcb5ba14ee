// Runs a command, prints its answer, and turns errors into an exit status.
#include "grposim/tools/program.hpp"

#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <set>
#include <stdexcept>

#include "command_line.hpp"
#include "commands/trace.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/predict.hpp"
#include "views/views.hpp"

namespace grposim {
namespace {

enum ExitStatus { kDone = 0, kInternalError = 1, kBadInput = 2, kWouldFail = 3, kInterrupted = 130 };

std::atomic<bool> interrupted = false;

void on_interrupt(int signal) {
  interrupted = true;
  // A second Ctrl-C ends the program at once, for work that does not look at the flag.
  std::signal(signal, SIG_DFL);
}

/// What the call has learnt of its inputs, whatever the command.
void add_subject(const Call& call, answers::Head& head) {
  if (!call.model.empty()) head.model = call.model;
  if (!call.gpu.empty()) head.gpu = call.gpu;
  if (call.has("details")) head.details = true;
  if (call.clock_error == 0) return;
  head.clock_error = call.clock_error;
  Warnings warnings = clock_caveat(call.clock_error);
  warnings.add(head.warnings);
  head.warnings = std::move(warnings);
}

Answer execute(const Command& command, Call& call) {
  // Refuse a hopeless output path before the work, and not after it.
  std::set<std::filesystem::path> outputs;
  for (const char* flag : kOutputFlags) {
    if (!call.has(flag)) continue;
    call.check_output(call.text(flag));
    if (!outputs.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(call.text(flag)))).second)
      throw InputError(call.text(flag) + ": two outputs have this name; choose another for one of them");
  }
  Answer answer = command.run(call);
  add_subject(call, head_of(answer));
  if (call.has("report"))
    call.write(call.text("report"),
               render_report(answer, fmt::format("grposim {}{}", command.name, call.repeatable_words())));
  if (call.has("trace")) call.write(call.text("trace"), render_trace(trace_of(call)));
  return answer;
}

std::string json_text(Answer answer) {
  const bool is_update = std::holds_alternative<answers::WatchAnswer>(answer);
  return write_json(std::move(answer), is_update ? answers::Layout::one_line : answers::Layout::indented) + "\n";
}

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw InputError("cannot write to standard output");
}

std::string output_for(const std::vector<std::string>& words) {
  if (!words.empty() && (words[0] == "--help" || words[0] == "-h" || words[0] == "help")) {
    return words.size() > 1 ? command_help(command_named({words[1]})) : program_help();
  }
  if (!words.empty() && words[0] == "--version") return "grposim " GRPOSIM_VERSION "\n";
  const Command& command = command_named(words);
  ProgressBar bar;
  const Context context{.stop = &interrupted,
                        .progress = [&bar](std::size_t done, std::size_t total) { bar.show(done, total); },
                        .report = [](const std::string& line) { fmt::print(stderr, "{}\n", printable(line)); }};
  Call call = parse_call(command, words, context);
  if (call.has("help")) return command_help(command);
  call.publish = [&](Answer update) {
    add_subject(call, head_of(update));
    bar.erase();
    print(call.has("json") ? json_text(update) : render_text(update, standard_output_style()));
  };
  const Answer answer = execute(command, call);
  if (call.has("json")) return json_text(answer);
  const std::optional<std::string>& piped = call.outputs().piped();
  if (!call.has("csv") && !piped) return render_text(answer, standard_output_style());
  for (const Warning& warning : head_of(answer).warnings) fmt::print(stderr, "warning: {}\n", printable(warning.text));
  return piped ? *piped : render_csv(answer);
}

int fail(ExitStatus status, const std::string& message) {
  fmt::print(stderr, "grposim: {}\n", printable(message));
  return status;
}

}  // namespace

std::string run_command(const std::vector<std::string>& words, const Context& context) {
  const Command& command = command_named(words);
  Call call = parse_call(command, words, context);
  if (call.has("help")) throw InputError(command_help(command));
  return json_text(execute(command, call));
}

std::string render(const std::string& document, View view) {
  try {
    const Answer answer = answers::read_json(document);
    if (view == View::report) return render_report(answer);
    return view == View::csv ? render_csv(answer) : render_text(answer, {});
  } catch (const std::out_of_range&) {
    // A view throws it too, for a part that is missing.
    throw InputError("this is not what a command of this release of grposim prints with --json");
  }
}

int run_program(const std::vector<std::string>& words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", program_help());
    return kBadInput;
  }
  // No SA_RESTART, so that a read from standard input ends too.
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
  try {
    const std::string text = output_for(words);
    if (interrupted) throw Cancelled();
    print(text);
    return kDone;
  } catch (const Cancelled& error) {
    return fail(kInterrupted, error.what());
  } catch (const UnplacedLog& error) {
    if (words.front() == "inspect" && std::ranges::count(words, "--json") == 0) fmt::print("{}", error.draft);
    std::fflush(stdout);
    return fail(kBadInput, error.what());
  } catch (const InputError& error) {
    return interrupted ? fail(kInterrupted, Cancelled().what()) : fail(kBadInput, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(kBadInput, error.what());
  } catch (const WouldFail& error) {
    return fail(kWouldFail, error.what());
  } catch (const std::exception& error) {
    return fail(kInternalError, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace grposim
