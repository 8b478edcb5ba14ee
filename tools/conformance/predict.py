"""Calibrated on each world's `base` log alone, how well does grposim predict that world's other runs?"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import Any

from .compare import DEFAULT_PROGRAM, p90, read, require_built
from .drivers import read_world, true_scenario
from .scenario import Json


def answer(program: Path, *words: object) -> Any:
    done = subprocess.run([program, *map(str, words), "--json"], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def settings(values: Json) -> list[str]:
    return [word for key, value in values.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def known_facts(scenario: Json) -> Json:
    """What a user reads off the server's command line: its limits, and none of its costs."""
    facts = {f"generation.{key}": value for key, value in scenario["generation"].items() if key != "iteration"}
    if "framework_version" in scenario:
        facts["framework_version"] = scenario["framework_version"]
    if "kv_cache" in scenario["weight_sync"]:
        facts["weight_sync.kv_cache"] = scenario["weight_sync"]["kv_cache"]
    return facts


def predict_world(program: Path, log: Path) -> list[tuple[float, float, bool]]:
    """For each other run: the error of the step time, its interval's half-width, and whether that holds the truth."""
    folder = log.parent.parent
    world = read_world(folder)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        calibrated = Path(scratch) / "calibrated.yaml"
        facts = known_facts(true_scenario(world, read(log.parent / "config.json")))
        answer(program, "calibrate", log, "-o", calibrated, *settings(facts))
        for run in sorted(truth.parent for truth in folder.glob("*/truth.json") if truth.parent != log.parent):
            options = true_scenario(world, read(run / "config.json"))["config"]
            step = answer(program, "run", calibrated, *settings(options))["summary"]["seconds_per_step"]
            real_s = read(run / "truth.json")["steady"]["seconds_per_step"]
            error = step["value"] / real_s - 1
            half_width = (step["high"] - step["low"]) / 2 / step["value"]
            rows.append((abs(error), half_width, step["low"] <= real_s <= step["high"]))
            print(f"{folder.name + '/' + run.name:46} {error:+.3f} ± {half_width:.3f}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.conformance.predict", description=__doc__)
    parser.add_argument("recordings", type=Path, help="a directory of WORLD/RUN recordings")
    parser.add_argument(
        "--log", default="trainer_state.json", help="the file to calibrate on, such as grposim_run.jsonl"
    )
    parser.add_argument("--grposim", type=Path, default=DEFAULT_PROGRAM, help="default: build/grposim")
    options = parser.parse_args()
    require_built(parser, options.grposim)
    logs = sorted(options.recordings.glob(f"*/base/{options.log}"))
    rows = [row for log in logs for row in predict_world(options.grposim.resolve(), log)]
    if not rows:
        parser.error(f"no WORLD/base/{options.log} with other runs beside it in {options.recordings}")
    errors, half_widths, covered = zip(*rows, strict=True)
    print(
        f"{len(rows)} runs: step median {median(errors):.3f}, p90 {p90(list(errors)):.3f}, "
        f"half-width {median(half_widths):.3f}, covered {fmean(covered):.2f}"
    )


if __name__ == "__main__":
    main()
