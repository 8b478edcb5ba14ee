"""Stands in for AReaL's scheduler, its HTTP and SGLang: a rollout worker is an object of this process."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import requests
import uvloop
from areal.api import Job, Worker
from areal.api.cli_args import SGLangConfig
from areal.engine.sglang_remote import SGLangBackend
from areal.infra.utils.http import arequest_with_retry
from areal.utils.dynamic_import import import_from_string
from areal.utils.network import find_free_ports, gethostip
from werkzeug.serving import make_server

from ..inprocess.hardware import Hardware
from ..inprocess.servers import Replica
from ..rebinding import rebind

HOST = "127.0.0.1"  # only a name: nothing listens
PORTS = itertools.count(1)
REPLICAS: dict[int, Replica] = {}  # by port
APPS: dict[int | None, tuple[Any, ThreadPoolExecutor]] = {}  # the controllers' callback servers, by port


class Scheduler:
    def __init__(self) -> None:
        self.workers: dict[str, list[Worker]] = {}
        self.engines: dict[str, tuple[Any, ThreadPoolExecutor]] = {}  # a real worker too has one thread for its engine

    def create_workers(self, job: Job) -> None:
        self.workers[job.role] = [Worker(f"{job.role}/{rank}", HOST) for rank in range(job.replicas)]

    def get_workers(self, role: str) -> list[Worker]:
        return self.workers[role]

    async def create_engine(self, worker_id: str, engine: str, config: Any, **_: Any) -> None:
        self.engines[worker_id] = import_from_string(engine)(config), ThreadPoolExecutor(1)

    async def async_call_engine(
        self, worker_id: str, method: str, engine_name: str, http_timeout: float = 0, **arguments: Any
    ) -> Any:
        engine, thread = self.engines[worker_id]
        return await asyncio.wrap_future(thread.submit(partial(getattr(engine, method), **arguments)))


def launch_server(_backend: Any, server_args: dict[str, Any]) -> None:
    REPLICAS[server_args["port"]] = Hardware.current.fleet.add()


async def generate(replica: Replica, payload: dict[str, Any]) -> dict[str, Any]:
    reply = await replica.generate(payload["input_ids"], payload["sampling_params"]["max_new_tokens"])
    scored = [(reply.log_prob, token) for token in reply.tokens]
    reason = "abort" if reply.aborted else "stop"
    return {"meta_info": {"finish_reason": {"type": reason}, "output_token_logprobs": scored}}


async def ask_server(addr: str, endpoint: str, payload: dict[str, Any], **_: Any) -> Any:
    replica = REPLICAS[int(addr.rpartition(":")[2])]
    routes: dict[str, Any] = {
        "/generate": partial(generate, replica, payload),
        "/pause_generation": replica.pause,
        "/continue_generation": replica.resume,
    }
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(routes[endpoint](), replica.fleet.loop))


def serve_callbacks(_host: str, port: int, app: Any, **_: Any) -> SimpleNamespace:
    APPS[port] = app, ThreadPoolExecutor(1)
    return SimpleNamespace(RequestHandlerClass=SimpleNamespace(), serve_forever=lambda: None)


def post_callback(url: str, json: dict[str, Any], **_: Any) -> requests.Response:
    address = urlsplit(url)
    app, thread = APPS[address.port]
    answer = thread.submit(app.test_client().post, address.path, json=json).result()
    response = requests.Response()
    vars(response).update(status_code=answer.status_code, _content=answer.data)
    return response


def install() -> None:
    """Call it after the trainer is imported."""
    SGLangBackend.launch_server = launch_server
    SGLangConfig.build_args = lambda **_: {}  # asks which SGLang is installed
    asyncio.set_event_loop_policy(None)  # importing AReaL chose uvloop's
    rebind(
        [
            (gethostip, lambda: HOST),
            (find_free_ports, lambda _count: [next(PORTS)]),
            (make_server, serve_callbacks),
            (arequest_with_retry, ask_server),
            (requests.post, post_callback),
            (requests.request, lambda *_, **__: SimpleNamespace(status_code=200)),  # the servers' health check
            (uvloop.new_event_loop, asyncio.new_event_loop),
            (uvloop.run, asyncio.run),
        ]
    )
