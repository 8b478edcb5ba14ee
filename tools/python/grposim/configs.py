"""The options that matter for timing, out of a trainer's whole configuration."""

import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from grposim.errors import InputError
from grposim.words import execute, plain

FRAMEWORK_OF_CLASS = {"AsyncGRPOConfig": "trl-async", "GRPOConfig": "trl"}


@functools.cache
def _defaults(framework: str | None) -> dict[str, Any]:
    """The options of one framework, or of them all."""
    if framework is not None:
        return {option["key"]: option["default"] for option in execute(["options", "--", framework], {})["config"]}
    names = [known["name"] for known in execute(["options"], {})["frameworks"]]
    return {key: default for name in names for key, default in _defaults(name).items()}


def _flattened(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _framework_of(config: object) -> str:
    for cls in type(config).__mro__:
        if cls.__name__ in FRAMEWORK_OF_CLASS:
            return FRAMEWORK_OF_CLASS[cls.__name__]
    raise InputError(f"a {type(config).__name__} is no configuration; pass a dict, an AsyncGRPOConfig or a GRPOConfig")


def options_of(config: object, framework: str | None = None) -> dict[str, Any]:
    """The options that grposim simulates, from an `AsyncGRPOConfig`, a `GRPOConfig` or a run's nested dict.

    Only the keys that `grposim options` lists are taken, so tokens and addresses never reach a result or a report.
    """
    if isinstance(config, Mapping):
        return {key: plain(value) for key, value in _flattened(config) if key in _defaults(framework)}
    defaults = _defaults(framework or _framework_of(config))
    found = {key: plain(getattr(config, key)) for key in defaults if hasattr(config, key)}
    # Outside the launcher, as in a notebook, the world size is 1 whatever the run used.
    if (processes := getattr(config, "world_size", 1)) > 1:
        found["num_processes"] = processes
    return {key: value for key, value in found.items() if value is not None or defaults[key] is None}


def run_header(config: object, framework: str | None) -> dict[str, Any]:
    """A configuration as the first line of a Recorder's file. An object of TRL's also tells its release."""
    from_trl = any(cls.__module__.partition(".")[0] == "trl" for cls in type(config).__mro__)
    release = getattr(sys.modules.get("trl"), "__version__", None) if from_trl else None
    versions = {"trl": release} if release else {}
    return {"grposim_recorder": 1, "config": options_of(config, framework), "versions": versions}
