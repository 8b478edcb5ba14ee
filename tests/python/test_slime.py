"""slime and miles: their advice, their logs, and their commands."""

import pytest
from command_line import call, figure, predict, samples_per_step, settings, simulate, step_s, write_scenario
from program import output_of
from small_runs import CONFIGS, COSTS, near

FULLY_ASYNC = {"rollout_function_path": "slime.rollout.fully_async_rollout.generate_rollout_fully_async"}


@pytest.fixture
def sync(tmp_path):
    return write_scenario(tmp_path, "slime", CONFIGS["slime"], **COSTS)


@pytest.fixture
def ahead(tmp_path):
    return write_scenario(tmp_path, "slime-async", CONFIGS["slime-async"], **COSTS)


def test_a_synchronous_run_is_told_what_the_other_script_gains(sync):
    (advice,) = (item for item in simulate("run", sync, repeats=4)["advice"] if item["trades"] == "freshness")
    assert [(change["key"], change["value"]) for change in advice["changes"]] == [("framework", "slime-async")]
    assert advice["gain"]["value"] == near(0.3 / (1 + 0.2))  # The training hides behind the generation and the sync.


def write_log(folder, wait_s, extra=None, gpus=2):
    """Rollouts take 50 s, and training 30 s. A save of 40 s and an evaluation of 25 s follow every fourth."""
    lines = []
    for step in range(12):
        rollout = {"rollout/response_len/mean": 1000, "perf/rollout_time": 50}
        rollout["perf/tokens_per_gpu_per_sec"] = 1280 / gpus
        trainer = {"perf/update_weights_time": 2, "perf/actor_train_time": 30, "perf/actor_train_tok_per_s": 2560}
        pause_s = 65 if step in (4, 8) else 0
        trainer |= {"perf/train_wait_time": wait_s + pause_s, "perf/train_time": 30} | (extra or {})
        trainer |= {"perf/save_model_time": 40} if pause_s else {}
        lengths = {"rollout/response_lengths": 1000, "rollout/total_lengths": 1200}
        lines += [f"perf {step}: {rollout}", f"rollout {step}: {lengths}", f"perf {step}: {trainer}"]
        lines += [f"eval {step}: {{'eval/aime': 0.5}}"] * (step % 4 == 3)
    (folder / "job.log").write_text("\n".join(lines) + "\n")
    return folder / "job.log"


@pytest.mark.parametrize(
    ("wait_s", "extra", "framework", "gpus"),
    [(52, {}, "slime", 4), (22, {}, "slime-async", 4), (60, {"perf/wake_up_time": 3}, "slime", 2)],
)
def test_a_bare_log_shows_its_mode_sizes_and_pauses(tmp_path, wait_s, extra, framework, gpus):
    log = write_log(tmp_path, wait_s, extra)
    read = call("inspect", log)
    assert (read["framework"], read["samples_per_step"]) == (framework, 64)
    run = simulate("run", log, repeats=4)
    trainer = run["time_per_step"]["trainer"]
    assert run["gpus"]["total"] == gpus
    assert step_s(run) - trainer["save"] - trainer["evaluation"] == pytest.approx(wait_s + 30, rel=0.05)
    assert trainer["save"] / trainer["evaluation"] == pytest.approx(40 / 25, rel=0.05)


@pytest.mark.parametrize(
    ("other_wait_s", "critic_s", "extra"), [(52, 40, {}), (60, 40, {"perf/wake_up_time": 3}), (52, 0, {})]
)
def test_the_critic_hides_in_the_wait_and_leaves_with_ppo(tmp_path, other_wait_s, critic_s, extra):
    logged = {"perf/log_probs_time": 10, "perf/train_time": 40, "rollout/values": 0.5}
    log = write_log(tmp_path, other_wait_s + critic_s, extra | logged)
    for estimator, passes_s in (("ppo", 10 + critic_s), ("grpo", 10)):
        run = simulate("run", log, "--set", f"advantage_estimator={estimator}", repeats=4)
        trainer = run["time_per_step"]["trainer"]
        assert trainer["extra_forward"] == pytest.approx(passes_s, rel=0.1)
        busy_s = step_s(run) - trainer["save"] - trainer["evaluation"]
        assert busy_s == pytest.approx(other_wait_s + 30 + passes_s, rel=0.05)


def test_what_slime_worked_out_from_other_options_follows_them_in_a_what_if(tmp_path):
    options = {"rollout_batch_size": 8, "n_samples_per_prompt": 8, "over_sampling_batch_size": 8}
    options |= {"num_steps_per_rollout": 1, "global_batch_size": 64}
    table = [f"  {key} ........ {value}" for key, value in options.items()]
    log = write_log(tmp_path, 52)
    log.write_text("\n".join(["------ arguments ------", *table, "--- end of arguments ---", log.read_text()]))
    call("calibrate", log, "-o", tmp_path / "mine.yaml")
    for groups in (4, 16):
        point = predict(tmp_path / "mine.yaml", {"rollout_batch_size": groups})
        assert (samples_per_step(point), figure(point, "wasted_token_fraction")) == (near(8 * groups), 0)


@pytest.mark.parametrize(("gpus", "nodes"), [(6, 1), (16, 2)])
def test_the_gpus_of_a_bare_log_fill_the_fewest_nodes(tmp_path, gpus, nodes):
    assert call("replay", write_log(tmp_path, 52, gpus=gpus), "--repeats", 1)["config"]["actor_num_nodes"] == nodes


def test_the_script_says_which_mode_a_log_without_rollout_times_is_of(tmp_path):
    log = write_log(tmp_path, 52)
    log.write_text(log.read_text().replace("perf/rollout_time", "perf/other"))
    (tmp_path / "run.sh").write_text("python3 train_async.py --hf-checkpoint x --rollout-batch-size 8\n")
    read = call("inspect", log, "--config", tmp_path / "run.sh")
    assert read["framework"] == "slime-async"
    assert "train.py" not in str(read["left_out"])


def test_a_guess_is_told_from_what_the_numbers_show(tmp_path):
    document = call("replay", write_log(tmp_path, 52), "--repeats", 1)
    assert list(document["recorded"]["logged_gpus"]) == ["generation"]
    assert "unknown_gpus" in document["warning_kinds"]


def test_a_fully_async_command_evaluates_with_the_usual_function(ahead):
    words = output_of("launch", ahead, *settings(FULLY_ASYNC | {"eval_interval": 4})).split()
    assert words[words.index("--eval-function-path") + 1] == "slime.rollout.sglang_rollout.generate_rollout"


def test_a_command_has_dashes_bare_switches_and_none_of_the_flags_of_miles(ahead):
    words = output_of("launch", ahead, "--set", "use_kl_loss=true").split()
    assert {"train_async.py", "--use-kl-loss", "--rollout-batch-size"} <= set(words)
    assert not {"true", "false", "--colocate", "--pause-generation-mode", "Warning:"} & set(words)
