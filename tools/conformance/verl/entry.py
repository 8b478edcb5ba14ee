"""What the sweep calls, inside verl's environment. A run is verl's own program, given a command line."""

import importlib
import json
import logging
import runpy
import sys
from pathlib import Path
from typing import Any

from ..inprocess.hardware import Hardware, refuse_network
from ..inprocess.model_folder import write_model_folder
from ..inprocess.truth import measure
from ..toys import PROMPTS, build_dataset
from ..world import Run, World
from . import actors, store
from .worlds import FULLY_ASYNC

__all__ = ["execute", "measure", "preload"]

PACKAGES = ("verl", "transformers", "torch", "tensordict")
V1_MAIN = "verl.trainer.main_ppo"
FULLY_ASYNC_MAIN = "verl.experimental.fully_async_policy.fully_async_main"


def preload() -> None:
    sys.addaudithook(refuse_network)
    actors.install()
    store.install()
    for name in (V1_MAIN, "verl.trainer.ppo.v1", FULLY_ASYNC_MAIN):
        importlib.import_module(name)
    from . import workers

    workers.install()
    logging.disable(logging.WARNING)  # verl logs three lines for each rollout


def plumbing(world: World) -> dict[str, Any]:
    """Write the files that verl reads. Return the options that name them, with others that have no bearing on time."""
    model, data = Path("model").resolve(), Path("prompts.parquet").resolve()
    prompts = build_dataset(write_model_folder(model), world.prompt_tokens, None)
    prompts = prompts.add_column("data_source", ["stand-in"] * PROMPTS)
    prompts.add_column("reward_model", [{"ground_truth": index} for index in range(PROMPTS)]).to_parquet(data)
    options = {
        "data.train_files": str(data),
        "data.val_files": str(data),
        "data.shuffle": False,
        "data.filter_overlong_prompts": False,
        "data.dataloader_num_workers": 0,
        "actor_rollout_ref.model.path": str(model),
        "actor_rollout_ref.actor.use_dynamic_bsz": True,
        "actor_rollout_ref.rollout.name": "vllm",
        "actor_rollout_ref.rollout.calculate_log_probs": True,
        "actor_rollout_ref.rollout.checkpoint_engine.backend": "nccl",
        "actor_rollout_ref.rollout.agent.num_workers": 2,
        "reward.num_workers": 1,
        "reward.custom_reward_function.path": f"pkg://{__package__}.workers",
        "trainer.logger": ["console"],
        "trainer.val_before_train": False,
    }
    if world.tools:
        tools = Path("tool_list.py").resolve()
        tools.write_text(f"import {__package__}.tool\n")
        options["actor_rollout_ref.rollout.multi_turn.enable"] = True
        options["actor_rollout_ref.rollout.multi_turn.function_tool_path"] = str(tools)
        options["actor_rollout_ref.rollout.agent.default_agent_loop"] = "tool_agent"
    if world.scheduler == FULLY_ASYNC:
        options["actor_rollout_ref.hybrid_engine"] = False
    return options


def execute(world: World, run: Run) -> None:
    options = {**plumbing(world), **Hardware(world, run, PACKAGES).options}
    sys.argv[1:] = [f"{name}={json.dumps(value)}" for name, value in options.items()]
    runpy.run_module(FULLY_ASYNC_MAIN if world.scheduler == FULLY_ASYNC else V1_MAIN, run_name="__main__")
    raise RuntimeError("verl stopped before the last step")
