"""Clocks, progress bars, pastes and repeated runs, in the forms that people really have them."""

import json

import pytest
from command_line import call, start

EPOCH_S = 1_764_916_800
TRL_ROW = "{'loss': 0.001, 'completion_length': 20%d.5, 'reward': 1.25, 'epoch': 0.0}"
VERL_CONFIG = "{'actor_rollout_ref': {'rollout': {'n': 8}}, 'data': {'train_batch_size': 32}}"
NEMO_STEP = ["Loss: 0.04", "Mean Generation Length: 500", "Total step time: %d.00s", "policy_training: 28.00s (35%%)"]


def saved(tmp_path, lines, name="run.log"):
    (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path / name


def table(tmp_path, times):
    rows = [f"{step},{time},0.1,100" for step, time in enumerate(times, 1)]
    return saved(tmp_path, ["step,timestamp,loss,completion_length", *rows], "run.csv")


@pytest.mark.parametrize(
    "times",
    [
        *([(EPOCH_S + 90 * step) * 10**digits for step in range(5)] for digits in (0, 3, 6, 9)),
        [45000.123 + 90 * step for step in range(5)],
        ["2025-03-30T01:57:00+01:00", "2025-03-30T01:58:30+01:00", "2025-03-30T03:00:00+02:00"],
    ],
    ids=["s", "ms", "us", "ns", "since-boot", "summer-time"],
)
def test_a_clock_is_read_in_any_unit_and_zone(tmp_path, times):
    assert call("inspect", table(tmp_path, times))["seconds_per_step"] == pytest.approx(90)


@pytest.mark.parametrize("times", [[0.27 + step / 960 for step in range(5)], ["1.76492E+09"] * 5])
def test_times_that_a_spreadsheet_spoilt_are_no_clock(tmp_path, times):
    read = call("inspect", table(tmp_path, times))
    assert read["seconds_per_step"] is None
    assert "'timestamp' hardly move" in str(read["warnings"])


def test_a_date_without_separators_is_refused_by_its_column(tmp_path):
    assert "'timestamp'" in start("inspect", table(tmp_path, [20251205064000, 20251205064130])).stderr


def test_runs_of_one_name_are_told_apart_by_their_ids(tmp_path):
    rows = ["run,run_id,step,loss,completion_length", "same,a,1,0.1,100", "same,b,1,0.1,900"]
    assert "several runs ('a', 'b')" in start("inspect", saved(tmp_path, rows, "run.csv")).stderr


def test_another_run_under_the_same_name_replaces_the_one_before(tmp_path):
    runs = [(6, 10, 100), (3, 50, 900)]
    rows = [
        json.dumps({"step": step, "loss": 0.1, "wall_s": step * step_s, "completion_length": tokens})
        for steps, step_s, tokens in runs
        for step in range(1, steps + 1)
    ]
    read = call("inspect", saved(tmp_path, rows, "log.jsonl"))
    assert (read["steps_logged"], read["seconds_per_step"], read["mean_completion_tokens"]) == (3, 50, 900)


@pytest.mark.parametrize(
    ("bar", "first_step", "step_s"),
    [(" 55%|## | 110/200 [02:30<22:30, 15.00s/it]", 101, 15), ("100%|###| 7473/7473 [00:03<00:00, 2491it/s]", 1, None)],
    ids=["resumed", "of-a-data-set"],
)
def test_a_single_bar_times_only_the_steps_that_it_saw(tmp_path, bar, first_step, step_s):
    read = call("inspect", saved(tmp_path, [bar, *(TRL_ROW % row for row in range(10))]))
    assert (read["first_step"], read["seconds_per_step"]) == (first_step, step_s)


def test_verls_single_bar_gives_its_pace(tmp_path):
    bar = "Training Progress:  40%|####      | 40/100 [40:00<1:00:00, 60.00s/it]"
    assert call("inspect", saved(tmp_path, [VERL_CONFIG, bar]))["seconds_per_step"] == 60


def test_an_evaluation_before_the_first_step_is_no_step(tmp_path):
    message = start("inspect", saved(tmp_path, [VERL_CONFIG, "step:0 - val-core/acc/mean@1:0.5"])).stderr
    assert "no step has finished" in message
    assert "data.train_batch_size=32" in message


def test_a_recorders_first_line_is_no_step(tmp_path):
    header = json.dumps({"grposim_recorder": 1, "config": {"max_inflight_tasks": 16}})
    assert "max_inflight_tasks=16" in start("inspect", saved(tmp_path, [header], "run.jsonl")).stderr


@pytest.mark.parametrize("form", ["- {}", "+ {}", "> - {}", "- `{}`"])
@pytest.mark.parametrize("seconds", ["5883.0", "5883.0s", "5,883.0"])
def test_verls_pasted_timers_are_read_in_any_list(tmp_path, form, seconds):
    pairs = ["timing_s/gen:410.5", f"timing_s/step:{seconds}", "response_length/mean:6100.5"]
    assert call("inspect", saved(tmp_path, map(form.format, pairs)))["seconds_per_step"] == 5883


@pytest.mark.parametrize("bullet", ["  • ", "- ", "* ", "> • "])
def test_nemo_rls_pasted_validation_belongs_to_the_step_after_it(tmp_path, bullet):
    def step(seconds):
        return ("\n".join(NEMO_STEP) % seconds).splitlines()

    lines = [bullet + line for line in [*step(80), "Total validation time: 30.00s", *step(110)]]
    assert call("inspect", saved(tmp_path, lines))["series"]["seconds"] == [80, 80]
