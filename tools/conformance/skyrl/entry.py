"""What the sweep calls, inside SkyRL's environment. A run is what SkyRL's entry point does once Ray is up."""

import asyncio
import importlib
import sys
import time
import typing
from pathlib import Path
from typing import Any

from ..inprocess.hardware import Hardware, refuse_network
from ..inprocess.model_folder import write_model_folder
from ..inprocess.truth import measure
from ..inprocess.worlds import BATCH_GROUPS, STEPS
from ..rebinding import rebind
from ..toys import build_dataset
from ..world import Run, World
from .worlds import STEPS_PER_EPOCH

__all__ = ["execute", "measure", "preload"]

PACKAGES = ("skyrl", "skyrl-gym", "transformers", "torch")
# The options that have no bearing on time.
PLUMBING = {
    "trainer.logger": "console",
    "trainer.resume_mode": "none",
    "trainer.enable_ray_gpu_monitor": False,
    "trainer.print_example_interval": 0,
    "generator.inference_engine.enable_ray_prometheus_stats": False,
    "data.dataloader.num_workers": 0,
    "environment.env_class": "stand-in",
}


def preload() -> None:
    sys.addaudithook(refuse_network)
    if sys.version_info < (3, 12):  # where pydantic refuses the class that SkyRL gives it
        vars(typing)["TypedDict"] = importlib.import_module("typing_extensions").TypedDict
    from skyrl.train.utils.utils import configure_ray_worker_logging

    from . import cluster, trainer  # noqa: F401

    rebind([(configure_ray_worker_logging, lambda: None)])  # it would write the log through another process's pipe


def stamp(line: Any) -> None:
    """loguru reads the system's clock past the virtual one."""
    line["time"] = line["time"].fromtimestamp(time.time(), line["time"].tzinfo)


def execute(world: World, run: Run) -> None:
    import skyrl_gym
    from loguru import logger
    from skyrl.train.config import SkyRLTrainConfig, get_config_as_yaml_str
    from skyrl.train.fully_async_trainer import FullyAsyncRayPPOTrainer
    from skyrl.train.generators.skyrl_gym_generator import SkyRLGymGenerator
    from skyrl.train.trainer import RayPPOTrainer
    from skyrl.train.utils.tracking import Tracking

    from .cluster import Client, Environment
    from .trainer import Dispatch, Prompts

    logger.configure(patcher=stamp)
    options = {**Hardware(world, run, PACKAGES).options, **PLUMBING}
    prompts_per_epoch = options.pop(STEPS_PER_EPOCH, 2 * STEPS) * BATCH_GROUPS
    config = SkyRLTrainConfig.from_cli_overrides(options)
    logger.info(get_config_as_yaml_str(config))
    tokenizer = write_model_folder(Path("model").resolve())
    skyrl_gym.register("stand-in", entry_point=Environment, kwargs={"tokenizer": tokenizer})
    client = Client.of(config, tokenizer)
    trainer = (FullyAsyncRayPPOTrainer if config.trainer.fully_async.enabled else RayPPOTrainer)(
        cfg=config,
        tracker=Tracking("conformance", "run"),
        tokenizer=tokenizer,
        train_dataset=Prompts(build_dataset(tokenizer, world.prompt_tokens, None), prompts_per_epoch),
        inference_engine_client=client,
        generator=SkyRLGymGenerator(config.generator, config.environment.skyrl_gym, client, tokenizer),
    )
    trainer.dispatch = Dispatch(config, client)
    asyncio.run(trainer.train())
