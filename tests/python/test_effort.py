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


def test_a_run_in_waves_is_predicted_from_the_whole_fleet_and_still_gets_advice():
    smaller = "generation.replicas=64 num_processes=128 max_inflight_tasks=4096 queue_maxsize=2048 max_steps=32"
    answer = call("run", LARGE, "--set", f"{smaller} weight_sync_steps=4", "--repeats", 4)
    assert "part_simulated" not in answer
    assert answer["bottleneck"] == "training"
    (more_trainers,) = [advice for advice in answer["advice"] if advice["extra_gpus"] == 128]
    assert 0.2 < more_trainers["gain"]["value"] < 1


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
