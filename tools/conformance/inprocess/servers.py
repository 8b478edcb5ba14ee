"""Replicas that a sync interrupts: each returns the tokens so far or keeps its requests, and holds new ones back."""

import asyncio
import string
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from .. import vocab
from ..batching import Engine
from ..events import probe_loop, record
from ..world import Run, World

TURN_START = vocab.IDS["<|im_start|>"]
TURN_HEADER_TOKENS = 1 + len("assistant\n")
PROBE_PERIOD_S = 0.5
LOG_PROB_PER_VERSION = -1 / 1024


def log_prob_of(version: int) -> float:
    """A token's log-probability says which weights made it, so staleness is measured without the framework's books."""
    return vocab.LOG_PROB + LOG_PROB_PER_VERSION * version


def version_of(log_prob: float) -> float:
    return (log_prob - vocab.LOG_PROB) / LOG_PROB_PER_VERSION


def start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@dataclass
class Reply:
    tokens: list[int]
    log_prob: float  # of each
    aborted: bool


class Fleet:
    """What the replicas share: one event loop, and what the model will say."""

    def __init__(self, world: World, run: Run) -> None:
        self.world = world
        self.run = run
        self.replicas: list[Replica] = []
        self.turns_begun: Counter[tuple[int, int]] = Counter()
        self.first_versions: dict[int, int] = {}  # by prompt
        self.loop = start_loop()
        self.loop.call_soon_threadsafe(probe_loop, self.loop, "server", self.snapshot, PROBE_PERIOD_S)

    def add(self) -> "Replica":
        self.replicas.append(Replica(self))
        return self.replicas[-1]

    def snapshot(self) -> dict[str, Any]:
        states = [replica.engine.snapshot() for replica in self.replicas]
        return {key: sum(state[key] for state in states) for key in next(iter(states), ())}

    def rest_of_turn(self, context: list[int], version: int) -> list[int]:
        """A reply's first token names its member, so a request that resumes it gets the rest of the same reply."""
        world, run = self.world, self.run
        index, turn = vocab.prompt_index(context), context.count(vocab.TOOL_RESPONSE)
        self.first_versions.setdefault(index, version)
        said = context[len(context) - 1 - context[::-1].index(TURN_START) + TURN_HEADER_TOKENS :]
        if said:
            member = string.ascii_letters.index(chr(said[0]))
        else:
            member = self.turns_begun[index, turn] % len(string.ascii_letters)
            self.turns_begun[index, turn] += 1
        length = world.draw_length(run, index, turn, member, world.server.max_model_len)
        return vocab.reply(length, member, world.tools is None or turn >= world.tools.calls)[len(said) :]


class Replica:
    """Its methods run on the fleet's loop."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.engine = Engine(fleet.world.server)
        self.version = 0
        self.is_open = asyncio.Event()
        self.is_open.set()

    async def generate(self, context: list[int], max_tokens: int) -> Reply:
        arrived = time.monotonic()
        await self.is_open.wait()
        version = self.version
        tokens = self.fleet.rest_of_turn(context, version)[:max_tokens]
        count = await self.engine.generate(len(context), len(tokens))
        record("completion", arrived=arrived, tokens=count, aborted=count < len(tokens))
        return Reply(tokens[:count], log_prob_of(version), aborted=count < len(tokens))

    async def pause(self) -> None:
        self.is_open.clear()
        self.engine.abort()

    async def freeze(self) -> None:
        """A pause through which the running requests stay, with their KV cache."""
        self.is_open.clear()
        self.engine.pause(clear_cache=False)

    async def forget(self) -> None:
        """The running requests are prefilled again."""
        self.engine.cache_is_lost = True

    async def resume(self) -> None:
        self.engine.resume()
        self.is_open.set()
