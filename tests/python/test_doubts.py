"""No number is shown as surer than it is: what nothing timed, what is not simulated, and what would not start."""

import json
import shutil

import pytest
from command_line import ROOT, call, figure, predict, settings, simulate, start, step_s, write_scenario
from made_logs import trl_log
from program import output_of

EXAMPLES = ROOT / "scenarios/examples"
UNTIMED = {
    "workload": {"prompt_tokens": 20, "completion_tokens": 100},
    "generation": {"iteration": {"base_s": 0.01}},
    "training": {"forward": {"base_s": 0.1, "per_token_s": 1e-5}},
}
SYNCHRONOUS = {"use_vllm": True, "per_device_train_batch_size": 8, "max_steps": 16}


def cost(document, key):
    return next(one for one in document["costs"] if one["key"] == key)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    scenario = tmp_path_factory.mktemp("calibrated") / "mine.yaml"
    return scenario, call("calibrate", ROOT / "replay/examples/heavy_tail", "-o", scenario)


@pytest.mark.parametrize(
    ("changes", "key", "phase"),
    [
        ({"save_strategy": "steps", "save_steps": 1}, "training.checkpoint_s", "save"),
        ({"eval_strategy": "steps", "eval_steps": 1}, "training.evaluation_s", "evaluation"),
        ({}, "weight_sync.seconds", "weight_sync"),
    ],
)
def test_what_nothing_times_is_assumed_and_shown_as_assumed(changes, key, phase, tmp_path):
    path = write_scenario(tmp_path, "trl", SYNCHRONOUS, **UNTIMED)
    document = simulate("run", path, changes=changes, repeats=8)
    assumed = cost(document, key)
    assert assumed["source"] == "assumed"
    assert 0 < 2 * assumed["low"] < assumed["value"] < assumed["high"] / 2
    assert assumed["low"] < document["time_per_step"]["trainer"][phase] < assumed["high"]
    text = output_of("run", path, *settings(changes), "--repeats", 1, "--details")
    assert f"state yours with --set {key}=" in " ".join(text.split())

    stated = simulate("run", path, changes=changes | {key: 0})
    assert (cost(stated, key)["source"], stated["time_per_step"]["trainer"][phase]) == ("given", 0)
    assert key not in str(stated["warnings"])


def test_nothing_is_assumed_of_what_never_happens(tmp_path):
    path = write_scenario(tmp_path, "trl", SYNCHRONOUS | {"use_vllm": False, "save_steps": 17}, **UNTIMED)
    assert "is assumed" not in str(simulate("run", path)["warnings"])


def test_saves_cost_time_in_a_what_if_on_a_log_that_had_none(calibrated):
    saving = predict(calibrated[0], {"save_strategy": "steps", "save_steps": 1}, repeats=8)
    assert step_s(saving) > step_s(predict(calibrated[0], repeats=8)) + 0.1


def test_a_what_if_on_an_option_that_is_not_simulated_cannot_tell(tmp_path):
    log = trl_log(tmp_path, SYNCHRONOUS | {"max_steps": 30, "push_to_hub": True}, 10, 8)
    what_if = ["replay", log, "--set", "push_to_hub=false", "--repeats", 2]
    assert call(*what_if)["what_if_point"]["gain"] is None
    for words in (what_if, ["sweep", log, "--vary", "push_to_hub=false", "--repeats", 2]):
        text = output_of(*words)
        assert "cannot tell" in text
        assert "0% (0% to 0%)" not in text
    tuned = start("tune", log, "--vary", "push_to_hub=false,true")
    assert (tuned.returncode, "cannot tell" in tuned.stderr) == (2, True)


@pytest.mark.parametrize("command", ["run", "launch"])
def test_a_start_up_stop_gives_status_3_and_no_file(command, tmp_path):
    file = tmp_path / "out"
    flag = "-o" if command == "launch" else "--report"
    done = start(command, EXAMPLES / "skyrl.yaml", "--set", "policy_loss_type=regular", flag, file)
    assert (done.returncode, done.stdout, file.exists()) == (3, "", False)
    assert "policy_loss_type=rollout_is" in done.stderr


def test_a_log_shows_that_its_run_started_but_not_that_a_changed_one_would(calibrated, tmp_path):
    """TRL's async trainer refuses to evaluate, but a subclass of it may."""
    run = shutil.copytree(ROOT / "replay/examples/heavy_tail", tmp_path / "run")
    evaluates = {"eval_strategy": "steps", "eval_steps": 50}
    (run / "config.json").write_text(json.dumps(json.loads((run / "config.json").read_text()) | evaluates))
    call("calibrate", run, "-o", tmp_path / "mine.yaml", "--force")
    for command in (["run", "--repeats", 1], ["launch"]):
        assert start(*command, tmp_path / "mine.yaml").returncode == 0
        assert start(*command, calibrated[0], *settings(evaluates)).returncode == 3


def test_a_gain_across_frameworks_carries_the_error_of_both_models():
    def width(interval):
        return (1 + interval["high"]) / (1 + interval["low"])

    path = EXAMPLES / "trainer_bound.yaml"
    here, there = simulate("compare", path, "--frameworks", "prime-rl", repeats=8)["points"]
    throughput = here["summary"]["tokens_per_second"]
    assert there["framework"] == "prime-rl"
    assert width(there["gain"]) > throughput["high"] / throughput["low"]
    assert there["gain"]["low"] < 0 < there["gain"]["high"]
    assert 0.1 < there["gain_odds"] < 0.9
    # Within one framework, the model's error is the same on both sides.
    (same,) = simulate("sweep", path, "--vary", "weight_sync.seconds=0", repeats=8)["points"]
    assert width(same["gain"]) < throughput["high"] / throughput["low"]


@pytest.mark.parametrize("repeats", [2, 3, 18])
def test_few_repeats_give_an_interval_like_that_of_many(repeats, tmp_path):
    blocks = {"workload": UNTIMED["workload"], "hardware": {"gpu": "H100", "model": "Qwen3-4B"}}
    path = write_scenario(tmp_path, "trl", SYNCHRONOUS, **blocks)
    few, many = (predict(path, repeats=count)["summary"]["seconds_per_step"] for count in (repeats, 40))
    assert many["low"] / 3 < few["low"] < many["value"] < few["high"] < 3 * many["high"]


def saved(source, file, changes):
    """`tune` saves a what-if. With one point to choose from, it changes nothing else."""
    axis = ["--vary", "generation.max_num_seqs=256", "--max-drop-fraction", 1]
    return simulate("tune", source, *axis, "-o", file, changes=changes)


def test_a_second_move_keeps_the_measured_sync(calibrated, tmp_path):
    measured = cost(calibrated[1], "weight_sync.seconds")
    assert measured["source"] == "measured"
    saved(calibrated[0], tmp_path / "moved.yaml", {"framework": "areal"})
    for framework in ("trl-async", "pipelinerl"):
        moved = simulate("run", tmp_path / "moved.yaml", changes={"framework": framework})
        assert cost(moved, "weight_sync.seconds")["value"] == pytest.approx(measured["value"], rel=0.05)


def test_a_saved_scenario_keeps_its_warnings_and_its_intervals(calibrated, tmp_path):
    changes = {"framework": "areal", "generation.max_num_seqs": 256}
    saved(calibrated[0], tmp_path / "moved.yaml", {"framework": "areal"})
    direct, read = predict(calibrated[0], changes, repeats=4), predict(tmp_path / "moved.yaml", repeats=4)
    assert "moved to another framework" in str(direct["warnings"])
    assert set(direct["warnings"]) <= set(read["warnings"])
    assert read["summary"]["seconds_per_step"] == pytest.approx(direct["summary"]["seconds_per_step"], rel=0.02)
    assert figure(read, "mean_staleness") == pytest.approx(figure(direct, "mean_staleness"), rel=0.02)


def test_a_what_if_names_the_costs_that_only_it_assumes():
    log = ROOT / "tests/data/logs/console/verl.log"
    answer = call("replay", log, "--set", "actor_rollout_ref.actor.fsdp_config.param_offload=true")
    assert [cost["key"] for cost in answer["what_if_assumes"]] == ["training.offload_s"]
