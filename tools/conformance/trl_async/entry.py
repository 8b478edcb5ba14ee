"""What the sweep calls, inside the environment of a TRL release."""

import os
from importlib.metadata import version

from ..environment import release
from ..world import Run, World
from .truth import measure

__all__ = ["execute", "measure", "preload"]


def preload() -> None:
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    import trl.generation  # noqa: F401 - before the vllm stand-in, in which it would look for a whole engine

    from . import standins

    # A version that the release accepts, and whose transfer engine has the interface of the stand-in.
    standins.install_vllm("0.18.0" if release(version("trl")) < (1, 7) else "0.23.0")
    from . import runner

    standins.install_model(runner.AsyncGRPOTrainer)
    standins.build_model("stand-in")


def execute(world: World, run: Run) -> None:
    from . import runner

    runner.execute(world, run)
