"""Measures grposim's speed against its targets, and exits with 1 on a miss."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from commands import build, least_cost_of, logs_with_a_clock

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PIPELINE = HERE / "pipeline.yaml"
SERVING = HERE / "serving.yaml"
LARGE = HERE / "large.yaml"
PLAN = HERE / "plan.yaml"
EXAMPLE_RUN = ROOT / "replay/examples/heavy_tail"
ROUNDS = 7

# Only what Vidur's simulator imports: the rest of its requirements are for its dashboards.
VIDUR_NEEDS = "numpy pandas scikit-learn wandb ddsketch plotly_express fasteners huggingface_hub"
# The batch grows with the lengths, and below with the slots, so that a step trains on the same share of what runs.
LONGER = "workload.completion_tokens.mean=10000 max_completion_length=40960 token_budget=163840 request_timeout=60000"
FLEET = "generation.replicas=64 training.forward.base_s=1e-3 training.forward.per_token_s=1e-6"
FULL_FLEET = f"{FLEET} max_inflight_tasks=16384 gradient_accumulation_steps=128 queue_maxsize=32768 max_steps=125"
FOUR_TIMES = "num_processes=2048 generation.replicas=1024 max_inflight_tasks=131072 queue_maxsize=131072"
# The second drops most of its samples, and the third cuts many rollouts short.
FLEETS = {
    "1,024 GPUs": "",
    "a tight staleness limit": "max_staleness=2",
    "a short context": "generation.max_model_len=12288",
    "4,096 GPUs": FOUR_TIMES,
}
UNIT_ROLLOUTS = 10_000_000

Figures = dict[str, Any]


def output_of(*command: object, stdin: str | None = None) -> str:
    return subprocess.run(
        [str(word) for word in command], input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def timed(*command: object) -> tuple[float, str]:
    start_s = time.perf_counter()
    output = output_of(*command)
    return time.perf_counter() - start_s, output


def rollout_s(figures: Figures) -> float:
    return figures["processor_s"] / figures["rollouts"]


def in_turns(rounds: int, *measures: Callable[[], Figures]) -> list[tuple[Figures, ...]]:
    """Each measure's results. They take turns, so that a slow spell of the machine falls on all of them."""
    return list(zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True))


def cost_ratio(runs: Sequence[Figures], others: Sequence[Figures]) -> float:
    return min(map(rollout_s, runs)) / min(map(rollout_s, others))


def write_long_run(folder: Path, steps: int) -> None:
    """The example run with its rows repeated. The first, which holds the start-up, appears once."""
    state = json.loads((EXAMPLE_RUN / "trainer_state.json").read_text())
    first, *rows, last = state["log_history"]
    history = [first, *(rows[i % len(rows)] for i in range(steps - 1))]
    history = [{**row, "step": step, "epoch": step / steps} for step, row in enumerate(history, 1)]
    history.append({**last, "step": steps, "train_runtime": last["train_runtime"] * steps / state["global_step"]})
    state.update(log_history=history, global_step=steps, max_steps=steps)
    (folder / "trainer_state.json").write_text(json.dumps(state))
    config = json.loads((EXAMPLE_RUN / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "max_steps": steps}))


def write_rollouts(file: Path, groups: int) -> None:
    """Rollouts like those that the pipeline draws."""
    dice = random.Random(0)
    rows = ["group,prompt_tokens,completion_tokens"]
    for group in range(groups):
        median = 880 * dice.lognormvariate(0, 0.3)
        rows += [f"{group},128,{min(4096, round(median * dice.lognormvariate(0, 0.4)))}" for _ in range(8)]
    file.write_text("\n".join(rows) + "\n")


class Benchmark:
    def __init__(self, folder: Path, public_logs: Path | None) -> None:
        self.build = folder
        self.public_logs = public_logs
        self.python = folder / "benchmark-venv/bin/python"
        self.misses = 0

    def check(self, name: str, figure: str, target: str, met: bool) -> None:
        self.misses += not met
        print(f"  {name:<64}{figure:>14}   {target:<16}{'ok' if met else 'MISS'}", flush=True)

    def at_most(self, name: str, value: float, limit: float, unit: str) -> None:
        self.check(name, f"{value:.2f}{unit}", f"at most {limit}", value <= limit)

    def at_least(self, name: str, value: float, limit: float, unit: str) -> None:
        self.check(name, f"{value:,.2f}{unit}", f"at least {limit}", value >= limit)

    def agree(self, name: str, other: Figures, engine: Figures, *keys: str) -> None:
        for key in keys:
            self.at_most(f"{name} differs from the engine in {key}", abs(100 * other[key] / engine[key] - 100), 2, "%")

    def show_rate(self, name: str, runs: Sequence[Figures]) -> None:
        print(f"  {name:<64}{1 / statistics.median(map(rollout_s, runs)):>14,.0f}   rollouts a second", flush=True)

    def native(self, mode: str, changes: str = "", scenario: Path = PIPELINE) -> Figures:
        return json.loads(output_of(self.build / "benchmark_engine", mode, scenario, *changes.split()))

    @cached_property
    def unit_s(self) -> float:
        """What the floor needs for ten million rollouts, so that targets hold on a slower machine too."""
        seconds = UNIT_ROLLOUTS * min(rollout_s(self.native("floor")) for _ in range(ROUNDS))
        print(f"  {'one unit':<64}{seconds:>12.2f} s", flush=True)
        return seconds

    def command(self, name: str, most_units: float, most_mb: float, *words: str | Path) -> None:
        cost = least_cost_of(self.build / "grposim", *words)
        if not cost.succeeded:
            self.check(name, "refused", "an answer", False)
            return
        self.at_most(name, cost.processor_s / self.unit_s, most_units, " units")
        self.at_most("its memory", cost.memory_mb, most_mb, " MB")

    def install(self, *arguments: str) -> None:
        if not self.python.exists():
            venv.create(self.python.parents[1], with_pip=True)
        output_of(
            self.python, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check", *arguments
        )

    def rival(self, script: str, scenario: Path) -> Callable[[], Figures]:
        load = json.dumps(self.native("describe", scenario=scenario))
        return lambda: json.loads(output_of(self.python, HERE / script, stdin=load))

    def floor(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_rollouts(Path(folder, "rollouts.csv"), 10_000)
            floor, engine, recorded = in_turns(
                ROUNDS,
                lambda: self.native("floor"),
                lambda: self.native("engine"),
                lambda: self.native("engine", f"workload.rollouts={folder}/rollouts.csv"),
            )
        never_paused = self.native("engine", "weight_sync.seconds=0 weight_sync.kv_cache=keep")
        self.agree("floor", floor[0], never_paused, "generated_tokens_per_second")
        self.show_rate("floor", floor)
        self.show_rate("engine", engine)
        self.at_most("engine's time per rollout over the floor's", cost_ratio(engine, floor), 3, "x")
        self.at_most("the same with recorded rollouts", cost_ratio(recorded, floor), 3, "x")

    def simpy(self) -> None:
        self.install("simpy==4.1.2")
        simpy, engine = in_turns(5, self.rival("simpy_pipeline.py", PIPELINE), lambda: self.native("engine"))
        self.agree("SimPy", simpy[0], engine[0], "tokens_per_second", "seconds_per_step", "mean_staleness")
        self.show_rate("SimPy", simpy)
        self.at_least("engine's speed over SimPy's", cost_ratio(simpy, engine), 40, "x")

    def vidur(self) -> None:
        self.install("--no-warn-conflicts", *VIDUR_NEEDS.split())
        self.install("--no-deps", "--only-binary=:all:", "vidur==0.0.26")
        vidur, engine = in_turns(1, self.rival("vidur_serving.py", SERVING), lambda: self.native("engine", "", SERVING))
        self.agree("Vidur", vidur[0], engine[0], "simulated_s", "mean_rollout_s")
        self.show_rate("Vidur", vidur)
        self.show_rate("engine, on the same load", engine)
        self.at_least("engine's speed over Vidur's", cost_ratio(vidur, engine), 1, "x")

    def scaling(self) -> None:
        def pair(small: str, large: str) -> list[tuple[Figures, ...]]:
            return in_turns(ROUNDS, lambda: self.native("engine", small), lambda: self.native("engine", large))

        usual, longer = pair("", LONGER)
        self.at_most(
            "change per rollout, completions 10 times longer", abs(100 * cost_ratio(longer, usual) - 100), 20, "%"
        )
        few, many = pair(FLEET, FULL_FLEET)
        self.at_most("time per rollout, 16,384 over 512 in flight, 64 replicas", cost_ratio(many, few), 2, "x")
        short, long = pair("max_steps=1000", "max_steps=10000")
        ratio = cost_ratio(long, short) * long[0]["rollouts"] / short[0]["rollouts"]
        self.at_most("time for 10,000 steps over 1,000", ratio, 11, "x")
        self.at_most("memory for 10,000 steps", max(run["memory_mb"] for run in long), 100, " MB")

    def sweep(self) -> None:
        axes = ["--vary", "max_inflight_tasks=192,256,320,384,448,512", "--vary", "max_staleness=4,6,8,10"]
        command = [self.build / "grposim", "sweep", PIPELINE, *axes, "--set", "max_steps=50", "--json", "--jobs"]
        pairs = [(timed(*command, 1), timed(*command, 2)) for _ in range(5)]
        identical = len({output for pair in pairs for _, output in pair}) == 1
        self.check("results on one core and on two", "identical" if identical else "differ", "identical", identical)
        self.at_least("speed on two cores over one", statistics.median(one[0] / two[0] for one, two in pairs), 1.7, "x")

    def tune(self) -> None:
        self.command("tune the example run, calibration included", 3, 500, "tune", EXAMPLE_RUN)
        self.command("plan a run on 32 GPUs", 50, 500, "tune", PLAN, "--gpus", "32", "--max-staleness-steps", "2")

    def logs(self) -> None:
        if self.public_logs is None:
            print("  skipped: no folder of logs was named with --logs")
            return
        units = []
        unit_s = self.unit_s
        for log in logs_with_a_clock(self.public_logs):
            cost = least_cost_of(self.build / "grposim", "tune", log)
            # A refusal takes no time, so it would say nothing about speed.
            if cost.succeeded:
                units.append(cost.processor_s / unit_s)
            shown = f"{units[-1]:.1f} units" if cost.succeeded else "refused"
            print(f"  {log.relative_to(self.public_logs)!s:<64}{shown:>14}", flush=True)
        if not units:
            self.check("the logs", "refused", "an answer", False)
            return
        self.at_most("the median tune", statistics.median(units), 3, " units")
        self.at_most("the slowest tune", max(units), 10, " units")

    def large(self) -> None:
        self.command("run on 1,024 GPUs", 8, 1000, "run", LARGE)
        self.command("run on 4,096 GPUs", 25, 1000, "run", LARGE, "--set", FOUR_TIMES)
        self.command("tune on 1,024 GPUs", 50, 1000, "tune", LARGE)

    def fleets(self) -> None:
        for name, changes in FLEETS.items():
            fleets = self.native("fleets", f"max_steps=32 {changes}", LARGE)
            for key, whole in fleets["whole"].items():
                self.at_most(f"{name}: {key}", abs(100 * fleets["part"][key] / whole - 100), 3, "%")

    def calibrate(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_long_run(Path(folder), 1000)
            seconds, _ = timed(self.build / "grposim", "calibrate", folder, "--json")
        self.at_most("calibrate a log of 1,000 steps", seconds, 10, " s")

    def read_log(self) -> None:
        met = subprocess.run([self.build / "benchmark_read_log"], check=False).returncode == 0
        self.check("read a 500 MB console log", "", "as above", met)


def main() -> int:
    parts = ["floor", "simpy", "vidur", "scaling", "sweep", "tune", "logs", "large", "fleets", "calibrate", "read_log"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, metavar="PART", help=", ".join(parts))
    parser.add_argument("--build", type=Path, help="use the programs in this folder as they are, and build nothing")
    parser.add_argument("--logs", type=Path, help="a folder of real logs that its manifest.json lists")
    arguments = parser.parse_args()
    benchmark = Benchmark((arguments.build or ROOT / "build").resolve(), arguments.logs)
    if not arguments.build:
        build(ROOT, benchmark.build, "grposim", "benchmark_engine", "benchmark_read_log")
    for part in arguments.only:
        print(part, flush=True)
        try:
            getattr(benchmark, part)()
        except (subprocess.CalledProcessError, OSError) as error:
            benchmark.check(f"not measured: {error}", "", "", False)
    print(f"{benchmark.misses} missed" if benchmark.misses else "every target is met")
    return 1 if benchmark.misses else 0


if __name__ == "__main__":
    sys.exit(main())
