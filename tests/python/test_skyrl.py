"""SkyRL: its logs and its launch lines."""

import json
import pprint

import pytest
from command_line import ROOT, call, figure, predict, step_s, write_scenario
from small_runs import CONFIGS, COSTS

RECORDED = ROOT / "tests" / "data" / "conformance_skyrl" / "skyrl_generation_bound"
WORKERS = "num_parallel_generation_workers"


@pytest.fixture
def scenario(tmp_path):
    return write_scenario(tmp_path, "skyrl", CONFIGS["skyrl"], **COSTS)


def console(rows, config=""):
    """As loguru writes it through Ray, with another process's line inside each dict."""
    messages = [config] if config else []
    for step, row in enumerate(rows, 1):
        shown = {key: f"{value:.4f}" if isinstance(value, float) else value for key, value in row.items()}
        messages.append(f"Step {step}: \n{pprint.pformat(shown)}")
    lines = []
    for message in messages:
        own = f"2026-02-01 09:00:00.000 | INFO     | skyrl.train:log:1 - {message}".splitlines()
        lines += [f"(skyrl_entrypoint pid=9) {line}" for line in own]
        lines.insert(-1, "(FSDPPolicyWorker pid=10) other output")
    return "\n".join(lines) + "\n"


def inspect(tmp_path, text):
    path = tmp_path / "out.txt"
    path.write_text(text)
    return call("inspect", path)


def test_the_progress_bar_gives_the_length_of_the_run(tmp_path):
    rows = [{"timing/step": 60.0, "timing/generate": 30.0, "generate/avg_num_tokens": 400.0}] * 3
    bar = "(skyrl_entrypoint pid=9) Training Batches Processed:   0%|          | 0/40 [00:00<?, ?it/s]\n"
    (tmp_path / "out.txt").write_text(bar + console(rows))
    assert call("replay", tmp_path / "out.txt")["left"]["steps"] == 37


@pytest.mark.parametrize(("wait", "seconds"), [("generate", 60), ("wait_for_generation_buffer", 70)])
def test_only_the_async_step_timer_leaves_the_save_out(tmp_path, wait, seconds):
    row = {"generate/avg_num_tokens": 300.0, f"timing/{wait}": 30.0, "timing/step": 60.0}
    row |= {"timing/save_checkpoints": 10.0, "generate/batch_num_seq": 40, "reward/avg_pass_at_5": 0.5}
    run = inspect(tmp_path, console([row] * 3))
    assert (run["framework"], run["steps_logged"], run["samples_per_step"]) == ("skyrl", 3, 40)
    assert (run["seconds_per_step"], run["mean_completion_tokens"]) == (seconds, 300)


def test_the_printed_configuration_is_read_under_its_former_names_too(tmp_path):
    config = "data:\n  train_data:\n  - a.parquet\ntrainer:\n  train_batch_size: 16\n  policy_mini_batch_size: 8\n"
    config += "  placement:\n    policy_num_gpus_per_node: 2\ngenerator:\n  num_inference_engines: 2\n"
    config += "  max_input_length: ${trainer.max_prompt_length}\n  n_samples_per_prompt: 4"
    row = {"generate/avg_num_tokens": 300.0, "timing/generate": 30.0, "timing/policy_train": 20.0, "timing/step": 55.0}
    assert inspect(tmp_path, console([row] * 4, config))["samples_per_step"] == 64
    saved = tmp_path / "run.yaml"
    call("calibrate", tmp_path / "out.txt", "-o", saved, "--repeats", 2)
    assert "num_engines: 2" in saved.read_text()
    assert step_s(predict(saved)) == pytest.approx(55, rel=0.1)


def test_without_the_console_logger_the_timers_own_lines_are_read(tmp_path):
    step = [("generate", 30), ("train_critic_and_policy", 15), ("sync_weights", 2), ("step", 50)]
    timers = [("sync_weights", 9), ("eval", 40), *step, *step, ("eval", 20)]
    line = "2026-02-01 09:00:00.000 | INFO     | skyrl.train.trainer:train:1 - Finished: '{}', time cost: {}.00s\n"
    run = inspect(tmp_path, "".join(line.format(*timer) for timer in timers))
    assert (run["framework"], run["steps_logged"], run["seconds_per_step"]) == ("skyrl", 2, 50 + 20 / 2)


def test_one_log_of_the_real_trainer_predicts_its_run_with_other_workers(tmp_path):
    saved = tmp_path / "run.yaml"
    call("calibrate", RECORDED / "base" / "console.log", "-o", saved, "--repeats", 4)
    for name, workers in [("base", 24), ("workers12", 12)]:
        truth = json.loads((RECORDED / name / "truth.json").read_text())["steady"]
        point = predict(saved, {WORKERS: workers}, repeats=4)
        assert step_s(point) == pytest.approx(truth["seconds_per_step"], rel=0.2)
        assert figure(point, "mean_staleness") == pytest.approx(truth["mean_staleness_from_group_start"], abs=0.3)


def test_a_script_with_the_former_names_gives_the_gpus_and_the_trainer(tmp_path):
    script = tmp_path / "run.sh"
    script.write_text(
        "N=3\nuv run --isolated --extra vllm -m examples.fully_async.main_fully_async trainer.train_batch_size=256 "
        "trainer.placement.colocate_all=false generator.num_inference_engines=$N generator.n_samples_per_prompt=2 "
        "generator.inference_engine_tensor_parallel_size=2 trainer.placement.policy_num_gpus_per_node=2 "
        "trainer.algorithm.policy_loss_type=rollout_is\n"
    )
    run = call("inspect", script)
    assert (run["framework"], run["samples_per_step"]) == ("skyrl", 512)
    assert (run["gpus"]["training"], run["gpus"]["generation"]) == (2, 6)


def test_a_file_given_beside_a_scenario_may_have_the_former_names(scenario, tmp_path):
    (tmp_path / "mine.yaml").write_text("generator: {n_samples_per_prompt: 4, max_num_seqs: 77}")
    assert "max_num_seqs=77" in call("launch", scenario, "--config", tmp_path / "mine.yaml")["script"]
