"""The stand-in server's engine: continuous batching in real time, at the world's cost per iteration."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any

from .world import Server


@dataclass
class Sequence:
    context: int
    remaining: int
    done: asyncio.Future[None]


def _loop_time() -> float:
    return asyncio.get_running_loop().time()


class Engine:
    """Iterations are laid end to end on a clock that stops during a pause, so late wake-ups do not accumulate."""

    def __init__(self, model: Server) -> None:
        self.model = model
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []
        self.deadline = 0.0  # end of the iteration in progress, on the engine's clock
        self.paused_at: float | None = None
        self.paused_total = 0.0
        self.tokens = 0
        self.preemptions = 0
        self.cache_is_lost = False
        self.timer: asyncio.TimerHandle | None = None

    def now(self) -> float:
        return (_loop_time() if self.paused_at is None else self.paused_at) - self.paused_total

    async def generate(self, prompt_tokens: int, length: int) -> int:
        """Return the number of tokens generated, which is less than `length` after an abort."""
        self.advance()
        sequence = Sequence(prompt_tokens, length, asyncio.get_running_loop().create_future())
        self.waiting.append(sequence)
        self.advance()
        await sequence.done
        return length - sequence.remaining

    def abort(self) -> None:
        """End every request with the tokens that it has."""
        self.advance()
        for sequence in (*self.running, *self.waiting):
            sequence.done.set_result(None)
        self.running.clear()
        self.waiting.clear()

    def pause(self, clear_cache: bool) -> None:
        if self.paused_at is None:
            self.advance()
            self.cache_is_lost |= clear_cache and self.model.kv_cache == "recompute"
            self.paused_at = _loop_time()

    def resume(self) -> None:
        if self.paused_at is not None:
            self.paused_total += _loop_time() - self.paused_at
            self.paused_at = None
            self.advance()

    def advance(self) -> None:
        """Run every iteration that has ended by now, then sleep until a sequence could first finish."""
        if self.timer is not None:
            self.timer.cancel()
        if self.paused_at is not None:
            return
        now = self.now()
        if not self.running:
            self._begin_iteration(now)
        while self.running and self.deadline <= now:
            self._end_iteration()
            self._begin_iteration(self.deadline)
        if self.running:
            iterations = min(s.remaining for s in (*self.running, *self.waiting)) - 1
            delay = self.deadline + iterations * self.model.iteration_s(1, 0, 0) - self.now()
            self.timer = asyncio.get_running_loop().call_later(delay, self.advance)

    def _begin_iteration(self, start: float) -> None:
        if self.cache_is_lost:  # vLLM too lets the iteration in progress end first
            self.cache_is_lost = False
            self.preemptions += len(self.running)
            self.waiting.extendleft(reversed(self.running))
            self.running = []
        capacity = self.model.kv_capacity_tokens or float("inf")
        context = sum(s.context for s in self.running)
        while context + len(self.running) > capacity:  # the newest sequence loses its cache and is prefilled again
            victim = self.running.pop()
            context -= victim.context
            self.waiting.appendleft(victim)
            self.preemptions += 1
        prefill = 0
        while self.waiting and len(self.running) < self.model.max_num_seqs:
            if context + self.waiting[0].context + len(self.running) + 1 > capacity:
                break
            self.running.append(self.waiting.popleft())
            context += self.running[-1].context
            prefill += self.running[-1].context
        self.deadline = start + self.model.iteration_s(len(self.running), context, prefill)

    def _end_iteration(self) -> None:
        self.tokens += len(self.running)
        for sequence in self.running:
            sequence.context += 1
            sequence.remaining -= 1
            if sequence.remaining == 0 and not sequence.done.done():
                sequence.done.set_result(None)
        self.running = [s for s in self.running if s.remaining > 0]

    def snapshot(self) -> dict[str, Any]:
        self.advance()
        return {
            "tokens": self.tokens,
            "running": len(self.running),
            "waiting": len(self.waiting),
            "context_tokens": sum(s.context for s in self.running),
            "preemptions": self.preemptions,
        }
