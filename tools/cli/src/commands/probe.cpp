// probe: measures a running inference server.
#include "grposim/replay/probe.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "commands/documents.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/scenarios/statistics.hpp"

namespace grposim {
namespace {

ProbeRequest probe_request(const Call& call) {
  ProbeRequest request{.url = call.operands()[0],
                       .model = call.text("model"),
                       .key_may_travel = call.has("api-key-env"),
                       .output_tokens = call.integer("output-tokens", 8, 32'768),
                       .stop = call.context().stop,
                       .report = call.context().report};
  const char* key = std::getenv(call.text("api-key-env", "OPENAI_API_KEY").c_str());
  // The name is not repeated, since it may be the key itself, passed by mistake.
  if (key == nullptr && request.key_may_travel)
    throw InputError("--api-key-env takes the name of an environment variable, and none of that name is set");
  request.key = key != nullptr ? key : "";
  request.max_concurrency = call.integer("max-concurrency", 1, 8192).value_or(request.max_concurrency);
  request.input_tokens = call.integer("input-tokens", 1, 32'768).value_or(request.input_tokens);
  request.seconds = call.number("seconds", 1, 7200).value_or(request.seconds);
  request.timeout_s = call.number("timeout", 0.1, 3600).value_or(request.timeout_s);
  return request;
}

Json rung_json(const ProbeRung& rung) {
  const auto concurrency = static_cast<double>(rung.concurrency);
  return {
      {"concurrency", rung.concurrency},
      {"input_tokens", rung.input_tokens},
      {"output_tokens", rung.output_tokens},
      {"iteration_s", rounded(rung.iteration_s, 5)},
      {"error", rounded(rung.error, 2)},
      {"prefill_s", rounded(rung.prefill_s, 5)},
      {"decode_tokens_per_second", rounded(concurrency / rung.iteration_s, 5)},
      {"prefill_tokens_per_second", rounded(concurrency * static_cast<double>(rung.input_tokens) / rung.prefill_s, 5)},
      {"repeats", rung.repeats},
      {"client_load", rounded(rung.client_load, 2)}};
}

void add_probe(Json& document, const ServerProbe& probe) {
  constexpr std::array kTops = {"max_concurrency", "flat", "seats", "kv_cache", "time", "failure", "interrupt"};
  const ServerFacts& facts = probe.facts;
  add_warnings(document, probe.warnings);
  document.update({{"grposim_probe", kProbeFormat},
                   {"url", probe.url},
                   {"server", facts.server},
                   {"model", facts.model},
                   {"engines", facts.engines},
                   {"max_model_len", or_null(facts.max_model_len)},
                   {"max_num_seqs", or_null(facts.max_num_seqs)},
                   {"kv_cache_tokens", or_null(facts.kv_cache_tokens)},
                   {"prefix_caching", or_null(facts.prefix_caching)},
                   {"seconds", rounded(probe.seconds, 3)},
                   {"stopped_by", kTops.at(static_cast<std::size_t>(probe.top))},
                   {"rungs", Json::array()}});
  for (const ProbeRung& rung : probe.rungs) document["rungs"].push_back(rung_json(rung));
}

void run_probe(Call& call, Json& document) {
  const ServerProbe probe = probe_server(probe_request(call));
  add_probe(document, probe);
  const bool is_interrupted = probe.top == ServerProbe::Top::interrupt;
  const bool is_whole = !is_interrupted && probe.top != ServerProbe::Top::failure;
  if (!is_whole)
    document["warnings"].push_back("the probe ended early: " + (is_interrupted ? "it was interrupted" : probe.failure));
  std::string kept = probe.rungs.empty() ? "No rung was measured." : "Nothing was saved, since there is no -o.";
  if (call.has("output") && !probe.rungs.empty()) {
    call.write(call.text("output"), document.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
    document["output"] = call.text("output");
    kept = fmt::format("The {} rung(s) measured so far are kept in {}.", probe.rungs.size(), call.text("output"));
  }
  if (is_interrupted) {
    if (call.context().report) call.context().report("The open requests were cancelled. " + kept);
    throw Cancelled();
  }
  if (!is_whole || probe.rungs.empty()) {
    throw InputError(fmt::format("{}: {}\n{}", probe.url, is_whole ? probe.warnings.back() : probe.failure, kept));
  }
}

}  // namespace

Command probe_command() {
  return {"probe",
          "URL",
          "How fast is my server under each load? Measures a running one.",
          "grposim probe http://localhost:8000 -o server.json",
          {{"output,o", "FILE.json", "save the measurements, for --server-log"},
           {"max-concurrency", "N", "the most requests at once (default 1024)"},
           {"input-tokens", "N", "of the short prompts; long ones have 8 times as many (default 256)"},
           {"output-tokens", "N", "per request (default: 32 to 256, by the server's speed)"},
           {"seconds", "SECONDS", "about how long it may take (default 120)"},
           {"timeout", "SECONDS", "give up if a reply is this much later than expected (default 30)"},
           {"model", "NAME", "the served model (default: the first that the server lists)"},
           {"api-key-env", "NAME", "the variable that holds the key (default for this machine: OPENAI_API_KEY)"},
           kReportFlag,
           kCsvFlag},
          run_probe};
}

}  // namespace grposim
