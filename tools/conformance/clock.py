"""Virtual time for a whole process: its threads become greenlets, and when all of them wait the clock jumps ahead.

Computing then takes no time, so a busy host cannot disturb a run. A thread may wait in time.sleep, in anything built on
threading's locks, or in an asyncio loop, but not on a socket or on another process. Needs Python 3.11 or 3.12.
"""

import _threading_local
import asyncio
import concurrent.futures.thread
import heapq
import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from greenlet import getcurrent, greenlet

from .rebinding import rebind

NS_PER_S = 1_000_000_000
SHORTEST_WAIT_NS = 1000  # or a loop that waits for what rounding has left of its timeout would never end


class Waiter:
    """One wait of one thread."""

    def __init__(self, thread: greenlet | None = None) -> None:
        self.thread = getcurrent() if thread is None else thread
        self.is_woken = False


class Clock:
    def __init__(self) -> None:
        self.now_ns = 0
        self.ready: deque[Waiter] = deque()
        self.timers: list[tuple[int, int, Waiter]] = []
        self.order = itertools.count()

    def read_ns(self) -> int:
        self.now_ns += 1  # as on a real clock, a later reading is larger: frameworks sort by such stamps
        return self.now_ns

    def wake(self, waiter: Waiter) -> None:
        if not waiter.is_woken:
            waiter.is_woken = True
            self.ready.append(waiter)

    def wait(self, waiter: Waiter, timeout_s: float | None) -> None:
        if timeout_s is not None:
            due_ns = self.now_ns + max(SHORTEST_WAIT_NS, round(timeout_s * NS_PER_S))
            heapq.heappush(self.timers, (due_ns, next(self.order), waiter))
        running_loop = asyncio._get_running_loop()  # asyncio keeps it for the one real thread
        asyncio._set_running_loop(None)
        self.next_thread().switch()
        asyncio._set_running_loop(running_loop)

    def next_thread(self) -> greenlet:
        while not self.ready:
            if not self.timers:
                raise RuntimeError("deadlock: every thread waits for another")
            due_ns, _, waiter = heapq.heappop(self.timers)
            if not waiter.is_woken:
                self.now_ns = max(self.now_ns, due_ns)
                self.wake(waiter)
        return self.ready.popleft().thread


CLOCK = Clock()


class Lock:
    """Granted in the order of asking."""

    def __init__(self) -> None:
        self.is_held = False
        self.waiters: deque[Waiter] = deque()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if not self.is_held:
            self.is_held = True
            return True
        if not blocking:
            return False
        waiter = Waiter()
        self.waiters.append(waiter)
        CLOCK.wait(waiter, None if timeout < 0 else timeout)
        timed_out = waiter in self.waiters
        if timed_out:
            self.waiters.remove(waiter)
        return not timed_out

    def release(self, *_: object) -> None:
        if self.waiters:
            CLOCK.wake(self.waiters.popleft())
        else:
            self.is_held = False

    def locked(self) -> bool:
        return self.is_held

    __enter__ = acquire
    __exit__ = release


class Loop(asyncio.BaseEventLoop):
    """Its own selector, with nothing to select but a call from another thread."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self.waiter = Waiter()
        self.waiter.is_woken = True

    def select(self, timeout_s: float | None) -> list[Any]:
        if timeout_s != 0:
            self.waiter = Waiter()
            CLOCK.wait(self.waiter, timeout_s)
        return []

    def _write_to_self(self) -> None:
        CLOCK.wake(self.waiter)

    def _process_events(self, _: list[Any]) -> None:
        pass


class Loops(asyncio.DefaultEventLoopPolicy):
    class _Local(_threading_local.local):  # looks its values up by threading's idea of the current thread
        _loop = None
        _set_called = False

    def new_event_loop(self) -> Loop:
        return Loop()


class Thread(greenlet):
    def __init__(self, function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        self.body = partial(function, *arguments)
        self.alive = Lock()  # threading holds it from the start, and join() waits for it
        CLOCK.wake(Waiter(self))

    def run(self) -> None:
        self.body()
        self.alive.release()
        CLOCK.wait(Waiter(), None)  # a greenlet that returned would resume its parent out of turn


def install() -> None:
    """Call it after the imports, while the process has one thread."""
    epoch_s = time.time()
    main_ident = threading.get_ident()

    def ident() -> int:
        return id(getcurrent()) if isinstance(getcurrent(), Thread) else main_ident

    def seconds() -> float:
        return CLOCK.read_ns() / NS_PER_S

    rebind(
        [
            (time.monotonic, seconds),
            (time.perf_counter, seconds),
            (time.monotonic_ns, CLOCK.read_ns),
            (time.perf_counter_ns, CLOCK.read_ns),
            (time.time, lambda: epoch_s + seconds()),
            (time.sleep, lambda timeout_s: CLOCK.wait(Waiter(), timeout_s)),
            (threading.Lock, Lock),
            (threading.get_ident, ident),
            (queue.SimpleQueue, vars(queue)["_PySimpleQueue"]),
        ]
    )
    vars(threading).update(_CRLock=None, _start_new_thread=Thread, _set_sentinel=lambda: getcurrent().alive)
    vars(concurrent.futures.thread)["_global_shutdown_lock"] = Lock()  # held while a pool's thread starts
    asyncio.set_event_loop_policy(Loops())
