"""grposim against the committed recordings of TRL's synchronous trainer. Nothing is installed."""

import subprocess
import sys

import pytest
from command_line import PROGRAM, ROOT

RECORDINGS = ROOT / "tests" / "data" / "trl_sync"


@pytest.fixture(scope="module")
def comparison():
    command = [sys.executable, "-m", "tools.conformance.compare", RECORDINGS, "--grposim", PROGRAM]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_step_time_and_staleness_conform(comparison):
    assert comparison.returncode == 0, comparison.stdout + comparison.stderr
    assert comparison.stdout.splitlines()[-1].startswith("trl, ")


def test_no_pass_is_missed_or_made_up_where_the_trainer_is_the_bottleneck(comparison):
    # One extra pass is a third of these steps, and a single wrong run would hide below the 90th percentile.
    rows = [line.split() for line in comparison.stdout.splitlines() if line.startswith("sync_trainer_bound/")]
    assert len(rows) == len(list(RECORDINGS.glob("sync_trainer_bound/*/truth.json"))) > 0
    assert {run: error for run, _, error, *_ in rows if abs(float(error)) > 0.12} == {}
