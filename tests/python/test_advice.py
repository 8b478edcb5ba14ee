"""What tune and the advice recommend keeps to the rules, on chosen and on random scenarios."""

import random

import pytest
from command_line import ROOT, call, figure, frameworks, predict, samples_per_step, step_s, write_scenario
from made_logs import verl_log

SCENARIO = ROOT / "scenarios" / "examples" / "heavy_tail.yaml"
FRAMEWORKS = frameworks()
STALER = {"max_staleness", "weight_sync_steps", "steps_per_generation", "async_generate", "max_lag"}
HARDWARE = {"gpu": "H100", "model": "Qwen3-4B"}
LENGTHS = {"prompt_tokens": 100, "completion_tokens": {"median": 300, "sigma": 0.4}}


def tune(source, *words):
    return call("tune", source, "--repeats", 4, *words)


def offers(document):
    return {change["key"]: advice["trades"] for advice in document["advice"] for change in advice["changes"]}


@pytest.mark.parametrize("seed", range(len(FRAMEWORKS)))
def test_a_plain_tune_keeps_to_the_rules(seed):
    draw = random.Random(seed)
    changes = {
        "framework": FRAMEWORKS[seed % len(FRAMEWORKS)],
        "generation.iteration.per_sequence_s": 10 ** draw.uniform(-5.5, -3.5),
        "training.forward.per_token_s": 10 ** draw.uniform(-5.5, -3.5),
        "weight_sync.seconds": 10 ** draw.uniform(-2, 0.5),
        "workload.completion_tokens.sigma": draw.uniform(0.1, 1),
    }
    document = tune(SCENARIO, *(f"--set={key}={value}" for key, value in changes.items()))
    best, current = document["best"], document["current"]
    saved = figure(current, "drop_fraction") - figure(best, "drop_fraction")
    gains = best["gain"]["value"] >= 0.03 and best["gain_odds"] >= 0.75
    assert gains or saved >= 0.05 or best["within_limits"] > current["within_limits"] or best["changes"] == []
    assert best["gpus"]["total"] == current["gpus"]["total"]
    assert samples_per_step(best) == pytest.approx(samples_per_step(current), rel=0.02)
    changed = {change["key"] for change in best["changes"]}
    assert not changed & STALER
    assert not any(key.endswith("_s") for key in changed | set(offers(current)))
    listed = [advice["gain"]["value"] for advice in document["further"]]
    assert listed == sorted(listed, reverse=True)
    for added, in_all in zip(document["further"], current["advice"], strict=True):
        assert added["gain"]["value"] >= 0.03 or added["staleness_steps_change"] <= -0.9
        assert (added["trades"] == "gpus") == (added["extra_gpus"] != 0)
        assert 1 + in_all["gain"]["value"] == pytest.approx(
            (1 + best["gain"]["value"]) * (1 + added["gain"]["value"]), rel=0.05
        )


def test_an_option_given_with_set_is_pinned():
    document = tune(SCENARIO, "--set", "max_inflight_tasks=48", "--set", "max_staleness=3")
    assert document["best"]["config"]["max_inflight_tasks"] == 48
    assert not {"max_inflight_tasks", "max_staleness"} & set(offers(document["current"]))


def test_rarer_syncs_cannot_get_round_a_limit_in_steps():
    words = ("--vary", "weight_sync_steps=1,2,4,8", "--set", "max_inflight_tasks=24", "--max-drop-fraction", 1)
    document = tune(SCENARIO, *words, "--max-staleness-steps", 2.5)
    assert figure(document["best"], "mean_staleness_steps") <= 2.5
    rarest = document["points"][-1]
    # A sample waits for the next sync in its cycle half the time.
    assert figure(rarest, "mean_staleness_steps") == pytest.approx(8 * figure(rarest, "mean_staleness") + 3.5, abs=0.3)


def test_a_limit_that_the_best_point_meets_changes_nothing():
    best = tune(SCENARIO, "--gpus", 3)["best"]
    limit = figure(best, "mean_staleness") + 0.01
    assert tune(SCENARIO, "--gpus", 3, "--max-mean-staleness", limit)["best"]["changes"] == best["changes"]
    assert not STALER & {change["key"] for change in best["changes"]}


def test_a_limit_in_steps_opens_the_levers_of_staleness():
    best = tune(SCENARIO, "--max-staleness-steps", 6)["best"]
    assert STALER & {change["key"] for change in best["changes"]}
    assert figure(best, "mean_staleness_steps") <= 6


def test_vary_goes_with_gpus_and_the_result_can_be_saved(tmp_path):
    document = tune(SCENARIO, "--gpus", 3, "--vary", "max_staleness=2,6", "-o", tmp_path / "best.yaml")
    assert {point["config"]["max_staleness"] for point in document["points"]} == {2, 6}
    assert call("run", tmp_path / "best.yaml", "--repeats", 4)["summary"] == document["best"]["summary"]


def test_compare_tunes_every_scheduler_on_the_same_gpus():
    points = call("compare", SCENARIO, "--gpus", 4, "--frameworks", "verl,areal,trl", "--repeats", 2)["points"][1:]
    assert {point["gpus"]["total"] for point in points} == {4}
    rates = [figure(point, "tokens_per_second") for point in points]
    assert rates == sorted(rates, reverse=True)
    assert any(point["gpus"]["colocated"] for point in points)


def test_samples_that_are_too_long_count_as_dropped():
    point = predict(SCENARIO, {"framework_version": "1.9.0", "token_budget": 400, "max_inflight_tasks": 4})
    assert figure(point, "drop_fraction") > figure(point, "stale_drop_fraction") + 0.05


def test_validation_that_fills_the_run_is_advised_rarer_and_a_setting_that_gains_nothing_is_kept(tmp_path):
    document = tune(verl_log(tmp_path, every_fifth={"testing": 500}))
    assert document["best"]["changes"] == []
    assert offers(document["current"])["trainer.test_freq"] == "upkeep"
    assert document["current"]["advice"][0]["saves"]["wall_time_s"] == pytest.approx(1500, rel=0.1)


@pytest.mark.parametrize(
    ("framework", "version", "config", "key"),
    [
        ("trl", "0.15.0", {"gradient_accumulation_steps": 8, "use_vllm": True}, "framework_version"),
        ("trl", "1.0.0", {"use_vllm": False}, "use_vllm"),
        ("verl", None, {"actor_rollout_ref.model.use_remove_padding": False}, "use_remove_padding"),
    ],
)
def test_what_needs_more_than_a_setting_is_listed(framework, version, config, key, tmp_path):
    scenario = write_scenario(tmp_path, framework, config, version, workload=LENGTHS, hardware=HARDWARE)
    offered = offers(call("run", scenario, "--repeats", 4))
    assert [trades for name, trades in offered.items() if name.endswith(key)] == ["nothing"]


def test_padding_and_offloading_cost_what_their_closed_forms_say(tmp_path):
    config = {
        "data.train_batch_size": 8,
        "actor_rollout_ref.actor.ppo_mini_batch_size": 8,
        "trainer.n_gpus_per_node": 2,
    }
    costs = {
        "workload": {"prompt_tokens": 100, "completion_tokens": 100},
        "generation": {"iteration": {"base_s": 1e-3}},
        "training": {"forward": {"per_token_s": 1e-3}, "backward_ratio": 2, "offload_s": 5},
    }
    scenario = write_scenario(tmp_path, "verl", config, **costs)
    plain_s = step_s(predict(scenario))
    # Four samples a GPU, each through the old policy's pass and the three of training.
    padded_s = step_s(predict(scenario, {"use_remove_padding": False}))
    assert padded_s - plain_s == pytest.approx(4 * (512 + 512 - 200) * 1e-3 * 4)
    assert step_s(predict(scenario, {"fsdp_config.param_offload": True})) - plain_s == pytest.approx(2 * 5)


def test_a_larger_queue_is_offered_where_it_fills_only_while_the_trainer_pauses():
    changes = "max_steps=32 gradient_accumulation_steps=72 queue_maxsize=1024 generation.replicas=2"
    costs = "training.optimizer_s=60 training.forward.per_token_s=5e-6 training.forward.base_s=0.005"
    run = call("run", ROOT / "tools/benchmarks/pipeline.yaml", "--set", f"{changes} {costs}", "--repeats", 2)
    assert run["summary"]["mean_queue_depth"]["value"] < 1024 / 2
    assert any(change["key"].endswith("queue_maxsize") for advice in run["advice"] for change in advice["changes"])


def test_credit_that_only_a_slow_trainer_withholds_is_not_named_as_generations_limit(tmp_path):
    config = {
        "total_train_steps": 200,
        "rollout": {"max_head_offpolicyness": 4, "max_concurrent_rollouts": 768, "backend": "sglang:d193p1t1"},
        "train_dataset": {"batch_size": 384},
        "gconfig": {"n_samples": 8, "max_new_tokens": 8192},
        "actor": {"ppo_n_minibatches": 1, "use_decoupled_loss": True, "backend": "fsdp:d64p1t1"},
        "actor.gradient_checkpointing": True,
    }
    workload = {"prompt_tokens": 256, "completion_tokens": {"mean": 2500, "prompt_sigma": 0.5, "sigma": 0.4}}
    hardware = {"gpu": "H100", "model": "Qwen/Qwen3-8B"}
    answer = call("run", write_scenario(tmp_path, "areal", config, workload=workload, hardware=hardware))
    assert answer["bottleneck"] == "generation"
    assert "max_concurrent_rollouts" in answer["limit"]
