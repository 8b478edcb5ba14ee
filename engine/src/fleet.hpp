// All the servers, as the worker sees them.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "loads.hpp"
#include "rollout.hpp"

namespace grposim::detail {

/// The servers as their client sees them: routing, the connection pool and timeouts.
class Fleet {
 public:
  using Handler = std::function<void(Rollout&)>;

  Fleet(World& world, Pool<Rollout>& rollouts, Handler on_response, Handler on_timeout);

  /// Chooses the server that will run all of the rollout's turns.
  void assign(Rollout& rollout);
  void unassign(const Rollout& rollout) { load_.remove(rollout.server); }
  void send(Rollout& rollout);
  void abort(Rollout& rollout);

  /// While paused: every running request will be prefilled again.
  void discard_kv_caches();
  void clear_prefix_caches();
  /// Takes every request off its server with the tokens that it has, and holds new ones back, until `unpark`.
  void park();
  void unpark();
  /// Takes one request off its server with the tokens that it has, until `take_back`.
  void set_aside(Rollout& rollout);
  void take_back(Rollout& rollout);

  /// Brings the counts, and `tokens_so_far`, up to the present.
  void catch_up();
  std::int64_t tokens_so_far(const Rollout& rollout) const;
  ServerLoad server_load() const;

 private:
  friend class Pause;

  struct Sent {
    Rollout* rollout;
    std::uint64_t serial;

    bool is_pending() const { return rollout->request_serial == serial; }
  };

  void pause();
  void resume();
  std::size_t route(const Group& group);
  void connect(Rollout& rollout);
  [[gnu::noinline]] void hold_back(Rollout& rollout);
  void disconnect(Rollout& rollout);
  void expire();
  bool list_outstanding();

  World& world_;
  const Client& client_;
  Pool<Rollout>& rollouts_;
  Handler on_response_;
  Handler on_timeout_;
  std::vector<std::unique_ptr<Server>> servers_;
  Loads load_;
  std::size_t turn_ = 0;
  /// In a miniature, a server stands for this many. They take turns, so that a group's rollouts share their prompt no
  /// more often than in the whole fleet.
  std::size_t stands_for_ = 1;
  std::size_t part_ = 0;

  std::int64_t connections_ = 0;
  std::int64_t connection_limit_;  ///< 0 while requests are parked.
  std::vector<Rollout*> parked_;
  Ring<Rollout*> connection_queue_;
  Level connection_waiters_;
  /// Requests that had used half their time when listed, the oldest last. Every request gets the same time, so later
  /// ones need be listed only once these are gone, and the many that end before that cost nothing.
  std::vector<Sent> outstanding_;
  Time timeout_;
  std::uint64_t serials_ = 0;
  Timer deadline_timer_;
};

}  // namespace grposim::detail
