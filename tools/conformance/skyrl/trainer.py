"""What SkyRL's trainer is given in place of its training workers and its data."""

import itertools
from types import SimpleNamespace
from typing import Any

from skyrl.train.dataset import PromptDataset

from ..inprocess.hardware import Hardware, Sample
from .cluster import Client


class Prompts(PromptDataset):
    """Every draw is a new prompt, also in a later epoch, because the rig tells groups apart by their prompts."""

    def __init__(self, prompts: Any, per_epoch: int) -> None:
        self.prompts = iter(prompts["prompt"])
        self.per_epoch = per_epoch
        self.names = map(str, itertools.count())

    def __len__(self) -> int:
        return self.per_epoch

    def __getitem__(self, _index: int) -> tuple[Any, None, dict[str, Any], str]:
        return next(self.prompts), None, {}, next(self.names)


def samples_of(batch: Any) -> list[Sample]:
    rows = zip(*(batch[key] for key in ("sequences", "attention_mask", "loss_mask", "rollout_logprobs")), strict=True)
    return [
        Sample(ids[mask.bool()].tolist(), int(said.count_nonzero()), float(log_probs[said > 0].double().mean()))
        for ids, mask, said, log_probs in rows
    ]


class Dispatch:
    """Takes the place of WorkerDispatch and of the one FSDP worker behind it. SkyRL's own mode of simulated training
    replaces the same object, but gives every step one fixed time, whatever its tokens."""

    def __init__(self, config: Any, client: Client) -> None:
        self.config = config
        self.client = client

    def get_lcm_dp_size(self) -> int:
        return 1

    def stage_data(self, _model: str, data: Any, boundaries: list[tuple[int, int]]) -> list[list[Sample]]:
        samples = samples_of(data)
        return [samples[start:end] for start, end in boundaries]

    def forward_backward_from_staged(self, _model: str, samples: list[Sample]) -> SimpleNamespace:
        size = self.config.trainer.micro_train_batch_size_per_gpu
        Hardware.current.update(*([samples[start : start + size]] for start in range(0, len(samples), size)))
        return SimpleNamespace(metrics={})

    async def save_weights_for_sampler(self) -> None:
        """In the order of WorkerDispatch and the FSDP worker. The broadcast blocks the trainer's event loop."""
        overlap = self.config.trainer.fully_async
        await self.client.pause_generation()
        if not overlap.enabled or overlap.clear_kv_cache_on_weight_sync:
            await self.client.reset_prefix_cache(reset_running_requests=True)
        Hardware.current.send_weights(Hardware.current.fleet.replicas, self.client.weight_version)
        await self.client.resume_generation()
        self.client.increment_weight_version()

    def empty_cache(self, *_: Any) -> None:
        pass

    init_weight_sync_state = optim_step = empty_cache
