"""Virtual time for a whole process: its threads run one at a time, and when all of them wait the clock jumps ahead.

Computing then takes no time, so a busy host cannot disturb a run. A thread may wait in time.sleep, in anything built on
threading's locks, or in an asyncio loop, but not on a socket or on another process. Needs Python 3.11 or 3.12.
"""

import _thread
import asyncio
import concurrent.futures.thread
import faulthandler
import heapq
import itertools
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from .rebinding import rebind

NS_PER_S = 1_000_000_000
SHORTEST_WAIT_NS = 1000  # or a loop that waits for what rounding has left of its timeout would never end


class Waiter:
    """One wait of one thread."""

    def __init__(self) -> None:
        self.gate = _thread.allocate_lock()
        self.gate.acquire()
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
        self.hand_over()
        waiter.gate.acquire()

    def hand_over(self) -> None:
        while not self.ready:
            if not self.timers:
                print("deadlock: every thread waits for another", flush=True)
                faulthandler.dump_traceback()
                os._exit(1)
            due_ns, _, waiter = heapq.heappop(self.timers)
            if not waiter.is_woken:
                self.now_ns = max(self.now_ns, due_ns)
                self.wake(waiter)
        self.ready.popleft().gate.release()


CLOCK = Clock()
_this_thread = threading.local()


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
    def new_event_loop(self) -> Loop:
        return Loop()


def _start_thread(function: Callable[..., None], arguments: tuple[Any, ...]) -> int:
    waiter = Waiter()
    CLOCK.wake(waiter)

    def run() -> None:
        waiter.gate.acquire()
        alive = _this_thread.alive = Lock()  # Thread holds it while it runs, and join() waits for it
        try:
            function(*arguments)
        finally:
            alive.release()
            CLOCK.hand_over()

    return _thread.start_new_thread(run, ())


def install() -> None:
    """Call it after the imports, while the process has one thread."""
    epoch_s = time.time()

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
            (queue.SimpleQueue, vars(queue)["_PySimpleQueue"]),
        ]
    )
    vars(threading).update(_CRLock=None, _start_new_thread=_start_thread, _set_sentinel=lambda: _this_thread.alive)
    vars(concurrent.futures.thread)["_global_shutdown_lock"] = Lock()  # held while a pool's thread starts
    asyncio.set_event_loop_policy(Loops())
