"""The script that fits the estimate and the error of a what-if, and how the program applies that error."""

import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist

import pytest
from command_line import PROGRAM, ROOT, call, predict, sweep
from made_logs import verl_log

sys.path.insert(0, str(ROOT))
from tools.accuracy import estimates, what_ifs
from tools.accuracy.fitting import held_out, read_terms
from tools.accuracy.misses import Miss
from tools.accuracy.program import REAL_RUNS

DATA = json.loads(REAL_RUNS.read_text())


def made_pair(index, error):
    change = what_ifs.Change(resizes=False, changes_stack=False, has_unsimulated=False, size=0)
    return what_ifs.Pair(str(index), f"author {index}", change, Miss(error, 0, 0), change, None, 0)


def test_the_fit_finds_the_spread_of_made_up_errors():
    pairs = [made_pair(index, NormalDist(0, 0.2).inv_cdf((index + 0.5) / 200)) for index in range(200)]
    assert what_ifs.fit(pairs)["run"] == pytest.approx(0.2, abs=0.01)


def test_an_authors_own_runs_play_no_part_in_their_terms():
    pairs = [made_pair(0, 0.5), made_pair(1, 0.01), made_pair(2, -0.01)]
    (_, without_first), (_, with_first), _ = held_out(pairs, what_ifs.fit)
    assert without_first["run"] < 0.02 < 0.2 < with_first["run"]


def test_every_real_run_has_its_source_and_every_pair_its_run():
    assert all(run["source"] and run["author"] for run in [*DATA["runs"].values(), *DATA["whole_runs"]])
    assert {pair["from"] for pair in DATA["pairs"]} == set(DATA["runs"])


def test_a_recorded_pair_and_a_whole_run_are_predicted_within_their_intervals(tmp_path):
    pair = next(pair for pair in DATA["pairs"] if pair["name"] == "verl: staleness threshold 0 to 8")
    data = {"runs": {pair["from"]: DATA["runs"][pair["from"]]}, "pairs": [pair]}
    with ThreadPoolExecutor(1) as pool:
        (predicted,) = what_ifs.predict_all(PROGRAM, data, tmp_path, pool)
    assert predicted.under(read_terms(what_ifs.TERMS_FILE)).step.outside == 0
    run = estimates.predict(PROGRAM, next(run for run in DATA["whole_runs"] if run["name"] == "h20-grpo"), tmp_path)
    terms = read_terms(estimates.TERMS_FILE)
    assert run.miss(terms, terms).outside == 0


def test_a_what_if_is_wider_by_the_term_for_its_kind_of_change(tmp_path):
    scenario = tmp_path / "run.yaml"
    call("calibrate", verl_log(tmp_path), "-o", scenario)
    terms = read_terms(what_ifs.TERMS_FILE)
    logged = predict(scenario, repeats=2)["error_sigma"]
    (resized,) = sweep(scenario, "rollout.n", [4], repeats=2)
    size = resized["from_logged_run"]["size"]
    assert resized["error_sigma"] == pytest.approx(math.hypot(logged, terms["resized"], terms["per_size"] * size))
    reach = math.log((1 + resized["gain"]["high"]) / (1 + resized["gain"]["low"])) / 2
    assert reach >= 1.64 * resized["error_sigma"]
