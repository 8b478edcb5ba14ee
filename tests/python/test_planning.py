"""Renting, remedies and agents: what tune and compare say beyond the settings."""

import json

import grposim
import pytest
from command_line import ROOT, call, figure, samples_per_step, start, step_s, sweep, write_scenario
from made_logs import verl_log

SCENARIO = ROOT / "scenarios" / "examples" / "heavy_tail.yaml"
QUICK = ("--repeats", 4)
LENGTHS = {"prompt_tokens": 100, "completion_tokens": {"mean": 400, "sigma": 0.3}}
CONFIG = {"num_processes": 2, "gradient_accumulation_steps": 8, "token_budget": 4096, "max_steps": 200}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    blocks = {"workload": LENGTHS, "hardware": {"gpu": "H100", "model": "Qwen3-1.7B"}}
    config = CONFIG | {"max_completion_length": 1024}
    return write_scenario(tmp_path_factory.mktemp("plan"), "trl-async", config, "1.20.0", **blocks)


@pytest.fixture(scope="module")
def rented(plan):
    return call("tune", plan, "--gpus", "2,8", "--gpu", "H100,H200", "--price-per-gpu-hour", "H100=2,H200=30", *QUICK)


def text_of(document):
    return " ".join(str(grposim.Result(document)).split())


def hours(point):
    return figure(point, "wall_time_s") / 3600


def test_each_kind_and_count_is_tuned_and_priced_and_the_cheapest_wins(rented):
    plans = rented["renting"]["plans"]
    assert [(plan["gpu"], plan["count"]) for plan in plans] == [("H100", 2), ("H100", 8), ("H200", 2), ("H200", 8)]
    for plan in plans:
        price = {"H100": 2, "H200": 30}[plan["gpu"]]
        assert plan["price"]["value"] == pytest.approx(price * plan["count"] * hours(plan))
        is_beaten = any(hours(one) < hours(plan) and one["price"]["value"] <= plan["price"]["value"] for one in plans)
        assert plan["on_front"] != is_beaten
        assert samples_per_step(plan) == pytest.approx(samples_per_step(rented["current"]), rel=0.05)
    assert rented["best"]["price"]["value"] == min(plan["price"]["value"] for plan in plans)
    assert "The front of cost against time" in text_of(rented)


def test_a_deadline_takes_the_cheapest_in_time_and_a_budget_the_fastest_within_it(plan, rented):
    few, many = rented["renting"]["plans"][:2]
    words = ("tune", plan, "--gpus", "2,8", "--price-per-gpu-hour", 2, *QUICK)
    timed = call(*words, "--deadline-hours", (hours(few) + hours(many)) / 2)
    assert timed["best"]["gpus"]["total"] == 8
    assert [plan["deadline_odds"] > 0.5 for plan in timed["renting"]["plans"]] == [False, True]
    assert (
        call(*words, "--budget", 2 * max(few["price"]["value"], many["price"]["value"]))["best"]["gpus"]["total"] == 8
    )
    late = call(*words, "--deadline-hours", hours(many) / 10)
    assert (late["renting"]["met"], late["best"]["gpus"]["total"]) == (False, 8)
    assert "No plan is expected to meet the terms" in text_of(late)


def test_the_odds_of_a_deadline_agree_with_the_interval():
    wall_time_s = call("tune", SCENARIO, *QUICK)["best"]["summary"]["wall_time_s"]
    for end, odds in (("low", 0.05), ("value", 0.5), ("high", 0.95)):
        renting = call("tune", SCENARIO, "--deadline-hours", wall_time_s[end] / 3600, *QUICK)["renting"]
        assert renting["plans"][0]["deadline_odds"] == pytest.approx(odds, abs=1e-3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--budget", 100), "--budget needs --price-per-gpu-hour"),
        (("--gpu", "H100,H200", "--price-per-gpu-hour", "H100=2"), "no price for H200"),
        (("--price-per-gpu-hour", "H100=2,3"), "one for each kind"),
        (("--price-per-gpu-hour", "2,5"), "--price-per-gpu-hour"),
        (("--gpus", "1,024"), "group thousands"),
        (("--gpus", "8,"), "a value is missing"),
        (("--deadline-hours", 2, "--set", "max_steps=-1"), "add --set max_steps=STEPS"),
    ],
)
def test_terms_that_cannot_be_held_to_are_refused(plan, words, message):
    done = start("tune", plan, *words, *QUICK)
    assert done.returncode == 2
    assert message in done.stderr


def test_python_takes_lists_and_a_price_for_each_kind(plan, rented):
    prices = {"H100": 2, "H200": 30}
    result = grposim.tune(plan, gpus=[2, 8], gpu=["H100", "H200"], price_per_gpu_hour=prices, repeats=4)
    assert result["renting"] == rented["renting"]


def test_compare_holds_every_framework_to_one_limit_and_saves_the_winner(plan, tmp_path):
    words = ("--frameworks", "verl-fully-async,slime", "--gpus", 4, "--max-staleness-steps", 1.5)
    document = call("compare", plan, *words, "-o", tmp_path / "best.yaml", *QUICK)
    rows = document["points"][1:]
    assert len(rows) == 3
    assert all(figure(row, "mean_staleness_steps") <= 1.5 and row["tuned"] for row in rows)
    assert [row["gain"]["value"] for row in rows] == sorted((row["gain"]["value"] for row in rows), reverse=True)
    assert call("run", tmp_path / "best.yaml", *QUICK)["summary"] == rows[0]["summary"]
    assert call("launch", tmp_path / "best.yaml")["memory"]["fit"] == "fits"
    assert "The settings of each" in text_of(document)


def test_a_stall_comes_first_with_what_mending_it_gains_and_the_settings_for_afterwards():
    clean = call("tune", SCENARIO, "--max-drop-fraction", 1, *QUICK)["best"]
    document = call("tune", SCENARIO, "--set", "training.other_s=30", "--max-drop-fraction", 1, *QUICK)
    remedy = document["remedies"][0]
    assert (remedy["cost"], remedy["leads"]) == ("training.other_s", True)
    expected = figure(clean, "tokens_per_second") / figure(document["current"], "tokens_per_second")
    assert 1 + remedy["gain"]["value"] == pytest.approx(expected, rel=0.1)
    assert "max_inflight_tasks" in {change["key"] for change in remedy["then"]}
    assert 0 < text_of(document).index("Mend first") < text_of(document).index("Until then")


def test_a_run_outside_the_limits_is_never_slowed_for_nothing():
    document = call("tune", SCENARIO, "--set", "training.other_s=300", "--set", "max_staleness=1", *QUICK)
    assert document["limits"]["met"] or document["best"]["gain"]["value"] >= 0


def agent(folder, pool, **scoring):
    """A rollout takes two turns of 0.1 s and a call of 1.8 s, and the trainer takes 16 of them in a second."""
    blocks = {
        "workload": {"completion_tokens": 100, "prompt_tokens": 300, "tools": {"calls": 1, "seconds": 1.8}}
        | ({"environments": pool} if pool else {}),
        "generation": {"iteration": {"base_s": 1e-3}},
        "training": {"forward": {"base_s": 1}, "backward_ratio": 0},
        "weight_sync": {"seconds": 0},
        "scoring": scoring or {"per_group_s": 0},
    }
    config = {"group_size": 1, "batch.groups_per_update": 16, "slots.limit": 64, "credit.run_ahead": 8, "steps": 200}
    return write_scenario(folder, "custom", config, **blocks)


def test_tune_comes_close_to_the_most_concurrency_that_the_limit_on_drops_allows(tmp_path):
    config = {"max_inflight_tasks": 3072, "max_staleness": 4, "token_budget": 0, "per_device_train_batch_size": 4}
    config |= {"gradient_accumulation_steps": 8, "num_processes": 32, "max_completion_length": 4096, "max_steps": 60}
    iteration = {"base_s": 7e-3, "per_sequence_s": 1e-4, "per_context_token_s": 5e-8}
    scenario = write_scenario(
        tmp_path,
        "trl-async",
        config,
        "1.9.0",
        workload={"prompt_tokens": 256, "completion_tokens": {"median": 900, "prompt_sigma": 0.4, "sigma": 0.4}},
        generation={"replicas": 96, "iteration": iteration},
        training={"forward": {"base_s": 0.02, "per_token_s": 3e-5}},
        weight_sync={"seconds": 1},
    )
    points = sweep(scenario, "max_inflight_tasks", range(1024, 1537, 64), repeats=4)
    fastest = max(figure(point, "tokens_per_second") for point in points if figure(point, "drop_fraction") <= 0.05)
    assert figure(call("tune", scenario)["best"], "tokens_per_second") > 0.97 * fastest


def test_an_agents_pool_follows_littles_law(tmp_path):
    use = call("run", agent(tmp_path, 64), *QUICK)["agent"]
    assert use["median_rollout_s"] == pytest.approx(2, rel=0.01) == use["p99_rollout_s"]
    assert use["in_use"] == pytest.approx(2 * 16, rel=0.05) == use["smallest_pool"]
    assert use["wait_s"] == 0
    small = call("tune", agent(tmp_path, 8), "--set", "slots.limit=16", *QUICK)
    assert small["agent"]["in_use"] == pytest.approx(8, rel=0.02)
    assert small["agent"]["wait_s"] == pytest.approx(2, rel=0.05)
    assert "workload.environments" in {remedy["cost"] for remedy in small["remedies"]}


def test_a_judges_limit_in_tokens_sets_the_pace(tmp_path):
    document = call("run", agent(tmp_path, None, tokens_per_minute=60_000, per_sample_s=0.01), *QUICK)
    # A sample has 300 + 2 * 100 tokens, so two pass in a second.
    assert step_s(document) == pytest.approx(16 / 2, rel=0.02)
    assert "scoring.tokens_per_minute" in document["limit"]


def test_a_log_that_cuts_most_completions_says_that_its_time_buys_little(tmp_path):
    log = verl_log(tmp_path, metrics={"response_length/clip_ratio": 0.8})
    for command in ("replay", "tune"):
        assert "Check first 80% of the completions are cut" in text_of(call(command, log, *QUICK))
    assert "no_signal" not in json.dumps(call("replay", verl_log(tmp_path), *QUICK)["findings"])


def test_a_staleness_that_buys_no_speed_is_offered_away():
    changes = {"framework": "areal", "max_head_offpolicyness": 8, "training.forward.per_token_s": 1e-3}
    document = call("run", SCENARIO, *(f"--set={key}={value}" for key, value in changes.items()), *QUICK)
    offer = document["advice"][-1]
    assert offer["trades"] == "freshness"
    assert offer["staleness_steps_change"] < -4
    assert offer["gain"]["value"] > -0.015


def test_fp8_and_speculation_are_listed_with_their_price_and_never_recommended(tmp_path):
    config = {"data.train_batch_size": 8, "actor_rollout_ref.actor.ppo_mini_batch_size": 8}
    config |= {"data.max_response_length": 4096, "actor_rollout_ref.actor.use_dynamic_bsz": True}
    blocks = {"workload": {"completion_tokens": 4000}, "hardware": {"gpu": "H100", "model": "Qwen3-14B"}}
    scenario = write_scenario(tmp_path, "verl", config, **blocks)
    document = call("tune", scenario, "--set", "rollout.tensor_model_parallel_size=2", *QUICK)
    offered = {offer["changes"][0]["short_key"]: (offer["trades"], offer["needs"]) for offer in document["further"]}
    assert offered["rollout.quantization"] == ("precision", "nothing")
    assert offered["generation.speculation.method"] == ("nothing", "draft_model")
    assert not set(offered) & {change["short_key"] for change in document["best"]["changes"]}


def test_a_short_key_is_one_that_set_takes(tmp_path):
    config = {"actor_rollout_ref.rollout.enforce_eager": True, "data.train_batch_size": 256}
    blocks = {"workload": LENGTHS, "hardware": {"gpu": "H100", "model": "Qwen3-1.7B"}}
    scenario = write_scenario(tmp_path, "verl", config, **blocks)
    best = call("tune", scenario, "--repeats", 2)["best"]
    assert "enforce_eager" in {change["short_key"] for change in best["changes"]}
    words = [f"--set={change['short_key']}={json.dumps(change['value'])}" for change in best["changes"]]
    assert call("run", scenario, *words, "--repeats", 2)["summary"] == best["summary"]


@pytest.fixture(scope="module")
def sketch(tmp_path_factory):
    file = tmp_path_factory.mktemp("sketch") / "verl.yaml"
    call("init", "verl", "--gpu", "H100", "--model", "Qwen/Qwen3-1.7B", "-o", file)
    return file


def test_a_pinned_degree_of_parallelism_holds_on_the_gpus_to_plan_for(sketch):
    key = "actor_rollout_ref.rollout.tensor_model_parallel_size"
    best = call("tune", sketch, "--gpus", 4, "--set", f"{key}=2", "--repeats", 2)["best"]
    assert (best["config"][key], best["gpus"]["total"]) == (2, 4)


def test_compare_keeps_the_values_that_name_its_rows(sketch):
    key = "actor_rollout_ref.rollout.gpu_memory_utilization"
    points = call("compare", sketch, "--vary", f"{key}=0.2,0.3", "--gpus", 2, "--repeats", 2)["points"]
    assert sorted(point["config"][key] for point in points if point["name"].startswith(key)) == [0.2, 0.3]


def test_a_gpu_that_is_not_on_offer_needs_no_price(plan):
    document = call("tune", plan, "--gpu", "H200,B200", "--price-per-gpu-hour", "H200=3,B200=5", "--repeats", 2)
    assert document["best"]["price"]["value"] > 0
    assert "price" not in document["current"]


def test_a_budget_is_not_lowered_below_the_longest_prompt(tmp_path):
    file = tmp_path / "areal.yaml"
    call("init", "areal", "--gpu", "H100", "--gpus", 4, "--model", "Qwen/Qwen3-4B", "-o", file)
    prompts = "workload.prompt_tokens={median: 300, sigma: 1, max: 8000}"
    budget = "actor.mb_spec.max_tokens_per_mb"
    file.write_text(file.read_text().replace("config:\n", f"config:\n  {budget}: 65536\n", 1))
    config = call("tune", file, "--set", prompts, "--repeats", 2)["best"]["config"]
    assert 8000 + config["gconfig.max_new_tokens"] <= config[budget] < 65536


def test_a_winner_that_does_not_fit_is_not_saved(tmp_path):
    call("init", "slime", "--gpu", "H100", "--gpus", 4, "--model", "Qwen/Qwen3-32B", "-o", tmp_path / "big.yaml")
    done = start("compare", tmp_path / "big.yaml", "--frameworks", "areal", "-o", tmp_path / "won.yaml", "--repeats", 2)
    assert done.returncode == 3
    assert not (tmp_path / "won.yaml").exists()


def test_a_plan_whose_sizes_are_one_text_can_be_explored(tmp_path):
    words = ["--framework", "areal", "--gpus", 4, "--samples-per-step", 64, "-o", tmp_path / "areal.yaml"]
    call("init", "--gpu", "H100", "--model", "Qwen3-1.7B", *words)
    assert call("tune", tmp_path / "areal.yaml", "--gpus", 8, "--repeats", 1, "--explore")["explorer"]["points"]
