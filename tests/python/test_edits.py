"""Edits by hand to a calibrated scenario."""

import pytest
from command_line import ROOT, call, start

EXAMPLE = ROOT / "replay" / "examples" / "heavy_tail"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    scenario = tmp_path_factory.mktemp("saved") / "scenario.yaml"
    call("calibrate", EXAMPLE, "-o", scenario)
    return scenario


def edit(saved, folder, *replacements):
    text = saved.read_text()
    for old, new in replacements:
        assert text.count(old) == 1
        text = text.replace(old, new)
    (folder / "edited.yaml").write_text(text)
    return folder / "edited.yaml"


def run(*words):
    return call("run", *words, "--repeats", 2)


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("\nconfig:", "\nconfig:\n  gradient_checkpointing: false", "gradient_checkpointing=false"),
        ("max_staleness: 3", "max_staleness: 8", "max_staleness=8"),
        ("max_staleness: 3", "", "max_staleness=4"),
        ('framework_version: "1.5.1"', "framework_version: 1.9.0", "framework_version=1.9.0"),
        ("\nconfig:", "\nhardware: {tensor_parallel: 2}\nconfig:", "hardware.tensor_parallel=2"),
        ("\ngeneration:", "\ngeneration:\n  enforce_eager: true", "generation.enforce_eager=true"),
    ],
)
def test_an_edit_is_a_what_if(saved, tmp_path, old, new, change):
    by_edit, by_set = run(edit(saved, tmp_path, (old, new))), run(saved, "--set", change)
    assert (by_edit["summary"], by_edit["warnings"]) == (by_set["summary"], by_set["warnings"])


def test_an_edit_comes_before_a_move_to_another_framework(saved, tmp_path):
    edited = edit(saved, tmp_path, ("gradient_accumulation_steps: 4", "gradient_accumulation_steps: 8"))
    summary = run(edited, "--set", "framework=areal")["summary"]
    assert summary["samples_per_second"]["value"] * summary["seconds_per_step"]["value"] == pytest.approx(64, rel=0.05)


def test_a_deleted_option_is_no_longer_stated(saved, tmp_path):
    release = ('framework_version: "1.5.1"', "framework_version: 1.20.0")
    assert "has no max_inflight_tasks" in str(run(edit(saved, tmp_path, release))["warnings"])
    edited = edit(saved, tmp_path, release, ("max_inflight_tasks: 32", ""))
    assert "has no max_inflight_tasks" not in str(run(edited)["warnings"])


def test_the_path_of_a_file_that_has_moved_can_be_mended(tmp_path):
    named = tmp_path / "named.yaml"
    call("calibrate", EXAMPLE, "--given", "hardware.gpu=H100-SXM hardware.model=Qwen2.5-0.5B", "-o", named)
    mended = edit(named, tmp_path, ("hardware.gpu=H100-SXM", "hardware.gpu=gone/gpu.yaml"))
    assert run(mended)["summary"] == run(named)["summary"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("framework: trl-async", "framework: trl", "edited.yaml:2: the costs belong to trl-async"),
        ("  set_up: [", "  set_up: [] # ", "begins with framework="),
        ("config.max_staleness=3", "config.max_staleness", "as KEY=VALUE"),
        ("config.max_staleness=3", "config.max_staleness=few", "a whole number"),
    ],
)
def test_an_edit_that_cannot_be_followed_is_refused(saved, tmp_path, old, new, message):
    assert message in start("run", edit(saved, tmp_path, (old, new))).stderr
