"""What the commands print: the terminal's text, CSV, colour, the progress bar and Ctrl-C."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import signal
import subprocess

import pytest
from program import PROGRAM, QUICK, ROOT, RUN, SCENARIO, document_of, number_in, output_of, scenario_named

ESTIMATE = ("estimate", "--gpu", "H100", "--model", "Qwen/Qwen3-8B")
SWEEP = ("sweep", SCENARIO, "--vary", "max_staleness=0,2,4", *QUICK)
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
ERASE = "\r\x1b[K"


def flowing(text):
    return " ".join(text.split())


def figure_after(label, text):
    return number_in(flowing(text).split(label, 1)[1])


def rows_of(*words, cwd=ROOT):
    return list(csv.DictReader(io.StringIO(output_of(*words, "--csv", cwd=cwd))))


@contextlib.contextmanager
def on_terminal(words, stream, **variables):
    """Starts the program with one stream on a terminal. Gives the process, and the terminal's output in pieces."""
    near, far = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"} | variables
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: far}
    process = subprocess.Popen([PROGRAM, *map(str, words)], cwd=ROOT, env=environment, **streams)
    os.close(far)

    def pieces():
        # Linux reports a closed terminal as an error, not as the end of a file.
        with contextlib.suppress(OSError):
            while piece := os.read(near, 65536):
                yield piece

    try:
        yield process, pieces()
    finally:
        process.kill()
        process.wait()
        os.close(near)


def terminal_text(words, stream, **variables):
    with on_terminal(words, stream, **variables) as (process, pieces):
        text = b"".join(pieces).decode()
        assert process.wait() == 0
    return text.replace("\r\n", "\n")


@pytest.mark.parametrize(
    "words",
    [
        ("run", SCENARIO, "--price-per-gpu-hour", "2.5", *QUICK),
        ("replay", RUN, "--set", "max_staleness=8", *QUICK),
        ("inspect", RUN),
        SWEEP,
        (*SWEEP, "--vary", "max_inflight_tasks=16", "--vary", "generation.iteration.per_context_token_s=1e-7"),
        ("tune", SCENARIO, *QUICK),
        ("compare", SCENARIO, "--price-per-gpu-hour", "2.5", *QUICK),
        ("validate", RUN, RUN, *QUICK),
        ("validate", SCENARIO, RUN, *QUICK),
        ("watch", RUN, "--once", "--plan", SCENARIO, "--given", "max_steps=9000", *QUICK),
        ESTIMATE,
        ("options",),
        ("options", "trl-async"),
        ("options", "verl-fully-async"),
    ],
    ids=lambda words: words[0],
)
def test_piped_text_is_plain_and_fits_one_screen(words):
    text = output_of(*words)
    assert 5 < len(text.splitlines()) <= 45
    assert max(map(len, (text + output_of(*words, "--details")).splitlines())) <= 100
    assert "\x1b" not in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_run_opens_with_the_documents_figures():
    document = document_of("run", SCENARIO, *QUICK)
    opening = flowing(output_of("run", SCENARIO, *QUICK))
    summary = document["summary"]
    assert figure_after("Step time", opening) == pytest.approx(summary["seconds_per_step"]["value"], rel=0.005)
    assert figure_after("90% interval", opening) == pytest.approx(summary["seconds_per_step"]["low"], rel=0.005)
    assert figure_after("as stale, so", opening) == pytest.approx(summary["wasted_token_fraction"]["value"], abs=0.005)
    assert document["limit"] in opening
    assert document["advice"]
    for advice in document["advice"]:
        change = advice["changes"][-1]
        shown = figure_after(f"{change['key']}={change['value']}:", opening)
        assert shown == pytest.approx(advice["gain"]["value"], abs=0.005)


def test_tune_ends_with_the_commands_that_start_the_run():
    words = ("tune", SCENARIO, *QUICK)
    document, text = document_of(*words), output_of(*words)
    commands = document["launch"]["commands"]
    assert [line[2:] for line in text.splitlines()[-len(commands) :]] == commands
    assert f"--max_inflight_tasks {document['best']['changes'][0]['value']} " in " ".join(commands)
    assert figure_after("Gain", text) == pytest.approx(document["best"]["gain"]["value"], abs=0.005)
    assert "over the current, automatic 96" in flowing(text)


def test_a_recommended_split_names_the_accumulation_that_keeps_the_batch():
    words = ("tune", SCENARIO, "--gpus", 6, "--set", "max_steps=12", *QUICK)
    changes = {change["key"]: change["paste"] for change in document_of(*words)["best"]["changes"]}
    assert changes["gradient_accumulation_steps"] in flowing(output_of(*words)).split("trained tokens/s")[0]


def test_tune_says_when_nothing_meets_the_limits():
    text = flowing(output_of("tune", SCENARIO, "--vary", "max_inflight_tasks=64,96", *QUICK))
    assert "Nothing that was tried meets the limits (at most 5% dropped)" in text
    assert "Recommended" not in text


def test_tune_shows_the_fastest_point_that_the_limits_exclude():
    text = flowing(output_of("tune", SCENARIO, "--vary", "max_inflight_tasks=4,24", *QUICK))
    assert "Recommended max_inflight_tasks=4 " in text
    assert "Without the limits (at most 5% dropped), the choice would be max_inflight_tasks=24" in text


def test_tune_explains_a_recommendation_that_is_slower():
    words = ("tune", SCENARIO, "--set", "max_inflight_tasks=32", "--vary", "max_inflight_tasks=4,32", *QUICK)
    text = flowing(output_of(*words))
    assert figure_after("Gain", text) < 0
    assert "keep them, or raise --max-drop-fraction" in text


def test_tune_names_the_doubt_and_the_probe_run(tmp_path):
    output_of("calibrate", RUN, "-o", tmp_path / "fitted.yaml")
    words = ("tune", tmp_path / "fitted.yaml", "--vary", "max_inflight_tasks=12,64", "--max-drop-fraction", "1")
    document, text = document_of(*words), flowing(output_of(*words))
    probe = document["probe"]
    value = document["points"][probe["point"]]["config"]["max_inflight_tasks"]
    named = f"max_inflight_tasks={value}" if probe["point"] == probe["rival"] else "the recommended settings"
    assert f"To settle it, run {named}" in text
    assert f"for {probe['steps']} steps" in text
    assert f"({document['best']['doubt']['key']})" in text


def test_a_gpu_search_ends_with_the_launcher_and_the_server():
    words = ("tune", SCENARIO, "--gpus", "3", "--price-per-gpu-hour", "2", "--set", "max_steps=12", *QUICK, "--details")
    gpus, text = document_of(*words)["best"]["gpus"], output_of(*words)
    assert f"--num_processes {gpus['training']} " in text
    assert f"--data-parallel-size {gpus['generation']} " in text
    assert re.search(r"GPU-hours +.*run", text)
    assert max(map(len, text.splitlines())) <= 100


def test_a_point_that_would_fail_is_explained_and_has_no_figures():
    failure = document_of(*SWEEP)["points"][0]["failure"]
    assert f"at max_staleness=0: {failure}" in flowing(output_of(*SWEEP))
    row = rows_of(*SWEEP)[0]
    assert (row["failure"], row["seconds_per_step"], row["gain"]) == (failure, "", "")


def test_what_the_log_lacks_is_not_zero():
    assert document_of("inspect", RUN)["model"] is None
    assert "Model not in the log" in flowing(output_of("inspect", RUN))
    assert {row["seconds"] for row in rows_of("inspect", RUN)} == {""}


def test_replay_puts_each_metric_beside_the_recorded_one():
    metrics, text = document_of("replay", RUN, *QUICK)["metrics"], output_of("replay", RUN, *QUICK, "--details")
    assert metrics
    for name, metric in metrics.items():
        recorded, simulated, error = re.search(
            rf"^  {re.escape(name)} +(\S+) +(\S+) +(\S+)", text, re.MULTILINE
        ).groups()
        assert number_in(recorded) == pytest.approx(sum(metric["recorded"]) / len(metric["recorded"]), rel=0.005)
        assert number_in(simulated) == pytest.approx(metric["simulated_mean"], rel=0.005)
        assert number_in(error) == pytest.approx(metric["error"], abs=0.005)
    assert len(rows_of("replay", RUN, *QUICK)) == sum(len(metric["steps"]) for metric in metrics.values())


@pytest.mark.parametrize("words", [("init", "--gpu", "H100", "--model", "Qwen/Qwen3-4B"), ("calibrate", RUN)], ids=str)
def test_a_printed_scenario_runs_as_it_is(words, tmp_path):
    (tmp_path / "printed.yaml").write_text(output_of(*words), encoding="utf-8")
    run = ("run", tmp_path / "printed.yaml", "--set", "max_steps=8", *QUICK)
    assumed = [cost["key"] for cost in document_of(*run)["costs"] if cost["source"] == "assumed"]
    text = output_of(*run, "--details")
    assert assumed
    for key in assumed:
        assert re.search(rf"^  {re.escape(key)}  +assumed ", text, re.MULTILINE)


def test_warnings_are_shown():
    words = ("run", SCENARIO, "--repeats", "1")
    warnings = document_of(*words)["warnings"]
    assert warnings
    assert all(warning in flowing(output_of(*words)) for warning in warnings)


def test_estimates_are_called_estimates():
    assert "estimates from data sheets, not measurements" in output_of(*ESTIMATE)
    expected = document_of(*ESTIMATE)["output_tokens_per_second"]
    assert float(rows_of(*ESTIMATE)[0]["output_tokens_per_second_high"]) == expected["high"]


def test_csv_holds_the_documents_numbers_exactly():
    points, rows = document_of(*SWEEP)["points"], rows_of(*SWEEP)
    assert [int(row["max_staleness"]) for row in rows] == [0, 2, 4]
    for point, row in zip(points[1:], rows[1:], strict=True):
        for key, figure in (point["summary"] | {"gain": point["gain"]}).items():
            assert [float(row[key + end]) for end in ("", "_low", "_high")] == list(figure.values())


@pytest.mark.parametrize("name", ['=SUM(1,2)&"x".yaml', "+1.yaml", "@a.yaml", " =1.yaml", "\t=1.yaml", "\n-1.yaml"])
def test_a_name_cannot_become_a_formula(name, tmp_path):
    (row,) = rows_of("run", scenario_named(tmp_path, name), *QUICK, cwd=tmp_path)
    assert row["name"] == "'" + re.sub(r"\s", " ", name)
    assert row["framework"] == "trl-async"


def test_text_from_a_log_cannot_steer_the_terminal(tmp_path):
    folder = tmp_path / ("run\x1b[2J\r\x9b\u202e" + "x" * 150)
    folder.mkdir()
    (folder / "trainer_state.json").write_bytes((ROOT / RUN / "trainer_state.json").read_bytes())
    config = json.loads((ROOT / RUN / "config.json").read_text()) | {"model_name_or_path": "a\x1b]0;title\x07b"}
    (folder / "config.json").write_text(json.dumps(config))
    text = output_of("inspect", folder.name, cwd=tmp_path)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert r"run\x1b[2J\x0d\u009b\u202e" in text
    assert re.search(r"Model +a\S*b\n", text)
    # A path is never broken, so only its own line may run over.
    assert all("x" * 150 in line for line in text.splitlines() if len(line) > 100)


def test_colour_is_for_terminals_that_want_it():
    plain = output_of(*SWEEP)
    coloured = terminal_text(SWEEP, "stdout")
    assert coloured != plain
    assert COLOUR.sub("", coloured) == plain
    assert terminal_text(SWEEP, "stdout", NO_COLOR="1") == plain
    assert terminal_text(SWEEP, "stdout", TERM="dumb") == plain


def test_the_progress_bar_is_for_terminals_and_erases_itself():
    shown = terminal_text(SWEEP, "stderr")
    assert re.match(r"\rsimulating \[.{24}\] 1/\d+", shown)
    assert shown.endswith(ERASE)
    assert "\n" not in shown
    assert subprocess.run([PROGRAM, *SWEEP], cwd=ROOT, capture_output=True, check=True).stderr == b""


def test_ctrl_c_gives_status_130_and_leaves_no_file(tmp_path):
    words = ("tune", SCENARIO, "--repeats", "1000", "--jobs", "1", "--report", tmp_path / "report.html")
    with on_terminal(words, "stderr") as (process, pieces):
        shown = next(pieces)  # The bar shows that the work has begun.
        process.send_signal(signal.SIGINT)
        shown += b"".join(pieces)
        assert process.wait() == 130
    assert ERASE + "grposim: " in shown.decode()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["実験のx", "e\u0301" * 7], ids=["wide letters", "combining marks"])
def test_a_name_takes_the_columns_that_a_terminal_gives_it(tmp_path, name):
    def page(stem):
        files = scenario_named(tmp_path, f"{stem}.yaml"), scenario_named(tmp_path, "b.yaml")
        return output_of("compare", *files, "--repeats", 1, "--set", "max_steps=8", cwd=tmp_path)

    assert page(name).replace(name, "q" * 7) == page("q" * 7)
