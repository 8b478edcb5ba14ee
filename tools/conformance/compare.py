"""Given each world's true costs, does grposim behave as the real trainer did? Needs only the standard library."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from .scenario import Json, true_scenario

DEFAULT_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "grposim"
QUEUE_FLOOR_SAMPLES = 10  # keeps a difference of a sample or two in a near-empty queue from counting as large
LIMITS = {
    "step median": 0.04,
    "step p90": 0.10,
    "step max": 0.2,
    "drops p90": 0.04,
    "staleness p90": 0.3,
    "queue p90": 0.2,
}


@dataclass(frozen=True)
class Errors:
    """Absolute for the share dropped and for staleness, relative for the step time and the queue's depth."""

    step: float
    drops: float
    staleness: float
    queue: float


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


def errors(simulated: dict[str, float], steady: Json) -> Errors:
    depth = steady["mean_queue_depth"]
    return Errors(
        step=simulated["seconds_per_step"] / steady["seconds_per_step"] - 1,
        drops=simulated["stale_drop_fraction"] - steady["drop_fraction"],
        staleness=simulated["mean_staleness"] - steady["mean_staleness_at_forward"],
        queue=(simulated["mean_queue_depth"] - depth) / (depth + QUEUE_FLOOR_SAMPLES),
    )


def p90(values: list[float]) -> float:
    return sorted(values)[int(0.9 * len(values))]


def figures(rows: list[Errors]) -> dict[str, float]:
    step = [abs(row.step) for row in rows]
    return {
        "step median": median(step),
        "step p90": p90(step),
        "step max": max(step),
        "drops p90": p90([abs(row.drops) for row in rows]),
        "staleness p90": p90([abs(row.staleness) for row in rows]),
        "queue p90": p90([abs(row.queue) for row in rows]),
    }


def compare(program: Path, runs: list[Path]) -> bool:
    """Print each run's errors (simulated minus real), then the figures beside their limits. True if all hold."""
    rows = []
    print(f"{'run':46} {'real s/step':>11} {'step':>7} {'drops':>7} {'staleness':>9} {'queue':>7}")
    for run in runs:
        steady = read(run / "truth.json")["steady"]
        scenario = true_scenario(read(run.parent / "world.json"), read(run / "config.json"))
        row = errors(simulate(program, scenario), steady)
        rows.append(row)
        cells = f"{row.step:+7.3f} {row.drops:+7.3f} {row.staleness:+9.2f} {row.queue:+7.2f}"
        print(f"{run.parent.name + '/' + run.name:46} {steady['seconds_per_step']:11.3f} {cells}")
    measured = figures(rows)
    holds = all(measured[name] <= limit for name, limit in LIMITS.items())
    text = ", ".join(f"{name} {measured[name]:.3f} (<={limit})" for name, limit in LIMITS.items())
    print(f"{len(rows)} runs {'conform' if holds else 'DO NOT conform'}: {text}")
    return holds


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
