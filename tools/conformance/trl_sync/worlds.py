"""The synchronous trainer's worlds and their sweeps."""

from dataclasses import dataclass
from typing import Any

from ..world import Lengths, Reward, Run, Server, Tools, Train, World, independent

TRL_VERSION = "1.20.0"
SHORT_NAMES = {
    "batch": "per_device_train_batch_size",
    "accum": "gradient_accumulation_steps",
    "round": "steps_per_generation",
    "passes": "num_iterations",
    "group": "num_generations",
    "cap": "max_completion_length",
    "beta": "beta",
    "correction": "vllm_importance_sampling_correction",
    "mode": "vllm_mode",
    "sleep": "vllm_enable_sleep_mode",
    "multiple": "pad_to_multiple_of",
    "processes": "num_processes",
}


@dataclass(frozen=True)
class SyncWorld(World):
    scheduler: str = "trl"
    prompt_sigma: float = 0  # of the logarithm of a prompt's length
    async_tools: bool = False  # the tool is an `async def`, and not a plain function


def fields(**knobs: Any) -> dict[str, Any]:
    return {SHORT_NAMES[name]: value for name, value in knobs.items()}


def config(**knobs: Any) -> dict[str, Any]:
    return fields(**{"batch": 8, "accum": 4, "group": 8, "cap": 1024, "mode": "colocate", "multiple": None, **knobs})


def vary(**knobs: Any) -> Run:
    return Run("_".join(f"{knob}{value}".lower() for knob, value in knobs.items()) or "base", fields(**knobs))


SERVER = Server(6e-3, 4e-5, 4e-8, 1e-5)
TURNS = Lengths(40, 0.5, 0.7)
TOOLS = Tools(calls=3, median_s=0.15, sigma=0.8, result_tokens=100)
WORLDS: list[World] = [
    SyncWorld(
        "sync_generation_bound",
        "A fast trainer: a step is the wait for the round's longest completion.",
        TRL_VERSION,
        SERVER,
        Lengths(100, 0.3, 0.4),
        prompt_tokens=128,
        train=Train(0.01, 8e-6, 2.0, 0.05, 0.15),
        config=config(),
        runs=independent(
            vary(),
            vary(round=2),
            vary(round=8),
            vary(passes=2),
            vary(beta=0.04),
            vary(accum=8),
            vary(cap=128),
            vary(mode="server"),
        ),
    ),
    SyncWorld(
        "sync_trainer_bound",
        "A slow trainer and prompts of many lengths: a step is what is padded, times the passes that are made.",
        TRL_VERSION,
        Server(1e-3, 1e-5, 1e-8, 4e-6),
        Lengths(80, 0.5, 0.5),
        prompt_tokens=160,
        prompt_sigma=0.25,
        train=Train(0.02, 2e-4, 2.0, 0.2, 0.3),
        config=config(),
        runs=independent(
            vary(),
            vary(correction=False),
            vary(beta=0.04),
            vary(round=2),
            vary(round=6),
            vary(round=12),
            vary(passes=2),
            vary(round=2, passes=2),
            vary(round=8, passes=2, beta=0.04),
            vary(batch=4, accum=8),
            vary(batch=32, accum=1),
            vary(multiple=128),
        ),
    ),
    SyncWorld(
        "sync_heavy_tail_tools",
        "Four turns of very uneven length, and a tool that is a plain function.",
        TRL_VERSION,
        SERVER,
        TURNS,
        prompt_tokens=700,
        train=Train(0.02, 3e-5, 2.0, 0.1, 0.3),
        tools=TOOLS,
        config=config(batch=4, group=4, cap=2048),
        runs=independent(
            vary(), vary(cap=400), vary(round=8), vary(passes=2, beta=0.04), vary(sleep=True), vary(processes=2)
        ),
    ),
    SyncWorld(
        "sync_gathered_tools",
        "The same turns, with a slower tool whose calls run side by side.",
        TRL_VERSION,
        SERVER,
        TURNS,
        prompt_tokens=700,
        train=Train(0.02, 3e-5, 2.0, 0.1, 0.3),
        tools=Tools(calls=3, median_s=0.6, sigma=0.8, result_tokens=100),
        async_tools=True,
        config=config(batch=4, group=4, cap=2048, mode="server"),
        runs=independent(vary(), vary(cap=400), vary(batch=8)),
    ),
    SyncWorld(
        "sync_two_processes",
        "Each process generates, scores, sorts and pads its own share of a round.",
        TRL_VERSION,
        Server(3e-3, 2e-5, 2e-8, 1e-5),
        Lengths(80, 0.5, 0.5),
        prompt_tokens=128,
        train=Train(0.02, 1e-4, 2.0, 0.2, 0.3),
        reward=Reward(base_s=0.05, per_sample_s=0.01),
        config=config(processes=2, batch=4),
        runs=independent(vary(), vary(mode="server"), vary(round=8, beta=0.04)),
    ),
]
