"""How long a logged run was planned to be."""

import pytest
from command_line import ROOT, call, start

CONSOLES = ROOT / "tests/data/logs/console"
VERL_CONFIG = "{'actor_rollout_ref': {'rollout': {'n': 8}}, 'data': {'train_batch_size': 32}, 'trainer': {%s}}"
VERL_ROWS = [f"step:{step} - response_length/mean:400 - timing_s/gen:30 - timing_s/step:60" for step in (1, 2, 3)]


def verl_log(tmp_path, line, trainer=""):
    (tmp_path / "run.log").write_text("\n".join([VERL_CONFIG % trainer, line, *VERL_ROWS, ""]))
    return tmp_path / "run.log"


def length_of(log, *words):
    costs = call("calibrate", log, *words)["costs"]
    found = [cost for cost in costs if cost["key"].endswith(("_train_steps", "_training_steps", "max_num_steps"))]
    return (found[0]["value"], found[0]["source"]) if found else "as stated"


def test_a_step_count_of_minus_one_is_no_planned_length():
    run = ROOT / "replay/examples/heavy_tail"
    answer = call("watch", run, "--once", "--given", "max_steps=-1", "--repeats", 2)
    assert answer["steps"] is None
    assert not answer["is_done"]


def test_areals_step_line_gives_the_length():
    assert length_of(CONSOLES / "areal.log") == (9, "measured")


def test_nemo_rls_epochs_bound_the_length(tmp_path):
    assert length_of(CONSOLES / "nemo-rl.log") == (3, "assumed")
    stated = (CONSOLES / "nemo-rl.log").read_text().replace("{'grpo': {", "{'grpo': {'max_num_steps': 1000, ")
    (tmp_path / "run.log").write_text(stated)
    assert length_of(tmp_path / "run.log") == (4, "measured")


@pytest.mark.parametrize(
    "line",
    ["(TaskRunner pid=1) Total training steps: 80", "Training Progress:   0%|          | 0/80 [00:00<?, ?it/s]"],
)
def test_verl_prints_the_length_that_its_epochs_give(tmp_path, line):
    assert call("replay", verl_log(tmp_path, line))["left"]["steps"] == 77


def test_the_total_is_that_of_the_last_start_that_logged_a_step(tmp_path):
    log = verl_log(tmp_path, "Total training steps: 80")
    resumed = ["Total training steps: 200", VERL_ROWS[0].replace("step:1 ", "step:4 "), "Total training steps: 5", ""]
    log.write_text(log.read_text() + "\n".join(resumed))
    assert length_of(log) == (200, "measured")


def test_the_shorter_of_the_option_and_the_epochs_ends_the_run(tmp_path):
    printed = "Total training steps: 80"
    assert length_of(verl_log(tmp_path, printed, "'total_training_steps': 1000")) == (80, "measured")
    assert length_of(verl_log(tmp_path, printed, "'total_training_steps': 50")) == "as stated"
    assert length_of(verl_log(tmp_path, printed), "--given", "trainer.total_training_steps=1000") == "as stated"


def test_a_length_that_the_log_lacks_is_assumed_and_meets_no_deadline(tmp_path):
    log = verl_log(tmp_path, "(FullyAsyncRollouter pid=1) Total training steps: 5120")
    assert length_of(log) == (3, "assumed")
    for move in ([], ["--set", "framework=areal"]):
        refused = start("tune", log, "--gpus", 8, "--deadline-hours", 4, *move)
        assert refused.returncode == 2
        assert "needs the length of the run" in refused.stderr
