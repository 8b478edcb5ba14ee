"""What the sweep calls: it runs the real trainer, and writes down where its virtual time went."""

import json
import random
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from .. import toys
from ..events import record
from ..measures import load
from ..trl_async import standins
from ..world import Run
from .workers import Workers, parse_reply
from .worlds import SyncWorld

STEPS = 48
LEAST_ROUNDS = 24  # a round lasts as long as its longest completion, so it takes many to know their mean
PACKAGES = ("trl", "transformers", "accelerate", "torch")


class Meter(TrainerCallback):
    """Charges the optimizer, and takes the means of the steps after the first quarter."""

    def __init__(self, trainer: Any, workers: Workers) -> None:
        self.workers = workers
        self.clock = workers.clock
        self.trained: dict[int, Any] = {}  # micro-batches by identity, kept so that no identity is used again
        self.before: Counter[str] = Counter()
        self.steady: dict[str, float] = {}
        self.real_loss, trainer.compute_loss = trainer.compute_loss, self._compute_loss
        trainer.add_callback(self)

    def _compute_loss(self, model: Any, inputs: dict[str, torch.Tensor], **kwargs: Any) -> Any:
        if id(inputs["completion_ids"]) not in self.trained:
            self.trained[id(inputs["completion_ids"])] = inputs["completion_ids"]
            samples = len(inputs["completion_ids"])
            self.clock.count("samples", samples)
            self.clock.count("staleness", samples * (self.workers.updates - self.workers.updates_in_engine))
        return self.real_loss(model, inputs, **kwargs)

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        self.clock.meet()  # the gradients are reduced in C++, out of the clock's sight
        self.clock.charge("optimizer", self.workers.world.train.optimizer_s)
        self.workers.updates += 1

    def on_step_end(self, _args: Any, state: Any, *_: Any, **__: Any) -> None:
        if state.global_step == state.max_steps // 4:
            self.before = self.clock.totals.copy()
        if state.global_step == state.max_steps:
            spent, steps = self.clock.totals - self.before, state.max_steps - state.max_steps // 4
            self.steady = {
                "seconds_per_step": sum(amount for name, amount in spent.items() if name.endswith("_s")) / steps,
                "mean_staleness_steps": spent.pop("staleness", 0) / spent["samples"],
                **{name: amount / steps for name, amount in sorted(spent.items())},
            }


def with_varied_prompts(dataset: Any, world: SyncWorld) -> Any:
    rng = random.Random(world.name)

    def resize(row: dict[str, Any]) -> dict[str, Any]:
        system, user = row["prompt"]
        extra_tokens = round(world.prompt_tokens * (rng.lognormvariate(0, world.prompt_sigma) - 1))
        return {"prompt": [system, {**user, "content": "q" * (len(user["content"]) + extra_tokens)}]}

    return dataset.from_list([resize(row) for row in dataset.to_list()]) if world.prompt_sigma else dataset


def options_of(world: SyncWorld, run: Run) -> dict[str, Any]:
    options = {"use_vllm": True, "num_processes": 1, "save_strategy": "no", **world.config, **run.config}
    per_step = options["gradient_accumulation_steps"]
    per_round = options.get("steps_per_generation", per_step) * options.get("num_iterations", 1)
    return {**options, "seed": run.seed, "max_steps": max(STEPS, LEAST_ROUNDS * per_round // per_step)}


def train(rank: int, world: SyncWorld, run: Run) -> None:
    options = options_of(world, run)
    workers = Workers(world, f"{world.name}/{run.name}/{run.seed}/{rank}")
    if (processes := options.pop("num_processes")) > 1:
        toys.join_processes(rank, processes)
    workers.clock.meet_at_collectives()
    workers.stand_in_for_vllm()
    tokenizer = toys.build_tokenizer(qwen2_5_chat_template)
    tokenizer.parse_response = parse_reply
    tools = workers.tools(toys.tool_markup_tokens(tokenizer))
    plain = {"use_cpu": True, "bf16": False, "activation_checkpointing": False, "disable_tqdm": True, "report_to": []}
    # The table look-up leaves most of the model's parameters without a gradient.
    args = GRPOConfig(output_dir="output", ddp_find_unused_parameters=True, **plain, **options)
    trainer = GRPOTrainer(
        model="stand-in",
        reward_funcs=workers.reward_function(args.num_generations),
        args=args,
        train_dataset=with_varied_prompts(toys.build_dataset(tokenizer, world.prompt_tokens, tools), world),
        processing_class=tokenizer,
        tools=tools,
    )
    workers.take_over(trainer.model, "old_policy")
    if trainer.ref_model is not None:
        workers.take_over(trainer.ref_model, "reference")
    meter = Meter(trainer, workers)
    trainer.train()
    if rank == 0:
        record("end", steady=meter.steady)


def preload() -> None:
    standins.install_model(GRPOTrainer)
    toys.build_model("stand-in")


def execute(world: SyncWorld, run: Run) -> None:
    options = options_of(world, run)
    Path("config.json").write_text(json.dumps(options, indent=1, sort_keys=True) + "\n")
    torch.multiprocessing.start_processes(train, (world, run), options["num_processes"], start_method="fork")


def measure(events: Path, _config: dict[str, Any]) -> dict[str, Any]:
    """Beside the step time and staleness: the first process's seconds, tokens and samples in a step."""
    return {
        "versions": {name: version(name) for name in PACKAGES},
        "steady": {**load(events)["end"][0]["steady"], "drop_fraction": 0},
        "timing_quality": {"disturbed": False},
    }
