"""A process's virtual clock. The trainer does one thing at a time, so its time is the sum of what it is charged."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

COLLECTIVES = (
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_object",
    "all_reduce",
    "barrier",
    "broadcast_object_list",
)


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self.totals: Counter[str] = Counter()
        self.all_reduce = torch.distributed.all_reduce

    def charge(self, phase: str, seconds: float) -> None:
        self.now_s += seconds
        self.count(f"{phase}_s", seconds)

    def wait_until(self, phase: str, time_s: float) -> None:
        self.charge(phase, max(0.0, time_s - self.now_s))

    def count(self, name: str, amount: Any) -> None:
        self.totals[name] += amount

    def meet(self) -> None:
        """Wait for the slowest process."""
        if torch.distributed.is_initialized():
            latest_s = torch.tensor(self.now_s, dtype=torch.float64)
            self.all_reduce(latest_s, torch.distributed.ReduceOp.MAX)
            self.wait_until("other_processes", latest_s.item())

    def meet_at_collectives(self) -> None:
        """Make the processes wait for each other wherever the real code has them communicate."""

        def after_meeting(collective: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                self.meet()
                return collective(*args, **kwargs)

            return call

        for name in COLLECTIVES:
            setattr(torch.distributed, name, after_meeting(getattr(torch.distributed, name)))
