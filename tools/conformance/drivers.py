"""The frameworks that the rig can run."""

import json
from pathlib import Path

from . import areal, skyrl, trl_async, trl_sync, verl
from .driver import Driver
from .scenario import Json
from .world import World

DRIVERS = {
    driver.flag: driver for driver in (trl_async.DRIVER, trl_sync.DRIVER, verl.DRIVER, areal.DRIVER, skyrl.DRIVER)
}


def driver_of(scheduler: str) -> Driver:
    return {world.scheduler: driver for driver in DRIVERS.values() for world in driver.worlds}[scheduler]


def read_world(folder: Path) -> Json:
    """Older recordings are all of TRL, and name only its version."""
    world = json.loads((folder / "world.json").read_text())
    return {"scheduler": World.scheduler, "release": world.get("trl_version"), **world}


def true_scenario(world: Json, config: Json) -> Json:
    """A world's true costs and a run's options as a grposim scenario."""
    return driver_of(world["scheduler"]).scenario(world, config)
