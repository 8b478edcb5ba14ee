"""Lengths that change, mixes, agents' limits and the difference between two runs, through the command line."""

import json
import math

import pytest
from command_line import ROOT, call, figure, predict, simulate, start, step_s, write_scenario
from made_logs import PHASES_S, verl_log
from program import output_of

EXAMPLES = ROOT / "scenarios" / "examples"
GROWING = ROOT / "tests" / "data" / "runs" / "growing_lengths"
SERVER = {"iteration": {"base_s": 0.01}}
TRAINER = {"forward": {"base_s": 0}}
ROUNDS = {"credit.run_ahead": 0, "batch.groups_per_update": 1, "max_completion_tokens": 8000, "steps": 101}
FIXED = {"sigma": 0}


def rounds(folder, config=None, **workload):
    """A step takes a hundredth of a second for each token of its longest completion."""
    blocks = {"workload": workload, "generation": SERVER, "training": TRAINER, "weight_sync": {"seconds": 0}}
    return write_scenario(folder, "custom", ROUNDS | (config or {}), **blocks)


def holds(interval, value):
    return interval["low"] <= value <= interval["high"]


@pytest.mark.parametrize("groups", [1, 512], ids=["whole", "shortened"])
def test_a_stated_course_is_followed_over_the_whole_run(tmp_path, groups):
    config = {"batch.groups_per_update": groups}
    path = rounds(tmp_path, config, completion_tokens=FIXED, course={"tokens": [1000, 6000]})
    point = predict(path, {"generation.max_num_seqs": 4096, "generation.max_num_batched_tokens": 10**6})
    assert figure(point, "wall_time_s") == pytest.approx(101 * 35, rel=0.04)


@pytest.mark.parametrize(("share", "tokens"), [(0, 2000), (0.5, 4000), (1, 5000)])
def test_past_its_end_a_course_goes_on_up_to_the_cap(tmp_path, share, tokens):
    course = {"tokens": [1000, 2000], "steps": [1, 21], "continued_fraction": share, "held_at_step": 101}
    path = rounds(tmp_path, {"max_completion_tokens": 5000}, completion_tokens=FIXED, course=course)
    assert step_s(predict(path)) == pytest.approx(tokens / 100, rel=0.001)


def test_a_course_keeps_its_place_in_the_training_when_a_step_holds_more_fetches(tmp_path):
    config = {"rollout.total_rollout_steps": 64, "async_training.trigger_parameter_sync_step": 1}
    config |= {"actor_rollout_ref.actor.ppo_mini_batch_size": 1, "data.max_response_length": 4000}
    config |= {"actor_rollout_ref.rollout.n": 8}
    workload = {"completion_tokens": FIXED, "course": {"tokens": [1000, 2000], "steps": [1, 64]}}
    path = write_scenario(tmp_path, "verl-fully-async", config, workload=workload, generation=SERVER, training=TRAINER)
    rarer = {"trigger_parameter_sync_step": 4}
    last = simulate("run", path, changes=rarer)["course"]["points"][-1]
    assert (last["step"], last["mean_tokens"]) == (16, pytest.approx(2000, rel=0.01))
    # Steps that come with the change are meant in its own steps.
    last = simulate("run", path, changes=rarer | {"workload.course.steps": "[1, 31]"})["course"]["points"][-1]
    assert last["mean_tokens"] == pytest.approx(1500, rel=0.01)
    (point,) = simulate("sweep", path, "--vary", "trigger_parameter_sync_step=4")["points"]
    assert [change["key"] for change in point["changes"]] == ["async_training.trigger_parameter_sync_step"]


def test_a_course_that_is_set_replaces_the_level(tmp_path):
    path = rounds(tmp_path, completion_tokens={"median": 100, "sigma": 0})
    assert step_s(predict(path, {"workload.course.tokens": "[700]"})) == pytest.approx(7, rel=0.001)
    both = rounds(tmp_path, completion_tokens=100, course={"tokens": [700, 900]})
    assert "only its shape is used" in simulate("run", both, repeats=2)["warnings"][0]


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"course": {"tokens": [10, 20], "steps": [1]}}, "one step for each of the 2 lengths"),
        ({"course": {"tokens": [10, 20], "steps": [5, 5]}}, "rising steps"),
        ({"course": {"tokens": [1, 500, 6, 500]}}, "write thousands with no comma"),
        ({"completion_tokens": 5, "course": {"steps": [1]}}, "must have workload.course.tokens beside it"),
        ({"data_sets": {"a": {"share": 0, "completion_tokens": 5}}}, "every data set has a share of 0"),
        ({"completion_tokens": {"mean": 500, "runaway_fraction": 0.1}}, "alone give a mean length of 800 tokens"),
        ({"data_sets": {"a": {"completion_tokens": 5}}}, "workload.data_sets.a.share is missing"),
        ({"data_sets": {"a": {"share": 1}}}, "workload.data_sets.a.completion_tokens is missing"),
        ({"data_sets": {"a": {"shares": 1}}}, "did you mean 'workload.data_sets.a.share'"),
        ({"data_sets": {f"s{n}": {"share": 1, "completion_tokens": 5} for n in range(65)}}, "limit of 64"),
    ],
)
def test_a_bad_workload_is_refused_with_its_line(tmp_path, workload, message):
    done = start("run", rounds(tmp_path, **workload))
    assert done.returncode == 2
    assert message in done.stderr
    assert "custom.yaml:1" in done.stderr


def test_the_limit_changes_hands_where_the_two_stages_cross(tmp_path):
    path = rounds(tmp_path, completion_tokens=FIXED, course={"tokens": [1000, 6000]})
    (handover,) = simulate("run", path, changes={"training.optimizer_s": 30}, repeats=2)["course"]["handovers"]
    assert (handover["from"], handover["to"]) == ("training", "generation")
    assert handover["step"] == pytest.approx(41, abs=4)


def test_tune_names_the_setting_that_is_better_late():
    """Under a token budget a step takes fewer samples as they grow, so the same rollouts in flight go stale."""
    changes = {"token_budget": 32768, "max_steps": 100}
    document = simulate("tune", EXAMPLES / "growing_lengths.yaml", changes=changes, repeats=4)
    late = document["late"]
    assert late["from_step"] == 76
    assert late["changes"][0]["value"] < document["best"]["config"]["max_inflight_tasks"]
    assert late["drop_fraction"] < 0.05 < late["drop_fraction_before"]


def test_dropping_shifts_the_mix_and_a_saved_mix_reads_back(tmp_path):
    path = EXAMPLES / "mixed_data.yaml"
    code, questions = simulate("run", path, repeats=2)["data_sets"]
    assert (code["name"], code["share"]) == ("code", 0.5)
    kept = 1 - code["drop_fraction"], 1 - questions["drop_fraction"]
    assert code["trained_share"] == pytest.approx(kept[0] / sum(kept), abs=0.04)
    assert code["trained_share"] < 0.42
    saved = tmp_path / "saved.yaml"
    tuned = simulate("tune", path, "--vary", "max_staleness=64", "-o", saved, repeats=2)
    again = simulate("run", saved, repeats=2)
    assert again["summary"] == tuned["best"]["summary"]
    assert again["data_sets"][0]["trained_share"] == pytest.approx(0.5, abs=0.04)


def test_a_mix_of_one_is_that_workload(tmp_path):
    own = {"prompt_tokens": 20, "completion_tokens": 10, "tools": {"calls": {"median": 3, "max": 5}}}
    config = {"max_steps": 4, "token_budget": 1024}
    hardware = {"gpu": "H100", "model": "Qwen3-4B"}
    mixed = {"prompt_tokens": 900, "tools": {"calls": {"median": 1, "max": 1}}, "data_sets": {"a": own | {"share": 1}}}
    plain, mix = (
        predict(write_scenario(tmp_path, "trl-async", config, workload=workload, hardware=hardware))["summary"]
        for workload in (own, mixed)
    )
    assert mix == plain


def test_tune_asks_for_no_more_rollouts_than_the_pool_serves():
    document = simulate("tune", EXAMPLES / "sandboxes.yaml", repeats=2)
    assert "pool of 48 environments" in document["current"]["limit"]
    tried = [point["config"]["max_inflight_tasks"] for point in document["points"]]
    assert sorted(tried)[-2:] == [48, 256]
    assert document["best"]["config"]["max_inflight_tasks"] == 48


@pytest.mark.parametrize(
    ("changes", "stage", "words"),
    [
        ({"workload.reset_s": 1}, "resets", "resets, which the rollout worker makes one at a time"),
        ({"workload.tools.calls_per_s": 4}, "tools", "the tools' rate limit (workload.tools.calls_per_s=4)"),
        (
            {"workload.tools.concurrency": 8},
            "tools",
            "the tools' limit on calls at once (workload.tools.concurrency=8)",
        ),
        ({"scoring.calls_per_s": 1}, "scoring", "the judge's rate limit (scoring.calls_per_s=1)"),
    ],
)
def test_resets_tools_and_rewards_are_told_apart(changes, stage, words):
    roomy = {"workload.environments": "null", "max_staleness": 64, "max_steps": 16}
    point = predict(EXAMPLES / "sandboxes.yaml", roomy | changes, repeats=2)
    assert point["bottleneck"] == stage
    assert point["limit"].startswith(words)


def test_a_group_that_overfills_its_server_is_limited_by_the_seats(tmp_path):
    path = rounds(tmp_path, {"group_size": 16, "routing": "group_affinity"}, completion_tokens=FIXED | {"mean": 100})
    point = predict(path, {"generation.replicas": 8, "generation.max_num_seqs": 8})
    assert "max_num_seqs of 8" in point["limit"]


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    scenario = tmp_path_factory.mktemp("growing") / "scenario.yaml"
    call("calibrate", GROWING, "-o", scenario)
    return scenario


@pytest.mark.parametrize("run", ["steps16", "steps60"])
def test_a_shorter_and_a_longer_run_are_predicted_from_one_whose_lengths_grow(growing, run):
    real = json.loads((GROWING / "other_runs.json").read_text())[run]
    step = predict(growing, {"max_steps": real["steps"]}, repeats=40)["summary"]["seconds_per_step"]
    assert holds(step, real["seconds_per_step"])
    assert step["high"] < 1.5 * step["low"]


def long_verl_log(folder, steps, total_steps):
    """Lengths rise by 10 tokens a step, and a step takes 0.1 s for each token of its mean length."""
    lines = []
    for step in range(1, steps + 1):
        tokens = (400 + 10 * step) * (1 + 0.01 * math.sin(step))
        timers = {"gen": 0.06 * tokens, "update_actor": 0.04 * tokens, "step": 0.1 * tokens}
        row = {"response_length/mean": tokens, "prompt_length/mean": 10, "perf/total_num_tokens": 256 * (tokens + 10)}
        row |= {f"timing_s/{name}": seconds for name, seconds in timers.items()}
        lines.append(f"step:{step} - " + " - ".join(f"{key}:{value}" for key, value in row.items()))
    (folder / "train.log").write_text("\n".join(lines) + "\n")
    given = {"trainer.total_training_steps": total_steps, "data.max_response_length": 16000}
    return [folder / "train.log", *(word for key, value in given.items() for word in ("--given", f"{key}={value}"))]


def test_replay_follows_a_long_log_and_gives_the_time_left(tmp_path):
    document = call("replay", *long_verl_log(tmp_path, 80, 120), "--price-per-gpu-hour", 2, "--repeats", 20)
    series = document["metrics"]["seconds_per_step"]
    for first in range(0, 80, 20):
        recorded, simulated = (sum(series[side][first : first + 20]) for side in ("recorded", "simulated"))
        assert simulated == pytest.approx(recorded, rel=0.1)
    left = document["left"]
    flat_s, growing_s = 40 * 120, 40 * 140
    assert left["steps"] == 40
    assert left["wall_time_s"]["value"] == pytest.approx((flat_s + growing_s) / 2, rel=0.08)
    assert holds(left["wall_time_s"], flat_s)
    assert holds(left["wall_time_s"], growing_s)
    assert left["price"]["value"] == pytest.approx(2 * left["gpu_hours"]["value"])


def test_the_causes_of_a_difference_are_the_recorded_ones_and_add_up(tmp_path):
    logs = []
    for name, phases_s in {"a": PHASES_S, "b": PHASES_S | {"gen": 35}}.items():
        (tmp_path / name).mkdir()
        logs.append(verl_log(tmp_path / name, phases_s))
    difference = call("compare", *logs, "--repeats", 2)["difference"]
    before_s, after_s = difference["seconds_per_step"]
    causes = {cause["name"]: cause for cause in difference["causes"]}
    assert after_s - before_s == pytest.approx(15, rel=0.01)
    assert sum(cause["seconds"] for cause in causes.values()) == pytest.approx(after_s - before_s)
    assert causes["waiting for samples"]["share"] == pytest.approx(1)
    assert causes["waiting for samples"]["second"] == pytest.approx(35 / 256 / 400, rel=0.001)
    assert "waiting for samples costs 75% more per token" in output_of("compare", *logs, "--repeats", 2)


@pytest.mark.parametrize(
    "change", ["workload.completion_tokens.mean=2000", "workload.completion_tokens={mean: 2000, sigma: 0.4}"]
)
def test_a_new_mean_length_does_not_keep_the_cap_of_the_calibrated_one(change):
    saved = ROOT / "tests/data/scenarios/format_1_trl-async-calibrated.yaml"
    words = ["--set", "max_completion_length=16384 request_timeout=100000 max_steps=8", "--set", change, "--repeats", 4]
    assert call("run", saved, *words)["flow_per_step"]["mean_generated_length"] == pytest.approx(2000, rel=0.15)
