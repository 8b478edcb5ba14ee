// Holds the server that jumps between batch changes to one that takes every iteration.
#include "server.hpp"

#include <array>

#include "engine/models.hpp"
#include "engine/plain_server.hpp"
#include "support/catch.hpp"

namespace grposim::test {
namespace {

struct Conversation {
  int group;
  std::int64_t prompt;
  std::vector<std::int64_t> turns;  ///< The tokens of each.
  std::int64_t tool_tokens;
  bool answers_at_once;  ///< Its next turn is sent as the last one ends, and not by a later `send`.
};

struct Command {
  enum class Kind { send, abort, pause, resume, discard, clear, look };

  std::int64_t time_ns;
  Kind kind;
  int id;
};

struct Script {
  Model model;
  PlainServer::Costs costs;
  std::vector<Conversation> conversations;
  std::vector<Command> commands;
};

Script draw_script(std::uint64_t seed) {
  Dice dice(seed);
  Script script;
  // Some scripts have every iteration last 10 ns, so that commands often fall exactly on a boundary.
  const bool on_grid = dice.one_in(3);
  script.costs = {10, 0, 0, 0};
  if (!on_grid) script.costs = {dice.between(1, 20), dice.between(0, 3), dice.between(0, 1), dice.between(0, 3)};
  const auto seconds = [](std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; };
  Generation& limits = script.model.generation;
  limits.iteration = {seconds(script.costs.base_ns), seconds(script.costs.per_sequence_ns),
                      seconds(script.costs.per_context_token_ns), seconds(script.costs.per_prefill_token_ns)};
  if (!on_grid && dice.one_in(2)) {
    // Flat, then gentle, then steep, and on that slope beyond the last knot.
    limits.iteration.curve.knots = {{2, seconds(5)}, {4, seconds(7)}, {6, seconds(17)}};
    for (std::int64_t running = 0; running <= 64; ++running) {
      script.costs.curve_ns.push_back(std::max({std::int64_t{5}, 3 + running, 5 * running - 13}));
    }
  }
  limits.max_num_seqs = dice.pick({1, 4, 8, 64, 64});
  limits.max_num_batched_tokens = dice.pick({2, 7, 24, 4096});
  limits.block_tokens = dice.pick({1, 2, 4, 16});
  limits.prefix_caching = !dice.one_in(4);
  if (!dice.one_in(4)) limits.kv_cache_tokens = dice.between(95, 120);

  for (int group = 0; group < 3; ++group) {
    const std::int64_t prompt = dice.between(1, 20);
    for (std::int64_t member = dice.between(1, 6); member > 0; --member) {
      std::vector<std::int64_t> turns(static_cast<std::size_t>(dice.between(1, 3)));
      for (std::int64_t& tokens : turns) tokens = dice.between(1, 22);
      script.conversations.push_back({group, prompt, turns, dice.between(0, 4), dice.one_in(2)});
    }
  }
  using enum Command::Kind;
  const std::int64_t gap = script.costs.per_context_token_ns > 0 ? 20 : dice.pick({1, 4});
  std::int64_t time_ns = 0;
  for (int i = 0; i < 60; ++i) {
    time_ns += dice.one_in(3) ? 0 : 5 * dice.between(1, 4 * gap);
    const auto kind = dice.one_in(2) ? send : dice.pick({send, abort, pause, resume, resume, discard, clear, look});
    script.commands.push_back({time_ns, kind, static_cast<int>(dice.between(0, std::ssize(script.conversations) - 1))});
  }
  script.commands.push_back({time_ns, resume, 0});
  return script;
}

/// Plays a script against either server, and notes all that a client can see.
class Player {
 public:
  explicit Player(const Script& script) : script_(script), states_(script.conversations.size()) {}
  virtual ~Player() = default;

  std::vector<std::array<std::int64_t, 3>> notes;  ///< The time, then two numbers that depend on what happened.

 protected:
  void obey(const Command& command) {
    using enum Command::Kind;
    State& state = states_[static_cast<std::size_t>(command.id)];
    if (command.kind == send && !state.outstanding) send_turn(command.id);
    if (command.kind == abort && state.outstanding) {
      // As after a partial rollout, the next turn carries on from what was generated.
      const std::int64_t left = abort_request(command.id);
      state.past_prompt -= left;
      state.outstanding = false;
      notes.push_back({now_ns(), command.id, left});
    }
    if (command.kind == (paused_ ? resume : pause)) set_paused(paused_ = !paused_);
    if (command.kind == discard && paused_) forget(true);
    if (command.kind == clear) forget(false);
    if (command.kind == look) note_counts();
  }

  void finished(int id) {
    notes.push_back({now_ns(), id, 0});
    states_[static_cast<std::size_t>(id)].outstanding = false;
    if (script_.conversations[static_cast<std::size_t>(id)].answers_at_once) send_turn(id);
  }

  virtual std::int64_t now_ns() const = 0;
  virtual void submit(const PlainServer::Sequence& sequence) = 0;
  virtual std::int64_t abort_request(int id) = 0;
  virtual void set_paused(bool paused) = 0;
  virtual void forget(bool running_too) = 0;
  virtual void note_counts() = 0;

 private:
  struct State {
    std::size_t turn = 0;
    std::int64_t past_prompt = 0;
    bool outstanding = false;
  };

  void send_turn(int id) {
    const Conversation& conversation = script_.conversations[static_cast<std::size_t>(id)];
    State& state = states_[static_cast<std::size_t>(id)];
    if (state.turn == conversation.turns.size()) return;
    if (state.turn > 0) state.past_prompt += conversation.tool_tokens;
    const std::int64_t tokens = conversation.turns[state.turn++];
    submit({id, conversation.group, conversation.prompt, conversation.prompt + state.past_prompt, tokens});
    state.past_prompt += tokens;
    state.outstanding = true;
  }

  const Script& script_;
  std::vector<State> states_;
  bool paused_ = false;
};

class PlainPlayer final : public Player {
 public:
  explicit PlainPlayer(const Script& script) : Player(script), server(script.model.generation, script.costs) {
    for (const Command& command : script.commands) {
      if (command.time_ns > now_ns_) run_until(command.time_ns);
      now_ns_ = command.time_ns;
      obey(command);
    }
    run_until(INT64_MAX);
    note_final_counts();
  }

  PlainServer server;

 private:
  void run_until(std::int64_t time_ns) {
    server.begin_iteration_if_idle(now_ns_);
    while (server.end_ns() && *server.end_ns() <= time_ns) {
      now_ns_ = *server.end_ns();
      const std::vector<int> ended = server.end_iteration();
      server.begin_iteration_if_idle(now_ns_);
      for (const int id : ended) finished(id);
      if (now_ns_ < time_ns) server.begin_iteration_if_idle(now_ns_);
    }
  }

  std::int64_t now_ns() const override { return now_ns_; }
  void submit(const PlainServer::Sequence& sequence) override { server.submit(sequence); }
  std::int64_t abort_request(int id) override { return server.abort(id); }
  void set_paused(bool paused) override { paused ? server.pause(now_ns_) : server.resume(now_ns_); }
  void forget(bool running_too) override { running_too ? server.discard_kv_cache() : server.clear_prefix_cache(); }
  void note_counts() override { notes.push_back({now_ns_, server.generated_tokens, server.live_tokens()}); }
  void note_final_counts() { notes.push_back({server.generated_tokens, server.prefilled_tokens, server.preemptions}); }

  std::int64_t now_ns_ = 0;
};

class EnginePlayer final : public Player {
 public:
  EnginePlayer(const Script& script, bool is_observed)
      : Player(script),
        options_{.observer = is_observed ? &observer_ : nullptr},
        world_(script.model, options_),
        requests_(script.conversations.size()),
        server_(world_, [this](detail::Request& request) { finished(static_cast<int>(&request - requests_.data())); }) {
    detail::Delays commands(world_.clock, detail::Priority::worker);
    for (const Command& command : script.commands) commands.after(command.time_ns, [&, this] { obey(command); });
    while (world_.clock.advance()) continue;
    server_.catch_up();
    notes.push_back({count(Count::generated_tokens), count(Count::prefilled_tokens), count(Count::preemptions)});
  }

 private:
  std::int64_t count(Count which) const { return static_cast<std::int64_t>(world_.totals[which]); }
  std::int64_t now_ns() const override { return world_.clock.now(); }

  void submit(const PlainServer::Sequence& sequence) override {
    detail::Request& request = requests_[static_cast<std::size_t>(sequence.id)];
    request.final_context = sequence.context + sequence.remaining;
    request.remaining = sequence.remaining;
    request.prompt = &prompts_[static_cast<std::size_t>(sequence.group)];
    request.prompt->tokens = sequence.prompt;
    server_.submit(request);
  }

  std::int64_t abort_request(int id) override {
    server_.abort(requests_[static_cast<std::size_t>(id)]);
    return server_.tokens_left(requests_[static_cast<std::size_t>(id)]);
  }

  void set_paused(bool paused) override { paused ? server_.pause() : server_.resume(); }
  void forget(bool running_too) override { running_too ? server_.discard_kv_cache() : server_.clear_prefix_cache(); }

  void note_counts() override {
    server_.catch_up();
    notes.push_back({now_ns(), count(Count::generated_tokens), world_.kv_tokens});
  }

  Observer observer_;  ///< Without one, memory that has no limit is not counted.
  RunOptions options_;
  detail::World world_;
  std::vector<detail::Request> requests_;
  std::array<detail::SharedPrompt, 3> prompts_;
  detail::Server server_;
};

TEST_CASE("the server agrees to the nanosecond with one that takes every iteration", "[engine]") {
  int with_preemption = 0;
  int with_hits = 0;
  int with_eviction = 0;
  const int scripts = 200 * seed_multiplier();
  for (int seed = 0; seed < scripts; ++seed) {
    CAPTURE(seed);
    const Script script = draw_script(static_cast<std::uint64_t>(seed));
    const PlainPlayer plain(script);
    REQUIRE(EnginePlayer(script, true).notes == plain.notes);
    const auto without_memory = [](const auto& note) { return std::pair(note[0], note[1]); };
    REQUIRE(std::ranges::equal(EnginePlayer(script, false).notes, plain.notes, {}, without_memory, without_memory));
    with_preemption += plain.server.preemptions > 0 ? 1 : 0;
    with_hits += plain.server.cache_hit_tokens > 0 ? 1 : 0;
    with_eviction += plain.server.evicted_tokens > 0 ? 1 : 0;
  }
  CHECK(with_preemption > scripts / 10);
  CHECK(with_hits > scripts / 2);
  CHECK(with_eviction > scripts / 10);
}

TEST_CASE("the work of a simulation does not depend on the length of its completions", "[engine]") {
  Model model = simple_model();
  model.workload.completion_tokens = {.median = 1e6, .sigma = 0.5};
  model.generation.iteration.per_context_token_s = 1e-9;
  const Result result = simulate(model, {.max_work = 5000});
  CHECK(result.whole[Count::generated_tokens] > 3e8);
}

TEST_CASE("events at one instant run by priority, then in the order in which they were set", "[engine]") {
  using detail::Priority;
  detail::Clock clock;
  std::string order;
  std::deque<detail::Timer> timers;
  const auto set = [&](char name, detail::Time when, Priority priority) {
    timers.emplace_back(clock, [&order, name] { order += name; }).set(when, priority);
  };
  set('g', 5, Priority::server_start);
  set('f', 5, Priority::trainer);
  set('e', 5, Priority::scorer);
  set('d', 9, Priority::worker);
  set('c', 5, Priority::worker);
  set('x', 5, Priority::worker);
  set('b', 5, Priority::server);
  set('h', 6, Priority::server);
  set('a', 4, Priority::server_start);
  timers[3].set(5, Priority::worker);
  timers[5].cancel();
  while (clock.advance()) continue;
  CHECK(order == "abcdefgh");
  CHECK(clock.now() == 6);
}

}  // namespace
}  // namespace grposim::test
