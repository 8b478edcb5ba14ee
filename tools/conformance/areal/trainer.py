"""AReaL's trainer on the stand-in cluster, with a stand-in actor and the workflow that a user would write."""

import uuid
from types import SimpleNamespace
from typing import Any

import torch
from areal import PPOTrainer
from areal.api import ModelRequest, RolloutWorkflow
from areal.api.cli_args import MicroBatchSpec
from areal.infra.controller.rollout_callback import RolloutCallback
from areal.utils import stats_tracker
from areal.utils.data import concat_padded_tensors, split_padded_tensor_dict_into_mb_list

from .. import vocab
from ..inprocess.hardware import Hardware, Sample
from ..inprocess.servers import TURN_START
from .cluster import Scheduler

NEXT_TURN = [TURN_START, *b"assistant\n"]


class Episode(RolloutWorkflow):
    """One request for each turn, under one id, then the reward."""

    def __init__(self, gconfig: Any) -> None:
        self.gconfig = gconfig.new(n_samples=1)

    async def arun_episode(self, engine: Any, data: dict[str, Any]) -> dict[str, torch.Tensor]:
        hardware, request_id = Hardware.current, uuid.uuid4().hex
        ids = list(data["input_ids"])
        log_probs = [0.0] * len(ids)
        while True:
            reply = await engine.agenerate(ModelRequest(rid=request_id, input_ids=ids, gconfig=self.gconfig))
            ids += reply.output_tokens
            log_probs += reply.output_logprobs
            if not hardware.world.tools or ids[-len(vocab.TOOL_CALL) :] != vocab.TOOL_CALL:
                break
            await hardware.call_tool()
            result_tokens = hardware.world.tools.result_tokens
            ids += [vocab.TOOL_RESPONSE, *[vocab.FILLER] * (result_tokens - len(NEXT_TURN) - 1), *NEXT_TURN]
            log_probs += [0.0] * result_tokens
        reward = await hardware.score(vocab.prompt_index(ids))
        columns = {"input_ids": ids, "logprobs": log_probs, "attention_mask": [True] * len(ids), "rewards": reward}
        return {name: torch.tensor([column]) for name, column in columns.items()}


def samples_of(batch: dict[str, torch.Tensor]) -> list[Sample]:
    rows = zip(batch["input_ids"], batch["attention_mask"], batch["logprobs"], strict=True)
    return [
        Sample(ids[mask].tolist(), int(log_probs.count_nonzero()), float(log_probs[log_probs != 0].double().mean()))
        for ids, mask, log_probs in rows
    ]


class Actor:
    """Takes the place of the training controller and of the one FSDP worker behind it."""

    data_parallel_rank = 0
    data_parallel_world_size = 1

    def __init__(self, config: Any) -> None:
        self.config = config

    def connect_engine(self, rollout: Any, _meta: Any) -> None:
        self.prepare_batch = rollout.prepare_batch
        self.servers = RolloutCallback(controller_addr=rollout.callback_addr)

    def compute_advantages(self, batch: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return batch

    def ppo_update(self, batch: list[dict[str, Any]]) -> None:
        spec = MicroBatchSpec(n_mbs=self.config.ppo_n_minibatches)
        for mini_batch in split_padded_tensor_dict_into_mb_list(concat_padded_tensors(batch), spec).mbs:
            Hardware.current.update([samples_of(mini_batch)])

    def update_weights(self, meta: Any) -> None:
        """In the order of the FSDP engine's broadcast."""
        self.servers.pause_generation()
        Hardware.current.send_weights(Hardware.current.fleet.replicas, meta.version)
        self.servers.continue_generation()

    def export_stats(self) -> dict[str, float]:
        return stats_tracker.export_all()

    def get_device_stats(self) -> SimpleNamespace:
        return SimpleNamespace(log=self.initialize)

    def initialize(self, *_: Any, **__: Any) -> None:
        pass

    set_version = step_lr_scheduler = clear_batches = save_perf_tracer = initialize


class Trainer(PPOTrainer):
    def _init_scheduler(self) -> Scheduler:
        return Scheduler()

    def _create_train_engine(self, config: Any, _allocation: Any) -> Actor:
        return Actor(config)

    def _init_rollout(self, config: Any, is_eval: bool, **arguments: Any) -> Any:
        """Nothing is evaluated, and the idle dispatchers of a second controller would only cost processor time."""
        return None if is_eval else super()._init_rollout(config, is_eval, **arguments)
