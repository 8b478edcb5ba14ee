"""The driver of verl's asynchronous trainers: V1 in both of its modes, and the fully async one."""

from ..driver import Driver
from ..inprocess import scenario_of
from ..inprocess.worlds import LIMITS
from ..scenario import Json
from .worlds import FULLY_ASYNC, WORLDS


def installs(version: str) -> list[list[str]]:
    return [[f"verl=={version}", "TransferQueue", "cachetools", "fastapi", "greenlet", "pillow", "uvicorn"]]


def scenario(world: Json, config: Json) -> Json:
    framework = "verl-fully-async" if world["scheduler"] == FULLY_ASYNC else "verl"
    return scenario_of(framework, world, config)


DRIVER = Driver(
    flag="verl",
    package="verl",
    title="verl",
    folder=__name__,
    worlds=WORLDS,
    installs=installs,
    scenario=scenario,
    limits=LIMITS,
    logs=("console.log",),
    staleness="mean_staleness_from_group_start",
)
