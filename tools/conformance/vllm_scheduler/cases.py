"""The loads that vLLM's scheduler is given. Time is counted in ticks, and an iteration takes one."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

from ..world import Lengths


class Conversation(NamedTuple):
    """It starts at its arrival, or when a slot is free. Each turn but the last is followed by a tool's result."""

    group: int
    prompt_tokens: int
    arrival_tick: int
    tool_ticks: int
    tool_tokens: int
    turn_tokens: list[int]


@dataclass(frozen=True)
class Case:
    name: str
    groups: int = 32
    group_size: int = 8
    prompt_tokens: int = 200  # like the other lengths and the tools' time, the median of a lognormal
    turn_tokens: int = 400
    most_turns: int = 1
    tool_tokens: int = 150
    tool_ticks: int = 30
    ticks_between_groups: float = 0  # the mean of a Poisson process
    slots: int = 1024  # conversations in flight
    sync_every_ticks: int = 0  # 0 for never
    max_num_seqs: int = 256
    max_num_batched_tokens: int = 8192
    kv_cache_tokens: int = 1 << 20
    prefix_caching: bool = True

    def conversations(self) -> list[Conversation]:
        rng = random.Random(self.name)
        lengths = Lengths(self.turn_tokens, prompt_sigma=0.4, sample_sigma=0.5)

        def around(median: int) -> int:
            return max(1, round(median * math.exp(rng.gauss(0, 0.5))))

        drawn = []
        arrival = 0.0
        for group in range(self.groups):
            prompt, difficulty = around(self.prompt_tokens), rng.random()
            for _ in range(self.group_size):
                count = rng.randint(1, self.most_turns)
                turns = [lengths.draw(random.Random(difficulty), rng, 4 * self.turn_tokens) for _ in range(count)]
                tool = (around(self.tool_ticks), around(self.tool_tokens)) if count > 1 else (0, 0)
                drawn.append(Conversation(group, prompt, round(arrival), *tool, turns))
            arrival += self.ticks_between_groups * rng.expovariate(1)
        return drawn


CASES = [
    Case("random_arrivals", groups=256, group_size=1, ticks_between_groups=12, max_num_seqs=40),
    Case("shared_prompts", ticks_between_groups=60),
    Case("few_seats", max_num_seqs=24),
    Case("no_prefix_cache", slots=64, kv_cache_tokens=32_768, prefix_caching=False),
    Case("chunked_prefill", groups=96, group_size=2, prompt_tokens=3000, slots=48, max_num_batched_tokens=512),
    Case(
        "chunked_and_full",
        groups=64,
        group_size=4,
        prompt_tokens=2000,
        slots=64,
        kv_cache_tokens=40_960,
        max_num_batched_tokens=1024,
    ),
    Case("full_cache", groups=256, group_size=1, slots=64, kv_cache_tokens=24_576),
    Case("full_cache_groups", slots=96, kv_cache_tokens=24_576),
    Case("one_round_overflows", turn_tokens=600, kv_cache_tokens=49_152, max_num_batched_tokens=4096),
    Case("syncs", slots=64, sync_every_ticks=250, max_num_batched_tokens=2048),
    Case("syncs_and_full", slots=96, sync_every_ticks=400, kv_cache_tokens=24_576),
    Case("turns", turn_tokens=150, most_turns=5, slots=64),
    Case("turns_evicted", turn_tokens=150, most_turns=5, tool_ticks=150, slots=96, kv_cache_tokens=49_152),
    Case(
        "everything",
        prompt_tokens=800,
        turn_tokens=150,
        most_turns=5,
        ticks_between_groups=50,
        slots=96,
        sync_every_ticks=500,
        max_num_seqs=64,
        max_num_batched_tokens=1024,
        kv_cache_tokens=40_960,
    ),
]
