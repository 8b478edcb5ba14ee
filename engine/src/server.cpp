// Jumps a server from one change of its batch to the next.
#include "server.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace grposim::detail {
namespace {

/// With thousands in flight a request has left the processor's cache by the time it finishes. This fetches it early,
/// with the caller's own fields that follow it.
void prefetch_request(const Request* request) {
  for (const int bytes : {0, 64, 128}) __builtin_prefetch(reinterpret_cast<const char*>(request) + bytes);
}

/// The iteration in which a decoding request's context would have been one token.
std::int64_t opening_iteration(const Request& request) { return request.finish_iteration - request.final_context + 1; }

}  // namespace

Server::Server(World& world, std::function<void(Request&)> on_finish)
    : world_(world),
      limits_(world.model.generation),
      on_finish_(std::move(on_finish)),
      timer_(world.clock, [this] { counts_kv_ ? run<true>() : run<false>(); }),
      counts_kv_(limits_.kv_cache_tokens ||
                 (world.options.observer != nullptr && world.options.observer->wants_unlimited_kv())),
      blocks_(limits_.block_tokens),
      sharing_mask_(limits_.prefix_caching ? -limits_.block_tokens : 0),
      kv_capacity_(blocks_.round_up(limits_.kv_cache_tokens.value_or(INT64_MAX / 4))),
      cache_(limits_.kv_cache_tokens.has_value()) {}

void Server::submit(Request& request) {
  // Behind another request, or with no seat free, it cannot change the batch before the stretch ends.
  const bool may_join = waiting_.empty() && running_ < limits_.max_num_seqs;
  if (may_join) cut_stretch();
  waiting_.push_back(&request);
  waiters_.add(1, world_.clock.now());
  if (may_join) arm();
}

void Server::abort(Request& request) {
  cut_stretch();
  if (request.finish_iteration != 0 || &request == prefilling_) {
    interrupt(request, iteration_);
  } else {
    world_.charge_scan(waiting_.erase(&request));
    waiters_.add(-1, world_.clock.now());
  }
  arm();
}

void Server::pause() {
  advance_to_now();
  paused_ = true;
  paused_at_ = world_.clock.now();
  timer_.cancel();
}

void Server::resume() {
  advance_to_now();
  paused_ = false;
  arm();
}

void Server::discard_kv_cache() {
  // The walk below would wait for each request in turn.
  for (const Request* request : finishes_.seated()) __builtin_prefetch(request);
  // Preempting each in turn would come to the same, but this happens to the whole batch at every sync.
  for (Request* request = std::exchange(newest_, nullptr); request != nullptr; request = request->older) {
    request->remaining = tokens_left(*request);
    request->finish_iteration = 0;
    request->prompt->users = 0;
    waiting_.push_front(request);
  }
  world_.charge_scan(running_, Pass::touch);
  waiters_.add(running_, world_.clock.now());
  hold_kv(kv_room_ - kv_capacity_);
  running_ = decoding_ = context_tokens_ = prefill_left_ = 0;
  prefilling_ = nullptr;
  finishes_.clear();
  blocks_.clear();
  stretch_.iterations = 0;
  clear_prefix_cache();
}

void Server::catch_up() {
  advance_to_now();
  const Done done = std::exchange(done_, {});
  Totals& totals = world_.totals;
  totals[Count::server_prefill_s] += done.prefill_ns * 1e-9;
  totals[Count::server_decode_s] += (done.busy_ns - done.prefill_ns) * 1e-9;
  totals[Count::running_sequence_s] += done.sequence_ns * 1e-9;
  totals[Count::context_token_s] += done.twice_context_token_ns * 0.5e-9;
  world_.add(Count::generated_tokens, done.generated_tokens);
  world_.add(Count::prefilled_tokens, done.prefilled_tokens);
  totals[Count::waiting_sequence_s] += waiters_.take_integral(world_.clock.now());
}

void Server::advance_to_now() {
  const Time now = world_.clock.now();
  if (paused_) {
    world_.totals[Count::server_paused_s] += to_seconds(now - paused_at_);
    stretch_.start += now - paused_at_;
    paused_at_ = now;
    return;
  }
  if (stretch_.start < now && stretch_.iterations > 1 && stretch_.end_of(1) <= now) apply(iterations_done());
}

std::int64_t Server::iterations_done() const {
  const Time now = world_.clock.now();
  // Solve elapsed(k) = now - start in the form that stays exact for small growth, then mend the rounding.
  const double elapsed = std::max(0.0, static_cast<double>(now - stretch_.start) - stretch_.prefill_ns);
  const double slope = stretch_.first_ns - stretch_.growth_ns / 2;
  const double root = 2 * elapsed / (slope + std::sqrt(slope * slope + 2 * stretch_.growth_ns * elapsed));
  auto done = static_cast<std::int64_t>(std::min(static_cast<double>(stretch_.iterations - 1), root));
  while (done + 1 < stretch_.iterations && stretch_.end_of(done + 1) <= now) ++done;
  while (stretch_.end_of(done) > now) --done;
  return done;
}

void Server::cut_stretch() {
  advance_to_now();
  stretch_.iterations = std::min<std::int64_t>(stretch_.iterations, 1);
}

void Server::arm() {
  if (paused_ || in_event_) return;
  if (stretch_.iterations > 0) {
    timer_.set(std::max(world_.clock.now(), stretch_.end_of(stretch_.iterations)), Priority::server);
  } else if (!waiting_.empty()) {
    timer_.set(world_.clock.now(), Priority::server_start);
  }
}

template <bool kMayCountKv>
void Server::apply(std::int64_t iterations) {
  const double elapsed_ns = stretch_.elapsed_ns(iterations);
  const std::int64_t tokens = decoding_ * iterations;
  done_.busy_ns += elapsed_ns;
  done_.prefill_ns += stretch_.prefill_ns;
  done_.sequence_ns += static_cast<double>(running_) * elapsed_ns;
  done_.twice_context_token_ns += static_cast<double>(2 * context_tokens_ + tokens) * elapsed_ns;
  done_.generated_tokens += tokens;

  // The iteration after the stretch takes its blocks when it begins, once those that finish have freed theirs.
  if (kMayCountKv && counts_kv_ && stretch_.iterations > 1) {
    hold_kv(blocks_.tokens_opened_after(iteration_, std::min(iterations, stretch_.iterations - 1), decoding_));
  }
  iteration_ += iterations;
  context_tokens_ += tokens;
  stretch_.start += from_nanoseconds(elapsed_ns);
  stretch_.iterations -= iterations;
  stretch_.prefill_ns = 0;
  stretch_.first_ns += stretch_.growth_ns * static_cast<double>(iterations);
}

template <bool kMayCountKv>
void Server::run() {
  in_event_ = true;
  do {
    world_.charge();
    end_stretch<kMayCountKv>();
  } while (stretch_.iterations > 0 && world_.clock.skip_to(stretch_.end_of(stretch_.iterations)));
  in_event_ = false;
  arm();
}

template <bool kMayCountKv>
void Server::end_stretch() {
  if (stretch_.iterations > 0) apply<kMayCountKv>(stretch_.iterations);
  finished_.clear();
  while (finishes_.next_iteration() == iteration_) {
    finished_.push_back(finishes_.request_in(finishes_.next_seat()));
    finishes_.erase(finishes_.next_seat());
  }
  if (finished_.size() > 1) sort_finished();
  for (Request* request : finished_) release<kMayCountKv>(*request, iteration_ - 1);
  // The server does not wait for its client: a request sent in answer to a finish joins one iteration later.
  begin_stretch<kMayCountKv>();
  for (Request* request : finished_) on_finish_(*request);
}

void Server::sort_finished() { std::ranges::sort(finished_, {}, &Request::admission); }

template <bool kMayCountKv>
void Server::begin_stretch() {
  if (kMayCountKv && counts_kv_) {
    while (blocks_.tokens_opened_in(iteration_) > kv_room_) preempt_newest();
    hold_kv(blocks_.tokens_opened_in(iteration_));
  }
  const std::int64_t budget = limits_.max_num_batched_tokens - decoding_;
  const std::int64_t prefilled = waiting_.empty() && prefilling_ == nullptr ? 0 : prefill<kMayCountKv>();
  if (running_ == 0) return;

  const IterationCost& cost = limits_.iteration;
  stretch_.start = world_.clock.now();
  stretch_.prefill_ns = 1e9 * cost.per_prefill_token_s * static_cast<double>(prefilled);
  stretch_.first_ns = 1e9 * (cost.base_s + cost.per_sequence_s * static_cast<double>(running_) +
                             cost.per_context_token_s * static_cast<double>(context_tokens_));
  if (!cost.curve.empty()) stretch_.first_ns += 1e9 * cost.curve.at(static_cast<double>(running_));
  stretch_.growth_ns = 1e9 * cost.per_context_token_s * static_cast<double>(decoding_);
  stretch_.iterations = 1;
  if (prefilled > 0 && prefilled == budget) return;  // More prefill may follow in the next iteration.
  stretch_.iterations = finishes_.next_iteration() - iteration_;
  prefetch_request(finishes_.request_in(finishes_.next_seat()));
  if (kMayCountKv && counts_kv_ && decoding_ * blocks_.round_up(stretch_.iterations) > kv_room_ &&
      stretch_.iterations > 1) {
    stretch_.iterations = std::min(stretch_.iterations, 1 + blocks_.iterations_within(kv_room_, iteration_, decoding_));
  }
}

template <bool kMayCountKv>
std::int64_t Server::prefill() {
  const std::int64_t budget = limits_.max_num_batched_tokens - decoding_;
  const std::int64_t ran_before = running_;
  std::int64_t wanted = prefill_left_;
  if (prefilling_ != nullptr && wanted <= budget) start_decoding<kMayCountKv>(*std::exchange(prefilling_, nullptr));
  for (std::int64_t most = std::min(waiting_.size(), limits_.max_num_seqs - running_); most > 0 && wanted < budget;
       --most) {
    Request& request = *waiting_.front();
    const std::int64_t uncomputed = admit<kMayCountKv>(request);
    if (uncomputed == 0) break;
    waiting_.pop_front();
    if (most > 8) {
      __builtin_prefetch(waiting_[7]);
      __builtin_prefetch(waiting_[3]->prompt);
    }
    wanted += uncomputed;
    if (wanted <= budget) {
      start_decoding<kMayCountKv>(request);  // The iteration that completes the prefill also yields a token.
    } else {
      prefilling_ = &request;
    }
  }
  finishes_.play();
  const std::int64_t spent = std::min(wanted, budget);
  prefill_left_ = wanted - spent;
  waiters_.add(ran_before - running_, world_.clock.now());
  done_.prefilled_tokens += spent;
  return spent;
}

template <bool kMayCountKv>
std::int64_t Server::admit(Request& request) {
  const std::int64_t context = request.final_context - request.remaining;
  SharedPrompt& prompt = *request.prompt;
  const std::int64_t shared = shared_tokens(prompt);
  // Whether the prompt is in use cannot be predicted, so where memory is not counted nothing branches on it.
  std::int64_t hit = shared & -static_cast<std::int64_t>(prompt.users > 0);
  if (kMayCountKv && counts_kv_) {
    const std::int64_t needed = blocks_.round_up(context) - hit;
    if (needed > kv_room_) return 0;
    if (prompt.users == 0) hit = cache_.take(prompt.cached);
    if (hit == shared) hit += cache_.take(request.cached);
    hold_kv(needed);
  } else {
    hit = std::max(hit, cache_.unless_cleared(prompt.cached));
    hit += cache_.unless_cleared(request.cached) & -static_cast<std::int64_t>(hit == shared);
  }
  ++prompt.users;
  ++running_;
  request.admission = ++admissions_;
  request.older = std::exchange(newest_, &request);
  request.newer = nullptr;
  if (request.older != nullptr) request.older->newer = &request;
  return std::max<std::int64_t>(1, context - hit);
}

template <bool kMayCountKv>
void Server::start_decoding(Request& request) {
  ++decoding_;
  context_tokens_ += request.final_context - request.remaining;
  request.finish_iteration = iteration_ + request.remaining;
  if (kMayCountKv && counts_kv_) blocks_.count(opening_iteration(request), 1);
  request.seat = finishes_.push(request.finish_iteration, &request);
}

void Server::interrupt(Request& request, std::int64_t held_iteration) {
  if (&request != prefilling_) finishes_.erase(request.seat);
  release(request, held_iteration);
}

template <bool kMayCountKv>
void Server::release(Request& request, std::int64_t held_iteration) {
  request.remaining = tokens_left(request);
  const std::int64_t context = request.final_context - request.remaining;
  std::int64_t held = context;
  std::int64_t computed = context - 1;  // The newest token has been sampled, and not yet fed to the model.
  if (&request == prefilling_) {
    prefilling_ = nullptr;
    computed = context - std::exchange(prefill_left_, 0);
  } else {
    --decoding_;
    context_tokens_ -= context;
    held -= iteration_ - held_iteration;
    if (kMayCountKv && counts_kv_) blocks_.count(opening_iteration(request), -1);
    request.finish_iteration = 0;
  }
  --running_;
  (request.newer != nullptr ? request.newer->older : newest_) = request.older;
  if (request.older != nullptr) request.older->newer = request.newer;

  SharedPrompt& prompt = *request.prompt;
  const bool last_user = --prompt.users == 0;
  const std::int64_t shared = shared_tokens(prompt);
  if (kMayCountKv && counts_kv_) hold_kv((last_user ? 0 : shared) - blocks_.round_up(held));
  if (!limits_.prefix_caching) return;
  // The prompt goes in last, so it outlasts what follows it.
  const std::int64_t cached = computed & sharing_mask_;
  request.cached = cache_.put(std::max<std::int64_t>(0, cached - shared));
  if (!(kMayCountKv && counts_kv_) || last_user) prompt.cached = cache_.put(std::min(shared, cached));
}

void Server::preempt_newest() {
  world_.charge();
  world_.add(Count::preemptions, 1);
  waiting_.push_front(newest_);
  waiters_.add(1, world_.clock.now());
  interrupt(*newest_, iteration_ - 1);
}

void Server::hold_kv(std::int64_t tokens) {
  kv_room_ -= tokens;
  world_.kv_tokens += tokens;
  cache_.shrink_to(kv_room_);
}

}  // namespace grposim::detail
