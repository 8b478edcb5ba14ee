"""Given each world's true costs, does grposim behave as the real trainer did? Needs only the standard library."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

from .driver import Driver
from .drivers import driver_of, read_world, true_scenario
from .scenario import Json

DEFAULT_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "grposim"
QUEUE_FLOOR_SAMPLES = 10  # keeps a difference of a sample or two in a near-empty queue from counting as large


@dataclass(frozen=True)
class Errors:
    """Absolute for the share dropped and for staleness, relative for the step time and the queue's depth."""

    step: float
    drops: float
    staleness: float
    queue: float | None  # where the recording has a depth


def read(path: Path) -> Any:
    return json.loads(path.read_text())


def require_built(parser: argparse.ArgumentParser, program: Path) -> None:
    if not program.is_file():
        parser.error(f"{program} is missing: cmake -S . -B build && cmake --build build --target grposim")


def simulate(program: Path, scenario: Json) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "scenario.yaml"
        path.write_text(json.dumps(scenario, indent=1))  # JSON is YAML
        done = subprocess.run([program.resolve(), "run", path, "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{program} exited with {done.returncode}: {done.stderr.strip()}")
    return {key: figure["value"] for key, figure in json.loads(done.stdout)["summary"].items()}


def errors(simulated: dict[str, float], steady: Json, driver: Driver) -> Errors:
    depth = steady.get("mean_queue_depth")
    return Errors(
        step=simulated["seconds_per_step"] / steady["seconds_per_step"] - 1,
        drops=simulated["stale_drop_fraction"] - steady["drop_fraction"],
        staleness=simulated["mean_staleness"] - steady[driver.staleness],
        queue=None if depth is None else (simulated["mean_queue_depth"] - depth) / (depth + QUEUE_FLOOR_SAMPLES),
    )


def p90(values: list[float]) -> float:
    return sorted(values)[int(0.9 * len(values))]


def figures(rows: list[Errors]) -> dict[str, float]:
    step = [abs(row.step) for row in rows]
    queue = [abs(row.queue) for row in rows if row.queue is not None]
    return {
        "step median": median(step),
        "step p90": p90(step),
        "step max": max(step),
        "drops p90": p90([abs(row.drops) for row in rows]),
        "staleness p90": p90([abs(row.staleness) for row in rows]),
        **({"queue p90": p90(queue)} if queue else {}),
    }


def judge(scheduler: str, rows: list[Errors]) -> bool:
    """Print the figures beside their limits, and the root mean square of the log of the step time's error."""
    measured, limits = figures(rows), driver_of(scheduler).limits
    holds = all(measured[name] <= limit for name, limit in limits.items())
    text = ", ".join(f"{name} {measured[name]:.3f} (<={limit})" for name, limit in limits.items())
    sigma = math.sqrt(fmean(math.log1p(row.step) ** 2 for row in rows))
    print(f"{scheduler}, {len(rows)} runs {'conform' if holds else 'DO NOT conform'}: {text}; sigma {sigma:.3f}")
    return holds


def compare(program: Path, runs: list[Path]) -> bool:
    """Print each run's errors (simulated minus real), then each scheduler's figures. True if all hold."""
    rows = defaultdict(list)
    print(f"{'run':54} {'real s/step':>11} {'step':>7} {'drops':>7} {'staleness':>9} {'queue':>7}")
    for run in runs:
        world, steady = read_world(run.parent), read(run / "truth.json")["steady"]
        simulated = simulate(program, true_scenario(world, read(run / "config.json")))
        row = errors(simulated, steady, driver_of(world["scheduler"]))
        rows[world["scheduler"]].append(row)
        queue = "" if row.queue is None else f" {row.queue:+7.2f}"
        cells = f"{row.step:+7.3f} {row.drops:+7.3f} {row.staleness:+9.2f}{queue}"
        print(f"{run.parent.name + '/' + run.name:54} {steady['seconds_per_step']:11.3f} {cells}")
    verdicts = [judge(*pair) for pair in rows.items()]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.conformance.compare", description=__doc__)
    parser.add_argument("recordings", type=Path, help="a directory of WORLD/RUN recordings")
    parser.add_argument("patterns", nargs="*", default=["*/*"], metavar="WORLD/RUN", help="globs (default: all)")
    parser.add_argument("--grposim", type=Path, default=DEFAULT_PROGRAM, help="default: build/grposim")
    options = parser.parse_args()

    found = {path.parent for pattern in options.patterns for path in options.recordings.glob(f"{pattern}/truth.json")}
    if not found:
        parser.error(f"no recording in {options.recordings} matches {' '.join(options.patterns)}")
    require_built(parser, options.grposim)
    try:
        return 0 if compare(options.grposim, sorted(found)) else 1
    except (OSError, RuntimeError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    raise SystemExit(main())
