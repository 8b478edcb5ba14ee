"""The layout's rules: folders depend one way, files say what they are for, and saved scenarios keep their meaning."""

import graphlib
import json
import re

import pytest
import yaml
from command_line import ROOT
from program import document_of

LAYERS = ["engine", "scenarios", "replay", "tools/cli"]
SOURCES = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.[ch]pp")]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_no_two_folders_include_each_other(layer):
    uses = {}
    for file in (ROOT / layer / "src").glob("*/*.[ch]pp"):
        folders = set(re.findall(r'#include "(\w+)/', file.read_text())) - {"grposim", file.parent.name}
        uses.setdefault(file.parent.name, set()).update(folders)
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) > 1


def test_views_simulate_and_search_nothing():
    work = re.compile(r"\b(simulate|predict|predict_each|make_plan|resolve|tune|sweep|calibrate|throughput_gain)\(")
    assert [file.name for file in (ROOT / "tools/cli/src/views").iterdir() if work.search(file.read_text())] == []


def test_every_source_file_starts_with_its_purpose():
    assert [file.name for file in SOURCES if not file.read_text().startswith("// ")] == []


def test_cost_keys_are_spelt_in_few_files():
    keys = re.findall(r'\w+\("(\w+\.[\w.]+)"', (ROOT / "scenarios/src/costs/cost_table.cpp").read_text())
    assert len(keys) > 30
    key = re.compile(rf"\b({'|'.join(map(re.escape, keys))})\b")
    texts = {file.name: " ".join(re.findall(r'"[^"\n]*"', file.read_text())) for file in SOURCES}
    spelt = [name for name, text in texts.items() if key.search(text)]
    assert "cost_table.cpp" in spelt
    assert len(spelt) <= 4, spelt


def dotted(options, prefix=""):
    for key, value in options.items():
        yield from dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@pytest.mark.parametrize("saved", sorted((ROOT / "tests/data/scenarios").iterdir()), ids=lambda file: file.stem)
def test_a_scenario_that_a_release_saved_means_the_same_run(saved):
    document = document_of("run", saved, "--repeats", "8")
    stated = yaml.safe_load(saved.read_text())
    assert document["framework"] == stated["framework"]
    assert dict(dotted(stated["config"])).items() <= document["config"].items()
    # A corrected rule may move a run a little. An estimate from data sheets may improve by more.
    drift = 2 if "hardware" in stated and "calibrated" not in saved.stem else 1.15
    then_s = json.loads((ROOT / "tests/data/saved_step_times.json").read_text())[saved.name]
    assert then_s / drift < document["summary"]["seconds_per_step"]["value"] < then_s * drift
