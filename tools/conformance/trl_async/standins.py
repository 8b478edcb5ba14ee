"""Stand-ins for what needs a GPU or a hub: the vllm package and the model."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import transformers
from transformers.utils import ModelOutput

from .. import vocab
from ..toys import build_model


class WeightTransferEngine:
    """Takes the place of vLLM's NCCL engine: a transfer is a sleep."""

    seconds = 0.0

    @staticmethod
    def trainer_init(_: dict[str, Any]) -> SimpleNamespace:
        return SimpleNamespace(group=SimpleNamespace())

    @classmethod
    def trainer_send_weights(cls, iterator: Iterator[Any], **_: Any) -> None:
        list(iterator)
        time.sleep(cls.seconds)


@dataclass
class Scores(ModelOutput):
    """Read by key up to TRL 1.14 and by attribute since."""

    log_probs: torch.Tensor | None = None
    entropy: torch.Tensor | None = None


def install_vllm(version: str) -> None:
    contents: dict[str, dict[str, Any]] = {
        "vllm": {"__version__": version},
        "vllm.distributed.weight_transfer.nccl_engine": {
            "NCCLWeightTransferEngine": WeightTransferEngine,
            "NCCLTrainerSendWeightsArgs": SimpleNamespace,
        },
        "vllm.utils.network_utils": {"get_ip": lambda: "127.0.0.1", "get_open_port": lambda: 0},
    }
    for name, attributes in contents.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(attributes, __spec__=ModuleSpec(name, None), __path__=[])


def install_model(trainer_class: type) -> None:
    """Make the trainer load a tiny random model, whatever attention kernel it asks for."""
    transformers.AutoModelForCausalLM.from_pretrained = build_model
    names = vars(sys.modules[trainer_class.__module__])
    names["create_model_from_path"] = build_model  # its loader from TRL 1.13
    names["get_peak_flops_per_device"] = lambda *_: None  # from TRL 1.15; asks the GPU for its name


def trivialize_forward(model: Any) -> None:
    """Replace the forward pass with a table look-up that still has a gradient and costs next to no CPU time."""

    def forward(input_ids: torch.Tensor, shift_labels: torch.Tensor | None = None, **_: Any) -> Scores:
        # A prefix tree (TRL 1.16 on) wants a score at every position, a plain row one per next token.
        scored = input_ids[:, 1:] if shift_labels is None else input_ids
        log_probs = model.lm_head.weight[:, 0][scored] + vocab.LOG_PROB
        return Scores(log_probs, -log_probs.detach())

    model.forward = forward
