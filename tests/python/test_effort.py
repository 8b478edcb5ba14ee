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


@pytest.mark.parametrize(("in_flight", "limit"), [(4096, 30), (1536, 30), (1152, 1000)])
def test_a_queue_with_no_bound_is_simulated_until_it_settles_or_the_run_ends(tmp_path, in_flight, limit):
    scenario = write_scenario(
        tmp_path,
        "trl-async",
        {"max_inflight_tasks": in_flight, "max_staleness": limit, "token_budget": 0, "save_strategy": "no"}
        | {"per_device_train_batch_size": 1024, "max_steps": 400},
        version="1.9.0",
        workload={"prompt_tokens": 20, "completion_tokens": 100},
        generation={"iteration": {"base_s": 0.03}, "max_num_seqs": 4096},
        training={"forward": {"base_s": 1}},
        weight_sync={"seconds": 0},
    )
    # The second never binds, and is large enough to have the whole run simulated.
    unbounded, roomy = call("sweep", scenario, "--vary", "queue_maxsize=0,900000", "--repeats", 2)["points"]
    assert figure(roomy, "mean_staleness") > 10
    assert figure(unbounded, "mean_staleness") == pytest.approx(figure(roomy, "mean_staleness"), rel=0.03)
    assert figure(unbounded, "drop_fraction") == pytest.approx(figure(roomy, "drop_fraction"), abs=0.03)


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
