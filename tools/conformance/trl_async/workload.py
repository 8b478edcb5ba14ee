"""What the rollout worker calls: the reward function and the tool. Both survive pickling into a worker process."""

import asyncio
import gc
import math
import random
import time
from typing import Any

from ..events import probe_loop, record
from ..world import Reward, Tools


class _ProbedLoops(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        loop = super().new_event_loop()
        probe_loop(loop, "worker")
        return loop


def probe_worker_loop() -> None:
    """Measure the lag of every event loop this process makes from now on."""
    gc.freeze()  # a full collection over torch's modules would stall the process
    asyncio.set_event_loop_policy(_ProbedLoops())


def _on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class SleepingReward:
    __name__ = "sleeping_reward"

    def __init__(self, model: Reward, seed: str) -> None:
        self.model = model
        self.rng = random.Random(seed)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        probe_worker_loop()  # unpickling means this is the worker process, just before it makes its loop

    def __call__(self, completions: list[Any], **_: Any) -> list[float]:
        median_s = self.model.base_s + self.model.per_sample_s * len(completions)
        seconds = median_s * math.exp(self.rng.gauss(0, self.model.sigma))
        time.sleep(seconds)
        equal = self.rng.random() < self.model.zero_variance_fraction
        record("scored", samples=len(completions), seconds=seconds, equal=equal)
        return [0.0 if equal else float(member % 2) for member in range(len(completions))]


class Terminal:
    def __init__(self, model: Tools, markup_tokens: int, seed: str) -> None:
        if markup_tokens >= model.result_tokens:
            raise ValueError(f"the chat template alone adds {markup_tokens} tokens to a tool's result")
        self.model = model
        self.output = "b" * (model.result_tokens - markup_tokens)
        self.rng = random.Random(seed)

    def shell(self) -> str:
        """Run the next command."""
        seconds = self.model.median_s * math.exp(self.rng.gauss(0, self.model.sigma))
        time.sleep(seconds)
        record("tool", seconds=seconds, on_loop=_on_event_loop())
        return self.output
