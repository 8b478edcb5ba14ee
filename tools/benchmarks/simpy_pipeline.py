"""The benchmark's pipeline in SimPy. Reads `benchmark_engine describe` on standard input and prints JSON.

Like the engine it never steps through tokens: the server counts iterations and sleeps until the next finish. It does
less than the engine, with no chunked prefill, KV accounting, timeouts or statistics by step.
"""

import heapq
import itertools
import json
import math
import random
import sys
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import simpy

Process = Generator[simpy.Event, Any, Any]
STEPS = 400


@dataclass(slots=True)
class Group:
    stamp: int
    difficulty: float
    lengths: list[int] = field(default_factory=list)


class Server:
    def __init__(self, env: simpy.Environment, model: SimpleNamespace) -> None:
        self.env = env
        self.model = model
        self.running: list[tuple[float, int, int, simpy.Event]] = []
        self.tickets = itertools.count()
        self.iteration = 0.0
        self.context_tokens = 0.0
        self.advanced_at = 0.0  # In the future while the server is paused or prefilling.
        self.is_replanning = True
        self.process = env.process(self.run())

    def generate(self, tokens: int) -> simpy.Event:
        model = self.model
        self.stall(model.per_prefill_token_s * model.prompt_tokens / model.group_size)
        self.context_tokens += model.prompt_tokens
        done = self.env.event()
        heapq.heappush(self.running, (self.iteration + tokens, next(self.tickets), tokens, done))
        return done

    def sync(self) -> None:
        """The pause, and then the prefill of everything that is running, with each group's prompt once."""
        model = self.model
        self.stall(model.sync_s)
        shared_tokens = len(self.running) * model.prompt_tokens * (1 - 1 / model.group_size)
        self.stall(model.per_prefill_token_s * (self.context_tokens - shared_tokens))

    def stall(self, seconds: float) -> None:
        now = self.env.now
        if now > self.advanced_at:
            self.advance((now - self.advanced_at) / self.iteration_s(0))
        self.advanced_at += seconds
        if not self.is_replanning:
            self.is_replanning = True
            self.process.interrupt()

    def iteration_s(self, ahead: float) -> float:
        model = self.model
        sequences = len(self.running)
        context_tokens = self.context_tokens + sequences * ahead
        return model.base_s + model.per_sequence_s * sequences + model.per_context_token_s * context_tokens

    def advance(self, iterations: float) -> None:
        self.iteration += iterations
        self.context_tokens += iterations * len(self.running)
        self.advanced_at = self.env.now

    def run(self) -> Process:
        env = self.env
        while True:
            self.is_replanning = False
            try:
                if not self.running:
                    yield env.event()
                ahead = max(0.0, self.running[0][0] - self.iteration)
                yield env.timeout(self.advanced_at - env.now + ahead * self.iteration_s(ahead / 2))
            except simpy.Interrupt:
                continue
            self.advance(ahead)
            while self.running and self.running[0][0] <= self.iteration + 1e-6:
                _, _, tokens, done = heapq.heappop(self.running)
                self.context_tokens -= self.model.prompt_tokens + tokens
                done.succeed()
            # Letting the freed slots refill first saves an interrupt for nearly every rollout.
            self.is_replanning = True
            yield env.timeout(0)


class Pipeline:
    def __init__(self, model: SimpleNamespace) -> None:
        self.model = model
        self.env = simpy.Environment()
        self.random = random.Random(0)
        self.server = Server(self.env, model)
        self.to_score = simpy.Store(self.env, model.scoring_queue_groups)
        self.queue = simpy.Store(self.env, model.queue_samples)
        self.work = self.groups()
        self.version = 0
        self.rollouts = 0
        self.carried: list[tuple[int, int]] = []
        for _ in range(model.slots):
            self.env.process(self.slot())
        self.env.process(self.scorer())

    def groups(self) -> Iterator[Group]:
        while True:
            yield from itertools.repeat(Group(self.version, self.random.gauss(0, 1)), self.model.group_size)

    def slot(self) -> Process:
        model = self.model
        for group in self.work:
            spread = self.random.gauss(model.prompt_sigma * group.difficulty, model.sigma)
            tokens = max(1, round(min(model.max_tokens, model.median_tokens * math.exp(spread))))
            yield self.server.generate(tokens)
            self.rollouts += 1
            group.lengths.append(tokens)
            if len(group.lengths) == model.group_size:
                yield self.to_score.put(group)

    def scorer(self) -> Process:
        while True:
            group = yield self.to_score.get()
            yield self.env.timeout(self.model.scoring_s)
            for tokens in group.lengths:
                yield self.queue.put((group.stamp, tokens))

    def micro_batch(self) -> Process:
        """Fills the rows until a sample fits none. Returns the samples and the tokens of the fullest row."""
        model = self.model
        samples: list[tuple[int, int]] = []
        row_tokens = [0] * model.rows
        row_loads = [0] * model.rows
        while True:
            if self.carried:
                stamp, tokens = self.carried.pop()
            else:
                stamp, tokens = yield self.queue.get()
                if self.version - stamp > model.max_staleness:
                    continue
            length = model.prompt_tokens + tokens
            fitting = [row for row in range(model.rows) if row_tokens[row] + length <= model.token_budget]
            if not fitting:
                self.carried.append((stamp, tokens))
                return samples, max(row_tokens)
            row = min(fitting, key=row_loads.__getitem__)
            row_tokens[row] += length
            row_loads[row] += length * length
            samples.append((stamp, tokens))

    def trainer(self) -> Process:
        model = self.model
        ready: list[tuple[list[tuple[int, int]], int]] = []
        start_s = 0.0
        trained = trained_tokens = staleness = 0
        for step in range(1, STEPS + 1):
            while len(ready) <= model.micro_batches:
                ready.append((yield from self.micro_batch()))
            for _ in range(model.micro_batches):
                samples, row_tokens = ready.pop(0)
                trained += len(samples)
                trained_tokens += sum(tokens for _, tokens in samples)
                staleness += sum(self.version - stamp for stamp, _ in samples)
                forward_s = model.forward_base_s + model.forward_per_token_s * row_tokens
                yield self.env.timeout(forward_s * (1 + model.backward_ratio))
            yield self.env.timeout(model.optimizer_s)
            self.server.sync()
            yield self.env.timeout(model.sync_s)
            self.version += 1
            if step == STEPS // 4:
                start_s = self.env.now
                trained = trained_tokens = staleness = 0
        window_s = self.env.now - start_s
        return {
            "tokens_per_second": trained_tokens / window_s,
            "seconds_per_step": window_s / (STEPS - STEPS // 4),
            "mean_staleness": staleness / trained,
        }


def main() -> None:
    model = SimpleNamespace(**json.load(sys.stdin))
    start_s = time.process_time()
    pipeline = Pipeline(model)
    summary = pipeline.env.run(pipeline.env.process(pipeline.trainer()))
    print(json.dumps({"processor_s": time.process_time() - start_s, "rollouts": pipeline.rollouts, **summary}))


if __name__ == "__main__":
    main()
