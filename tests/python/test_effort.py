"""Searches that spend simulations where they matter, and runs at the simulator's limits."""

import csv

import pytest
from command_line import ROOT, call, figure, start, write_scenario
from program import output_of

LARGE = ROOT / "tools/benchmarks/large.yaml"
PAST_THE_LIMIT = 2_000_000


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    path = tmp_path_factory.mktemp("effort") / "calibrated.yaml"
    call("calibrate", ROOT / "replay/examples/heavy_tail", "--output", path)
    return path


def test_a_race_chooses_as_well_as_a_full_search_from_fewer_simulations(calibrated):
    raced, full = call("tune", calibrated), call("tune", calibrated, "--repeats", 40)
    rates = {str(point["config"]): figure(point, "tokens_per_second") for point in full["points"] if point["summary"]}
    chosen = raced["best"]
    assert rates[str(chosen["config"])] == pytest.approx(figure(full["best"], "tokens_per_second"), rel=0.02)
    assert chosen["repeats"] == 40
    assert sum(point["repeats"] for point in raced["points"]) < 0.6 * 40 * len(full["points"])


def test_a_race_gives_one_result_on_any_number_of_cores(calibrated):
    assert call("tune", calibrated, "--jobs", 1) == call("tune", calibrated, "--jobs", 3)


def test_100000_in_flight_are_predicted_from_a_part_of_the_fleet():
    (point,) = call("sweep", LARGE, "--vary", "max_inflight_tasks=100000", "--repeats", 1)["points"]
    assert point["part_simulated"] == {"replicas": 16, "of": 256}
    assert figure(point, "seconds_per_step") > 0


def test_beside_a_run_in_waves_a_listed_gain_is_that_of_the_whole_fleet():
    fleet = "generation.replicas=32 num_processes=64 gradient_accumulation_steps=32"
    waves = ["--set", f"{fleet} max_inflight_tasks=8192 queue_maxsize=2048 max_steps=32", "--repeats", 1]
    answer = call("run", LARGE, *waves)
    assert "part_simulated" not in answer
    assert len(answer["advice"]) >= 3
    for advice in answer["advice"][:3]:
        changes = " ".join(f"{change['key']}={change['value']}" for change in advice["changes"])
        changed = call("sweep", LARGE, *waves, "--set", changes, "--vary", "max_steps=32")["points"][0]
        gain = figure(changed, "tokens_per_second") / figure(answer, "tokens_per_second") - 1
        assert advice["gain"]["value"] == pytest.approx(gain, abs=0.005)


def behind_a_slow_trainer(tmp_path, **config):
    """The servers make more than the trainer takes, and nothing bounds the queue."""
    scenario = write_scenario(
        tmp_path,
        "trl-async",
        {"queue_maxsize": 0, "max_inflight_tasks": 4096, "token_budget": 0, "save_strategy": "no"}
        | {"per_device_train_batch_size": 1024, "max_steps": 1000}
        | config,
        version="1.9.0",
        workload={"prompt_tokens": 20, "completion_tokens": 100},
        generation={"iteration": {"base_s": 0.03}, "max_num_seqs": 4096},
        training={"forward": {"base_s": 1}},
        weight_sync={"seconds": 0},
    )
    return call("sweep", scenario, "--vary", "weight_sync_steps=1", "--repeats", 2)


def test_an_unbounded_queue_is_simulated_until_staleness_stops_it(tmp_path):
    (point,) = behind_a_slow_trainer(tmp_path, max_staleness=30)["points"]
    assert figure(point, "mean_staleness") == pytest.approx(30, abs=1)
    surplus = 1 - figure(point, "tokens_per_second") / figure(point, "generated_tokens_per_second")
    assert surplus > 0.4
    assert figure(point, "drop_fraction") == pytest.approx(surplus, abs=0.06)


def test_a_queue_that_outgrows_the_simulated_steps_is_named(tmp_path):
    answer = behind_a_slow_trainer(tmp_path, max_staleness=1000, max_inflight_tasks=1536)
    assert "still growing after the 400 steps" in str(answer)


def test_a_limit_of_the_simulator_is_no_failure_of_the_run(tmp_path):
    scenario = write_scenario(
        tmp_path,
        "trl-async",
        {"max_steps": 8},
        version="1.9.0",
        workload={"prompt_tokens": 20, "completion_tokens": 100},
        generation={"iteration": {"base_s": 0.01}},
        training={"forward": {"base_s": 0.1}},
    )
    words = ["sweep", scenario, "--vary", f"max_inflight_tasks=8,{PAST_THE_LIMIT}", "--repeats", "1"]
    simulated, refused = call(*words)["points"]
    assert simulated["summary"]
    assert "the simulator's limit" in refused["refusal"]
    assert not refused.get("failure")
    table = output_of(*words, "--csv").splitlines()
    assert [bool(row["refusal"]) for row in csv.DictReader(table)] == [False, True]
    page = output_of(*words)
    assert "not simulated" in page
    assert "would fail" not in page
    assert start("run", scenario, "--set", f"max_inflight_tasks={PAST_THE_LIMIT}").returncode == 2
