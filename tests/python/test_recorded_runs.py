"""Calibration, replay and tuning from logs, through the command line."""

import json
import shutil
import statistics

import pytest
from command_line import ROOT, call, start

EXAMPLE = ROOT / "replay" / "examples" / "heavy_tail"
RECORDINGS = ROOT / "tests" / "data" / "conformance"
LOGS = ROOT.parent / "shared" / "logs"
needs_public_logs = pytest.mark.skipif(not LOGS.is_dir(), reason="the public logs in ../shared/logs are not here")


def finding(document, kind):
    return next(one for one in document["findings"] if one["kind"] == kind)


def true_step_s(run):
    return json.loads((run / "truth.json").read_text())["steady"]["seconds_per_step"]


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    scenario = tmp_path_factory.mktemp("calibrated") / "scenario.yaml"
    return scenario, call("calibrate", EXAMPLE, "-o", scenario, "--set", "generation.max_num_seqs=256")


def test_tune_recommends_fewer_tasks_than_the_automatic_value():
    document = call("tune", EXAMPLE.with_name("automatic"))
    assert document["automatic"]["config"]["max_inflight_tasks"] == 64
    assert document["best"]["config"]["max_inflight_tasks"] < 64
    assert document["best"]["summary"]["stale_drop_fraction"]["value"] <= 0.05
    assert document["gain_over_automatic"]["value"] > 0.2


def test_each_cost_says_where_it_came_from(calibrated):
    sources = {cost["key"]: cost["source"] for cost in calibrated[1]["costs"]}
    assert sources["generation.max_num_seqs"] == "given"
    assert sources["weight_sync.seconds"] == "measured"
    assert sources["training.forward.per_token_s"] == "fitted"
    assert sources["training.other_s"] == "assumed"


def test_a_written_scenario_predicts_as_the_run_itself_does(calibrated):
    vary = ("--vary", "max_staleness=2,6", "--repeats", 5)
    direct = call("sweep", EXAMPLE, "--given", "generation.max_num_seqs=256", *vary)
    written = call("sweep", calibrated[0], *vary)
    assert [point["summary"] for point in direct["points"]] == [point["summary"] for point in written["points"]]


def test_far_from_the_log_the_interval_widens_and_names_its_cause(calibrated):
    def width(document):
        step = document["summary"]["seconds_per_step"]
        return (step["high"] - step["low"]) / step["value"]

    near, far = call("run", calibrated[0]), call("run", calibrated[0], "--set", "max_inflight_tasks=2")
    assert width(far) > 2 * width(near)
    assert far["doubt"]["key"] == "generation.iteration.base_s"


def test_tune_names_a_probe_where_the_doubt_changes_the_call(calibrated):
    document = call("tune", calibrated[0], "--vary", "max_inflight_tasks=12,64", "--max-drop-fraction", 1)
    assert document["points"][document["probe"]["point"]]["config"]["max_inflight_tasks"] in (12, 64)
    assert 20 <= document["probe"]["steps"] <= 60


@pytest.mark.parametrize("world", ["token_allowance", "pooled_tools", "kv_recompute", "two_processes"])
def test_replay_finds_the_step_time_that_was_measured_outside_the_trainer(world):
    run = RECORDINGS / world / "base"
    step = call("replay", run / "trainer_state.json")["summary"]["seconds_per_step"]
    assert step["value"] == pytest.approx(true_step_s(run), rel=0.08)


def test_validate_predicts_each_run_from_the_other():
    runs = sorted(log.parent for log in (RECORDINGS / "token_allowance").glob("*/trainer_state.json"))
    document = call("validate", *runs)
    assert [run["measured"] for run in document["runs"]] == [True, True]
    assert document["median_error"] < 0.25


def test_an_option_that_would_change_the_costs_is_not_taken_silently(calibrated):
    document = call("run", calibrated[0], "--set", "gradient_checkpointing=false", "--repeats", 2)
    assert any("gradient checkpointing changes what things cost" in warning for warning in document["warnings"])
    before, after = ({cost["key"]: cost["value"] for cost in one["costs"]} for one in (calibrated[1], document))
    # Without checkpoints the backward pass no longer repeats the forward one, which is at most half of its work.
    assert 0.5 < after["training.backward_ratio"] / before["training.backward_ratio"] < 0.9
    assert after["weight_sync.seconds"] == before["weight_sync.seconds"]


def test_the_memory_share_of_unnamed_servers_is_not_said_to_change_nothing(calibrated):
    (point,) = call("sweep", calibrated[0], "--vary", "hardware.gpu_memory_utilization=0.3", "--repeats", 2)["points"]
    assert (point["gain"], point["cannot_tell"]) == (None, ["hardware.gpu_memory_utilization"])
    refusal = start("tune", calibrated[0], "--vary", "hardware.gpu_memory_utilization=0.5,0.9", "--repeats", 2)
    assert "not simulated without hardware.gpu and hardware.model" in refusal.stderr


def test_no_output_replaces_an_input(tmp_path):
    run = shutil.copytree(EXAMPLE, tmp_path / "run")
    for name in ("trainer_state.json", "config.json"):
        done = start("calibrate", run, "-o", run / name, "--force")
        assert "reads" in done.stderr
        assert (done.returncode, (run / name).read_bytes()) == (2, (EXAMPLE / name).read_bytes())


@needs_public_logs
def test_the_pasted_async_summary_is_bound_by_unexplained_time():
    log = LOGS / "pasted" / "trl-async-summary" / "log.txt"
    document = call("replay", log)
    assert document["bottleneck"] == "overhead"
    assert document["summary"]["seconds_per_step"]["value"] == pytest.approx(15.07, rel=0.03)
    assert document["summary"]["stale_drop_fraction"]["value"] > 0.7
    depths = document["metrics"]["buffer_qsize"]
    rows = zip(depths["low"], depths["recorded"], depths["high"], strict=True)
    assert all(low <= recorded <= high for low, recorded, high in rows)
    assert abs(depths["error"]) < 0.1
    assert document["advice"] == []
    assert "saves" in finding(document, "unexplained")["text"]
    tuned = call("tune", log)
    assert tuned["best"]["config"]["max_inflight_tasks"] <= 2
    assert max(point["gain"]["value"] for point in tuned["points"]) < 0.02


@needs_public_logs
@pytest.mark.parametrize("name", ["trl-async-summary", "ms-swift-14b", "ms-swift-vqa", "trl-code-reward"])
def test_pasted_logs_replay_to_their_wall_time(name):
    document = call("replay", LOGS / "pasted" / name / "log.txt")
    assert document["summary"]["wall_time_s"]["value"] == pytest.approx(document["recorded"]["wall_time_s"], rel=0.05)


@needs_public_logs
def test_stalls_are_the_slowest_steps_and_stragglers_have_long_completions():
    document = call("replay", LOGS / "pasted" / "ms-swift-vqa" / "log.txt", "--repeats", 1)
    seconds, longest = (
        dict(zip(document["metrics"][name]["steps"], document["metrics"][name]["recorded"], strict=True))
        for name in ("seconds_per_step", "completions/max_length")
    )
    stalls, stragglers = (set(finding(document, kind)["steps"]) for kind in ("stall", "straggler"))
    usual_s, usual_tokens = statistics.median(seconds.values()), statistics.median(longest.values())
    assert max(seconds, key=seconds.get) in stalls
    assert stalls.isdisjoint(stragglers)
    assert len(stalls | stragglers) < len(seconds) / 5
    assert all(seconds[step] > 1.1 * usual_s for step in stalls | stragglers)
    assert all(longest[step] > 1.5 * usual_tokens for step in stragglers)
    assert finding(document, "stall")["seconds"] == pytest.approx(sum(seconds[n] - usual_s for n in stalls), rel=0.3)


@needs_public_logs
def test_overlap_gains_little_where_generation_is_nearly_all_of_the_time():
    document = call("replay", LOGS / "pasted" / "ms-swift-14b" / "log.txt", "--set", "async_generate=true")
    assert "4295 s" in finding(document, "cycle")["text"]
    assert "1.08 times" in finding(document, "cycle")["text"]
    assert document["what_if_point"]["gain"]["low"] < 0.08 < document["what_if_point"]["gain"]["high"]
    assert document["what_if_point"]["gain"]["value"] == pytest.approx(0.08, abs=0.04)


@needs_public_logs
def test_pipelinerl_replays_its_real_step_time_and_lag():
    document = call("replay", LOGS / "pasted" / "pipelinerl-step" / "log.txt")
    assert document["summary"]["seconds_per_step"]["value"] == pytest.approx(0.977, rel=0.05)
    assert document["metrics"]["stats/lag"]["simulated"] == pytest.approx([288], abs=8)


@needs_public_logs
def test_a_trainer_with_no_concurrency_option_keeps_its_settings():
    document = call("tune", LOGS / "pasted" / "trl-code-reward" / "log.txt", "--repeats", 4)
    assert document["axes"] == []
    assert document["best"]["changes"] == []


@needs_public_logs
def test_a_run_with_no_run_ahead_is_limited_by_that_and_not_by_its_slots():
    assert "staleness_threshold" in call("replay", LOGS / "verl" / "longcot-s0", "--repeats", 4)["limit"]
