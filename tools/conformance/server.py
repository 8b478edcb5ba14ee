"""A stand-in for `vllm serve`: the HTTP routes that TRL calls, in front of an engine that emits filler tokens."""

import asyncio
import socket
import time
from collections import Counter

from aiohttp import web

from . import vocab
from .batching import Engine
from .events import probe_loop, record
from .world import Run, World

ACKNOWLEDGED = ("init_weight_transfer_engine", "start_weight_update", "update_weights", "finish_weight_update")


class Routes:
    def __init__(self, world: World, run: Run) -> None:
        self.world = world
        self.run = run
        self.engine = Engine(world.server)
        self.requests_seen: Counter[tuple[int, int]] = Counter()

    async def completions(self, request: web.Request) -> web.Response:
        arrived = time.monotonic()
        body = await request.json()
        if body.get("ignore_eos"):  # a load test, such as grposim probe
            await self.engine.generate(len(body["prompt"]), body["max_tokens"])
            return web.json_response({"choices": [{"text": ""}], "usage": {"completion_tokens": body["max_tokens"]}})
        prompt, world, run = body["prompt"], self.world, self.run
        index, turn = vocab.prompt_index(prompt), prompt.count(vocab.TOOL_RESPONSE)
        member = self.requests_seen[index, turn]
        self.requests_seen[index, turn] += 1
        length = world.draw_length(run, index, turn, member, body["max_tokens"])
        final = world.tools is None or turn >= world.tools.calls
        await self.engine.generate(len(prompt), length)
        record("completion", arrived=arrived, tokens=length, final=final)
        logprobs = {"token_logprobs": [vocab.LOG_PROB] * length}
        return web.json_response({"choices": [{"token_ids": vocab.reply(length, member, final), "logprobs": logprobs}]})

    async def pause(self, request: web.Request) -> web.Response:
        if request.query.get("mode") != "keep":
            raise web.HTTPNotImplemented(text="the stand-in only pauses with mode=keep")
        self.engine.pause(clear_cache=request.query.get("clear_cache", "true") == "true")
        return web.json_response({})

    async def resume(self, _: web.Request) -> web.Response:
        self.engine.resume()
        return web.json_response({})

    async def describe(self, request: web.Request) -> web.Response:
        """One answer serves every route that only reports a constant or acknowledges a step of the sync."""
        await request.read()
        return web.json_response(
            {
                "world_size": 1,
                "data": [{"max_model_len": self.world.server.max_model_len}],
                "vllm_config": {"model_config": {"dtype": "torch.float32"}},
            }
        )

    async def metrics(self, _: web.Request) -> web.Response:
        """The Prometheus series from which TRL 1.17 and later size their concurrency."""
        state, capacity = self.engine.snapshot(), self.world.server.kv_capacity_tokens
        series = {
            "kv_cache_usage_perc": state["context_tokens"] / capacity if capacity else 0.0,
            "num_requests_running": state["running"],
            "num_requests_waiting": state["waiting"],
            "num_preemptions_total": state["preemptions"],
        }
        lines = [f'vllm:{name}{{engine="0"}} {value}' for name, value in series.items()]
        if capacity:
            lines.append(f'vllm:cache_config_info{{kv_cache_size_tokens="{capacity}"}} 1')
        return web.Response(text="\n".join(lines) + "\n")

    async def start_probe(self, _: web.Application) -> None:
        probe_loop(asyncio.get_running_loop(), "server", self.engine.snapshot)


def serve(world: World, run: Run, listener: socket.socket) -> None:
    routes = Routes(world, run)
    app = web.Application()
    app.on_startup.append(routes.start_probe)
    app.router.add_post("/v1/completions", routes.completions)
    app.router.add_post("/pause", routes.pause)
    app.router.add_post("/resume", routes.resume)
    app.router.add_get("/metrics", routes.metrics)
    for path in ("health", "get_world_size", "v1/models", "server_info"):
        app.router.add_get(f"/{path}", routes.describe)
    for path in ACKNOWLEDGED:
        app.router.add_post(f"/{path}", routes.describe)
    web.run_app(app, sock=listener, backlog=1024, access_log=None, print=None, handle_signals=False)
