"""All that has a cost in one run: the servers, the training GPUs, the reward and the tool."""

import asyncio
import json
import math
import os
import random
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, ClassVar

from .. import vocab
from ..events import pad, record
from ..world import Run, World
from .servers import Fleet, Replica, version_of
from .worlds import STEPS

NETWORK_EVENTS = ("socket.bind", "socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")


def refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in NETWORK_EVENTS:
        raise PermissionError(f"this run is one process and uses no network: {event}{arguments}")


@dataclass
class Sample:
    """As the framework hands it to the training GPUs."""

    token_ids: list[int]  # with the prompt, without padding
    generated_tokens: int
    mean_log_prob: float  # of those


class Hardware:
    current: ClassVar["Hardware"]  # the framework builds its workers itself, so their stand-ins look here

    def __init__(self, world: World, run: Run, packages: tuple[str, ...]) -> None:
        Hardware.current = self
        random.seed(run.seed)
        self.world = world
        self.options = {**world.config, **run.config}
        self.seed = f"{world.name}/{run.name}/{run.seed}"
        self.rng = random.Random(self.seed)
        self.fleet = Fleet(world, run)
        self.version = 0
        Path("config.json").write_text(json.dumps(self.options, indent=1, sort_keys=True) + "\n")
        record("begin", versions={name: installed_version(name) for name in packages})

    def _spend(self, kind: str, seconds: float) -> None:
        record(kind, **pad(time.monotonic(), seconds))

    def _forward_s(self, rows: list[list[Sample]]) -> float:
        tokens = max(sum(len(sample.token_ids) for sample in row) for row in rows)
        return self.world.train.forward_base_s + self.world.train.forward_per_token_s * tokens

    def infer(self, rows: list[list[Sample]]) -> None:
        """A pass without gradients over a mini-batch, of which each GPU has a row."""
        self._spend("forward", self._forward_s(rows))

    def update(self, *micro_batches: list[list[Sample]]) -> None:
        for sample in (sample for rows in micro_batches for row in rows for sample in row):
            record(
                "trained",
                tokens=len(sample.token_ids),
                completion_tokens=sample.generated_tokens,
                from_group_start=self.version - self.fleet.first_versions[vocab.prompt_index(sample.token_ids)],
                by_token=self.version - version_of(sample.mean_log_prob),
            )
        for rows in micro_batches:
            self.infer(rows)
            self._spend("backward", self._forward_s(rows) * self.world.train.backward_over_forward)
        self._spend("optimizer", self.world.train.optimizer_s)

    def send_weights(self, replicas: list[Replica], version: int) -> None:
        """A step ends here, and after the last one the process does: the frameworks' shutdown is not measured."""
        self._spend("weight_sync", self.world.train.weight_sync_s)
        self.version = version
        for replica in replicas:
            replica.version = version
        if version:
            record("step")
        if version == STEPS:
            sys.stdout.flush()
            os._exit(0)

    async def score(self, prompt: int) -> float:
        """Each rollout is scored by itself, and takes the reward's base time."""
        reward = self.world.reward
        await asyncio.sleep(reward.base_s)
        equal = random.Random(f"{self.seed}/{prompt}").random() < reward.zero_variance_fraction
        return 0.0 if equal else self.rng.random()

    async def call_tool(self) -> None:
        assert self.world.tools
        await asyncio.sleep(self.world.tools.median_s * math.exp(self.rng.gauss(0, self.world.tools.sigma)))
