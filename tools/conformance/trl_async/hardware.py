"""Pads the real trainer's phases to the world's costs, and records what passes through them."""

import threading
import time
from typing import Any

import torch
from transformers import TrainerCallback

from ..events import PROBE_PERIOD_S, pad, record
from ..world import Train


def contents(inputs: dict[str, torch.Tensor]) -> dict[str, int]:
    """Count the samples and trained tokens of one process's share of a micro-batch."""
    if "segment_id" in inputs:  # a prefix tree
        segments = inputs["segment_id"][inputs["token_index"] >= 0]
        return {"samples": int(segments.max()) + 1, "completion_tokens": len(segments)}
    if "position_ids" in inputs:  # samples end to end
        samples = int((inputs["position_ids"][inputs["attention_mask"].bool()] == 0).sum())
    else:  # a padded row for each
        samples = len(inputs["input_ids"])
    return {"samples": samples, "completion_tokens": int(inputs["completion_mask"].sum())}


class Hardware(TrainerCallback):
    """Every process records its forward and backward passes; rank 0 records the rest."""

    def __init__(self, trainer: Any, costs: Train) -> None:
        self.trainer = trainer
        self.costs = costs
        self.rank = trainer.accelerator.process_index
        self.start = 0.0
        self.forward_s = 0.0
        self.row: dict[str, int] = {}
        trainer.model.register_forward_hook(self._after_forward, with_kwargs=True)
        self.real_loss, trainer.compute_loss = trainer.compute_loss, self._compute_loss
        self.real_backward, trainer.accelerator.backward = trainer.accelerator.backward, self._backward
        trainer.add_callback(self)  # after TRL's own callbacks, so a step ends after its weight sync
        if self.rank == 0:
            self.real_get, trainer.rollout_queue.get = trainer.rollout_queue.get, self._get
            threading.Thread(target=self._watch_queue, daemon=True).start()

    def _mark(self) -> None:
        self.start = time.monotonic()

    def _record_once(self, kind: str, **fields: Any) -> None:
        if self.rank == 0:
            record(kind, **fields)

    def _compute_loss(self, model: Any, inputs: dict[str, torch.Tensor], **kwargs: Any) -> Any:
        self._mark()
        self.row = contents(inputs)
        return self.real_loss(model, inputs, **kwargs)

    def _after_forward(self, _module: Any, _args: Any, inputs: dict[str, torch.Tensor], _output: Any) -> None:
        tokens = inputs["input_ids"].numel()
        self.forward_s = self.costs.forward_base_s + self.costs.forward_per_token_s * tokens
        times = pad(self.start, self.forward_s)
        record("forward", **times, **self.row, rank=self.rank, tokens=tokens, version=self.trainer.model_version)
        self._mark()  # the loss and its metrics count as part of the backward pass

    def _backward(self, *args: Any, **kwargs: Any) -> None:
        self.real_backward(*args, **kwargs)
        record("backward", **pad(self.start, self.forward_s * self.costs.backward_over_forward), rank=self.rank)
        if torch.distributed.is_initialized():
            torch.distributed.barrier()  # on GPUs the gradient reduction ends with the slowest backward pass
        self._mark()  # gradient clipping counts as part of the optimizer step

    def _get(self, *args: Any, **kwargs: Any) -> Any:
        start = time.monotonic()
        fields = {}
        try:
            item = self.real_get(*args, **kwargs)
            if not isinstance(item, int):  # a bare number stands for a group with equal rewards
                fields = {
                    "born": item.model_version,
                    "version": self.trainer.model_version,
                    "tokens": len(item.input_ids),
                    "completion_tokens": int(sum(item.completion_mask)),
                }
            return item
        finally:
            record("get", start=start, **fields)

    def _watch_queue(self) -> None:
        while True:
            due = time.monotonic() + PROBE_PERIOD_S
            time.sleep(PROBE_PERIOD_S)
            lag_s = time.monotonic() - due
            record("trainer", lag_s=lag_s, cpu_s=time.process_time(), depth=self.trainer.rollout_queue.qsize())

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._record_once("end")

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._record_once("optimizer", **pad(self.start, self.costs.optimizer_s))

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._record_once("step", version=self.trainer.model_version)
        self._mark()

    def on_save(self, *_: Any, **__: Any) -> None:
        self._record_once("checkpoint", **pad(self.start, self.costs.checkpoint_s))
