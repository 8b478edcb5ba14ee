"""Stands in for a Ray cluster: an actor is a thread of this process, and its arguments are not copied."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Generator
from functools import partial
from types import SimpleNamespace
from typing import Any

import ray

from ..inprocess.servers import start_loop

NODE = {"NodeID": "f0" * 28, "Alive": True, "Resources": {"CPU": 1}}


class ObjectRef:
    def __init__(self, outcome: concurrent.futures.Future[Any]) -> None:
        self.outcome = outcome

    def future(self) -> concurrent.futures.Future[Any]:
        return self.outcome

    def __await__(self) -> Generator[Any, None, Any]:
        return asyncio.wrap_future(self.outcome).__await__()


class Handle:
    """As in Ray, every method of an actor that has a coroutine runs on its event loop."""

    def __init__(self, actor: Any, loop: asyncio.AbstractEventLoop | None) -> None:
        self._actor = actor
        self._loop = loop
        self._thread = concurrent.futures.ThreadPoolExecutor(1)

    def __getattr__(self, name: str) -> SimpleNamespace:
        return SimpleNamespace(remote=partial(self._submit, getattr(self._actor, name)))

    def _submit(self, method: Any, /, *args: Any, **kwargs: Any) -> ObjectRef:
        async def call() -> Any:
            result = method(*args, **kwargs)
            return await result if inspect.iscoroutine(result) else result

        if self._loop:
            return ObjectRef(asyncio.run_coroutine_threadsafe(call(), self._loop))
        return ObjectRef(self._thread.submit(method, *args, **kwargs))


class ActorClass:
    def __init__(self, cls: type) -> None:
        self.__ray_actor_class__ = cls

    def options(self, **_: Any) -> "ActorClass":
        return self

    def remote(self, *args: Any, **kwargs: Any) -> Handle:
        cls: Any = self.__ray_actor_class__
        handle = Handle(
            cls.__new__(cls), start_loop() if inspect.getmembers(cls, inspect.iscoroutinefunction) else None
        )
        get(handle._submit(cls.__init__, handle._actor, *args, **kwargs))
        return handle


def remote(*decorated: Any, **_options: Any) -> Any:
    return ActorClass(*decorated) if decorated else ActorClass


def get(refs: Any) -> Any:
    """The stand-in worker groups return plain values."""
    if isinstance(refs, list):
        return [get(ref) for ref in refs]
    return refs.outcome.result() if isinstance(refs, ObjectRef) else refs


def wait(refs: list[ObjectRef], **_: Any) -> tuple[list[ObjectRef], list[ObjectRef]]:
    done, _pending = concurrent.futures.wait([ref.outcome for ref in refs], return_when="FIRST_COMPLETED")
    return [ref for ref in refs if ref.outcome in done], [ref for ref in refs if ref.outcome not in done]


def refuse_to_start(*_: Any, **__: Any) -> None:
    raise RuntimeError("the rig never starts Ray, and has no stand-in for the call that needs it")


def install() -> None:
    """Call it before verl is imported, as its classes become actors then."""
    vars(ray).update(remote=remote, get=get, wait=wait, nodes=lambda: [NODE], is_initialized=lambda: True)
    vars(ray).update(init=refuse_to_start, cancel=lambda _: None)
