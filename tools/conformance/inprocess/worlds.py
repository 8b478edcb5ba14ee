"""Three kinds of hardware and workload, in which every scheduler of these drivers is run."""

from dataclasses import replace
from typing import Any

from ..world import Lengths, Reward, Run, Server, Tools, Train, World, independent

STEPS = 32
REPLICAS = 2
GROUP_SIZE = 3
BATCH_GROUPS = 12
LENGTH_CAP_TOKENS = 1024
LIMITS = {"step median": 0.05, "step p90": 0.12, "staleness p90": 0.3}

GENERATION_BOUND = World(
    "generation_bound",
    "The trainer waits for servers whose throughput still grows with the number of requests.",
    "",
    Server(25e-3, 4e-4, 2e-7, 6e-5, kv_cache="recompute"),
    Lengths(300, 0.25, 0.3),
    prompt_tokens=128,
    train=Train(0.05, 5e-5, 2.0, 0.1, 1.2),
    reward=Reward(0.2, 0.0, 0.0),
    config={},
)
TRAINER_BOUND = replace(
    GENERATION_BOUND,
    name="trainer_bound",
    description="The servers outrun the trainer, so they work as far ahead as they may.",
    server=Server(12e-3, 2e-4, 2e-7, 4e-5, kv_cache="recompute"),
    lengths=Lengths(220, 0.25, 0.4),
    train=Train(0.1, 2.6e-4, 2.0, 0.15, 0.6),
)
HEAVY_TAIL = replace(
    GENERATION_BOUND,
    name="heavy_tail",
    description="Three turns of heavy-tailed length around two slow tool calls; some rollouts reach the cap.",
    server=Server(20e-3, 2e-4, 2e-7, 5e-5, kv_cache="recompute"),
    lengths=Lengths(80, 0.5, 0.8),
    prompt_tokens=192,
    train=Train(0.05, 6e-5, 2.0, 0.1, 0.8),
    tools=Tools(calls=2, median_s=1.5, sigma=0.8, result_tokens=64),
)


def worlds_of(scheduler: str, release: str, config: dict[str, Any], runs: list[Run]) -> list[World]:
    """The three, named after the scheduler, each with the same sweep."""
    prefix = scheduler.replace("-", "_")
    shared: dict[str, Any] = {"scheduler": scheduler, "release": release, "config": config, "runs": independent(*runs)}
    return [replace(w, name=f"{prefix}_{w.name}", **shared) for w in (GENERATION_BOUND, TRAINER_BOUND, HEAVY_TAIL)]


def vary(options: dict[str, str], **knobs: Any) -> Run:
    """A run named after its knobs, which `options` translates into the framework's."""
    name = "_".join(f"{knob}{value}".lower() for knob, value in knobs.items())
    return Run(name or "base", {options[knob]: value for knob, value in knobs.items()})
