"""The driver of TRL's synchronous GRPOTrainer."""

from ..driver import Driver
from ..scenario import Json, costs
from ..trl_async import installs
from .worlds import WORLDS

ALL_AT_ONCE = 1_000_000  # tool calls


def scenario(world: Json, config: Json) -> Json:
    blocks = costs(world)
    blocks["workload"]["prompt_tokens"] = {"median": world["prompt_tokens"], "sigma": world["prompt_sigma"]}
    if world["async_tools"]:
        blocks["workload"]["tools"]["concurrency"] = ALL_AT_ONCE
    options = {name: value for name, value in config.items() if name != "seed"}
    return {**blocks, "framework": "trl", "framework_version": world["release"], "config": options}


DRIVER = Driver(
    package="trl",
    flag="trl-sync",
    title="TRL's synchronous trainer",
    folder=__name__,
    worlds=WORLDS,
    installs=installs,
    scenario=scenario,
    limits={"step median": 0.05, "step p90": 0.12, "staleness p90": 0.3},
    logs=(),
    staleness="mean_staleness_steps",
    needs_real_time=True,  # its processes talk over sockets, and keep clocks of their own
)
