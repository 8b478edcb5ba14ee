"""Runs in TRL's environment: accelerate's parser for the launcher's flags, and TRL's for the rest."""

from enum import Enum
from typing import Any
from unittest import mock

from .cases import Json


def resolve(framework: str, words: list[str], keys: list[str]) -> Json:
    from accelerate.commands.launch import launch_command_parser
    from transformers import TrainingArguments
    from trl import AsyncGRPOConfig, TrlParser
    from trl.scripts.grpo import make_parser

    launcher = launch_command_parser().parse_args(words[2:])
    # There is no GPU here, and one process stands for all of them.
    arguments = [*launcher.training_script_args, "--use_cpu", "true"]
    parser = TrlParser(AsyncGRPOConfig) if framework == "trl-async" else make_parser()
    with mock.patch.object(TrainingArguments, "world_size", launcher.num_processes):
        parsed = parser.parse_args_and_config(arguments)
    config = next(part for part in parsed if isinstance(part, TrainingArguments))

    def plain(value: Any) -> Any:
        return value.value if isinstance(value, Enum) else value

    resolved = {key: plain(getattr(config, key)) for key in keys if key in config.__dataclass_fields__}
    return resolved | {"num_processes": launcher.num_processes, "zero_stage": launcher.zero_stage}
