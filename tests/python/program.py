"""For tests that use the program as a person would, and read what it shows."""

import json
import shutil
import subprocess

from command_line import PROGRAM, ROOT

SCENARIO = "scenarios/examples/heavy_tail.yaml"
RUN = "replay/examples/heavy_tail"
# The views are under test, not the statistics.
QUICK = ("--repeats", "3")


def output_of(*words, cwd=ROOT):
    done = subprocess.run([PROGRAM, *map(str, words)], cwd=cwd, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def document_of(*words, cwd=ROOT):
    return json.loads(output_of(*words, "--json", cwd=cwd))


def scenario_named(folder, name):
    """Copies the example, and returns the name to use with `folder` as the working directory."""
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / SCENARIO, folder / name)
    return name


def number_in(text):
    """The first figure of a cell or phrase, with a percentage as a share."""
    word = text.split()[0].replace(",", "")
    return float(word[:-1]) / 100 if word.endswith("%") else float(word)
