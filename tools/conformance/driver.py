"""What the rig needs to know of a framework. Each has a folder, whose __init__.py fills this in."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from types import ModuleType

from .environment import release
from .scenario import Json
from .world import Run, World


@dataclass(frozen=True)
class Driver:
    flag: str  # the option that chooses one of its releases
    package: str  # on PyPI
    title: str
    folder: str  # as a module's name
    worlds: list[World]
    installs: Callable[[str], list[list[str]]]  # pip's arguments for a release, a list for each call
    scenario: Callable[[Json, Json], Json]  # from world.json and config.json
    limits: dict[str, float]  # on the figures of compare.py
    logs: tuple[str, ...]  # the files of a run that a user would have
    staleness: str  # the figure of truth.json that counts staleness as the framework does
    needs_real_time: bool = False

    def releases(self) -> list[str]:
        return sorted({world.release for world in self.worlds}, key=release)

    def select(self, version: str, patterns: list[str]) -> list[tuple[World, Run]]:
        """The runs written for this release whose WORLD/RUN matches any of the globs."""
        return [
            (world, run)
            for world in self.worlds
            if world.release == version
            for run in world.runs
            if any(fnmatch(f"{world.name}/{run.name}", pattern) for pattern in patterns)
        ]

    def entry(self) -> ModuleType:
        """The part that needs the framework installed: preload(), execute(world, run) and measure(events, config)."""
        return importlib.import_module(".entry", self.folder)
