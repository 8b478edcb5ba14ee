"""What the sweep calls, inside AReaL's environment. A run is what AReaL's example scripts do."""

import json
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from ..inprocess.hardware import Hardware, refuse_network
from ..inprocess.model_folder import write_model_folder
from ..inprocess.truth import measure
from ..inprocess.worlds import BATCH_GROUPS, STEPS
from ..toys import build_dataset
from ..world import Run, World

__all__ = ["execute", "measure", "preload"]

PACKAGES = ("areal", "transformers", "torch")
PROMPTS = 2 * STEPS * BATCH_GROUPS
DASHBOARDS = ("swanlab", "tensorboardX", "trackio", "wandb")  # imported whether or not they are used


def preload() -> None:
    sys.addaudithook(refuse_network)
    sys.modules.update({name: MagicMock(__spec__=ModuleSpec(name, None)) for name in DASHBOARDS})
    from . import cluster, trainer  # noqa: F401

    cluster.install()


def plumbing(model: Path) -> dict[str, Any]:
    """The options that have no bearing on time."""
    names = {"experiment_name": "conformance", "trial_name": "run"}
    stored = {**names, "fileroot": str(Path.cwd())}
    return {
        **names,
        "tokenizer_path": str(model),
        "cluster": {"fileroot": stored["fileroot"], "name_resolve": {"nfs_record_root": str(Path("names").resolve())}},
        "actor": {**names, "path": str(model)},
        "rollout": {**names, "consumer_batch_size": "${train_dataset.batch_size}"},
        "sglang": {"model_path": str(model)},
        "train_dataset": {"path": "stand-in", "type": "rl", "shuffle": False, "num_workers": 0},
        **dict.fromkeys(("saver", "recover", "evaluator", "stats_logger"), stored),
    }


def execute(world: World, run: Run) -> None:
    from areal.api.cli_args import GRPOConfig, load_expr_config

    from .trainer import Episode, Trainer

    model = Path("model").resolve()
    tokenizer = write_model_folder(model)
    prompts = build_dataset(tokenizer, world.prompt_tokens, None).select(range(PROMPTS))
    ids = tokenizer.apply_chat_template(list(prompts["prompt"]), add_generation_prompt=True, return_dict=False)
    Path("run.yaml").write_text(json.dumps(plumbing(model)))  # JSON is YAML
    overrides = [f"++{name}={json.dumps(value)}" for name, value in Hardware(world, run, PACKAGES).options.items()]
    config, _ = load_expr_config(["--config", "run.yaml", *overrides], GRPOConfig)
    Trainer(config, prompts.add_column("input_ids", ids)).train(Episode, workflow_kwargs={"gconfig": config.gconfig})
