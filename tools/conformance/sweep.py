"""Record runs of a framework's installed release, several at a time. Runs inside that release's virtual environment."""

import argparse
import gc
import multiprocessing
import os
import shutil
import signal
import time
from collections import deque
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing.process import BaseProcess
from pathlib import Path

from .driver import Driver
from .drivers import DRIVERS, driver_of
from .environment import OFFLINE
from .events import FILE_NAME
from .publish import is_recorded, publish
from .world import Run, World

ATTEMPTS = 3
RUN_TIMEOUT_S = 1200.0


def preload(driver: Driver) -> None:
    """Import everything once, so that a run starts with a fork and not with seconds of CPU time."""
    os.environ.update(OFFLINE)
    driver.entry().preload()
    gc.freeze()  # a full collection over torch's modules would stall a run


def run_in(directory: Path, world: World, run: Run, real_time: bool) -> None:
    os.setpgid(0, 0)  # so that the run can be ended together with its server and its worker
    os.chdir(directory)
    with Path("console.log").open("wb") as console:
        os.dup2(console.fileno(), 1)
        os.dup2(console.fileno(), 2)
    if not real_time:
        from . import clock  # needs greenlet, which only some environments have

        clock.install()
    driver_of(world.scheduler).entry().execute(world, run)


@dataclass
class Job:
    world: World
    run: Run
    raw: Path
    attempt: int
    process: BaseProcess
    started: float

    def is_generating(self) -> bool:
        events = self.raw / FILE_NAME
        return events.exists() and b'"completion"' in events.read_bytes()

    def is_over(self) -> bool:
        return not self.process.is_alive() or time.monotonic() - self.started > RUN_TIMEOUT_S

    def stop(self) -> None:
        if self.process.pid is not None and self.process.is_alive():
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()


def start(work: Path, world: World, run: Run, attempt: int, real_time: bool) -> Job:
    raw = work / world.name / run.name
    shutil.rmtree(raw, ignore_errors=True)
    raw.mkdir(parents=True)
    process = multiprocessing.get_context("fork").Process(target=run_in, args=(raw, world, run, real_time))
    process.start()
    return Job(world, run, raw, attempt, process, time.monotonic())


def finish(job: Job, out: Path) -> str:
    job.stop()
    if job.process.exitcode:
        return f"failed, see {job.raw / 'console.log'}"
    publish(job.raw, out, job.world, job.run)
    return "done" if is_recorded(out, job.world, job.run) else "disturbed"


def sweep(runs: list[tuple[World, Run]], work: Path, out: Path, jobs: int, real_time: bool) -> None:
    todo = deque((world, run, 1) for world, run in runs)
    active: list[Job] = []
    try:
        while todo or active:
            for job in [job for job in active if job.is_over()]:
                active.remove(job)
                outcome = finish(job, out)
                print(time.strftime("%X"), f"{job.world.name}/{job.run.name}", outcome, flush=True)
                if outcome == "disturbed" and job.attempt < ATTEMPTS:
                    todo.append((job.world, job.run, job.attempt + 1))
            # A worker process takes a core for seconds to import PyTorch, so only one run starts up at a time.
            if todo and len(active) < jobs and (not active or active[-1].is_generating()):
                active.append(start(work, *todo.popleft(), real_time))
            time.sleep(0.5)
    finally:
        for job in active:
            job.stop()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", choices=DRIVERS)
    parser.add_argument("work", type=Path, help="directory for the runs' working files")
    parser.add_argument("out", type=Path, help="directory for the recordings")
    parser.add_argument("jobs", type=int, help="runs at a time")
    parser.add_argument("patterns", nargs="+", help="globs over WORLD/RUN")
    parser.add_argument("--real-time", action="store_true")
    options = parser.parse_args()

    driver = DRIVERS[options.driver]
    selected = driver.select(version(driver.package), options.patterns)
    runs = [pair for pair in selected if not is_recorded(options.out, *pair)]
    preload(driver)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that no run outlives the sweep
    sweep(
        runs, options.work.resolve(), options.out.resolve(), options.jobs, options.real_time or driver.needs_real_time
    )
    gc.unfreeze()  # or extension modules report their objects as leaked at exit
    return 0 if all(is_recorded(options.out, *pair) for pair in runs) else 1


if __name__ == "__main__":
    raise SystemExit(main())
