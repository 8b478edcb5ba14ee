"""Builds grposim, and measures what one command costs."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

TRIES = 3


@dataclass(frozen=True)
class Cost:
    processor_s: float
    memory_mb: float
    succeeded: bool


def build(source: Path, folder: Path, *targets: str) -> None:
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DGRPOSIM_TESTS=ON", "-DGRPOSIM_QUICK_BUILD=OFF"]
    subprocess.run(["cmake", "-S", source, "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder, "-j2", "--target", *targets], check=True)


def cost_of(*command: str | Path) -> Cost:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, status == 0)


def least_cost_of(*command: str | Path) -> Cost:
    """Other work on the host can only add time."""
    return min((cost_of(*command) for _ in range(TRIES)), key=lambda cost: cost.processor_s)


def logs_with_a_clock(folder: Path) -> list[Path]:
    entries = json.loads((folder / "manifest.json").read_text())
    return [folder / entry["path"] for entry in entries if (entry["inspect"] or {}).get("seconds_per_step")]
