// Holds the server against recordings of vLLM's own scheduler, which tools/conformance/vllm_scheduler makes.
#include <algorithm>
#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>

#include "server.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace grposim::test {
namespace {

/// An iteration takes one tick, and a tick is a nanosecond of the engine's clock.
constexpr double kTickS = 1e-9;

Model recorded_server(const nlohmann::json& limits, std::int64_t block_tokens) {
  Model model;
  model.generation.iteration.base_s = kTickS;
  model.generation.max_num_seqs = limits.at("max_num_seqs");
  model.generation.max_num_batched_tokens = limits.at("max_num_batched_tokens");
  model.generation.kv_cache_tokens = limits.at("kv_cache_tokens").get<std::int64_t>();
  model.generation.prefix_caching = limits.at("prefix_caching");
  model.generation.block_tokens = block_tokens;
  return model;
}

/// Sends a recording's conversations to the engine's server, as the recorder sent them to vLLM's.
class RecordedClients {
 public:
  RecordedClients(const nlohmann::json& recording, std::int64_t block_tokens)
      : model_(recorded_server(recording.at("case"), block_tokens)),
        world_(model_, options_),
        server_(world_, [this](detail::Request& request) { receive(static_cast<Client&>(request)); }),
        delays_(world_.clock, detail::Priority::worker),
        sync_timer_(world_.clock, [this] { sync(); }),
        sync_every_ticks_(recording.at("case").at("sync_every_ticks")),
        prompts_(recording.at("case").at("groups").get<std::size_t>()) {
    for (const nlohmann::json& fields : recording.at("conversations")) {
      Client& client = clients_.emplace_back();
      client.prompt = &prompts_.at(fields.at(0));
      client.final_context = client.prompt->tokens = fields.at(1);
      client.arrival_tick = fields.at(2);
      client.tool_ticks = fields.at(3);
      client.tool_tokens = fields.at(4);
      fields.at(5).get_to(client.turn_tokens);
    }
    for (int slots = recording.at("case").at("slots"); slots > 0; --slots) start_next();
    if (sync_every_ticks_ > 0) sync();
    while (finished_ < clients_.size() && world_.clock.advance()) continue;
    server_.catch_up();
  }

  double count(Count which) const { return world_.totals[which]; }
  double iterations() const { return count(Count::server_decode_s) / kTickS; }

  /// How many ticks from the recorded one each turn ended, from the least to the most.
  std::vector<std::int64_t> finish_errors(const nlohmann::json& finish_ticks) const {
    std::vector<std::int64_t> errors;
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      for (std::size_t turn = 0; turn < clients_[i].turn_tokens.size(); ++turn) {
        errors.push_back(std::abs(clients_[i].finish_ticks.at(turn) - finish_ticks.at(i).at(turn).get<std::int64_t>()));
      }
    }
    std::ranges::sort(errors);
    return errors;
  }

 private:
  struct Client : detail::Request {
    std::int64_t arrival_tick = 0;
    std::int64_t tool_ticks = 0;
    std::int64_t tool_tokens = 0;
    std::vector<std::int64_t> turn_tokens;
    std::vector<std::int64_t> finish_ticks;
  };

  void start_next() {
    if (started_ == clients_.size()) return;
    Client& client = clients_[started_++];
    send_after(std::max<std::int64_t>(0, client.arrival_tick - world_.clock.now()), client);
  }

  void send_after(std::int64_t ticks, Client& client) {
    client.remaining = client.turn_tokens[client.finish_ticks.size()];
    client.final_context += client.remaining;
    delays_.after(ticks, [this, &client] { server_.submit(client); });
  }

  void receive(Client& client) {
    client.finish_ticks.push_back(world_.clock.now());
    if (client.finish_ticks.size() == client.turn_tokens.size()) {
      ++finished_;
      start_next();
    } else {
      client.final_context += client.tool_tokens;
      send_after(client.tool_ticks, client);
    }
  }

  void sync() {
    server_.pause();
    server_.discard_kv_cache();
    server_.resume();
    sync_timer_.set(world_.clock.now() + sync_every_ticks_, detail::Priority::trainer);
  }

  Model model_;
  RunOptions options_;
  detail::World world_;
  detail::Server server_;
  detail::Delays delays_;
  detail::Timer sync_timer_;
  std::int64_t sync_every_ticks_;
  std::vector<detail::SharedPrompt> prompts_;
  std::deque<Client> clients_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
};

TEST_CASE("the server does what vLLM's scheduler was recorded doing", "[engine]") {
  int with_preemption = 0;
  for (const auto& file : std::filesystem::directory_iterator(source_path("tests/data/vllm_scheduler"))) {
    const auto recording = nlohmann::json::parse(std::ifstream(file.path()));
    for (const nlohmann::json& run : recording.at("runs")) {
      const std::int64_t block_tokens = run.at("block_tokens");
      const bool async_scheduling = run.at("async_scheduling");
      const double iterations = run.at("iterations");
      const double prefilled_tokens = run.at("prefilled_tokens");
      const double preemptions = run.at("preemptions");
      CAPTURE(file.path().stem(), block_tokens, async_scheduling);
      const RecordedClients simulated(recording, block_tokens);
      CHECK(simulated.iterations() == Approx(iterations).epsilon(0.02));
      CHECK(simulated.count(Count::prefilled_tokens) == Approx(prefilled_tokens).epsilon(0.1));
      CHECK(simulated.count(Count::preemptions) == Approx(preemptions).epsilon(0.2));
      const std::vector<std::int64_t> errors = simulated.finish_errors(run.at("finish_ticks"));
      CHECK(static_cast<double>(errors[errors.size() / 2]) <= 0.02 * iterations);
      with_preemption += preemptions > 0 ? 1 : 0;
    }
  }
  CHECK(with_preemption > 10);
}

}  // namespace
}  // namespace grposim::test
