"""Logs as spreadsheets, notebooks and pastes leave them; and files that must not be misread or written over."""

import json
import struct
import zlib

import pytest
from command_line import ROOT, call, start

SCENARIO = ROOT / "scenarios" / "examples" / "heavy_tail.yaml"
BLOCK_BYTES, HEADER_BYTES = 32768, 7


def inspect(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return call("inspect", tmp_path / name)


def table(times):
    return "step,loss,timestamp\n" + "".join(f"{step},0.1,{time}\n" for step, time in enumerate(times, 1))


@pytest.mark.parametrize(
    "times",
    [
        ["46009.25", "46009.75", "46010.25"],
        ["12/12/2025 06:00:00", "12/12/2025 18:00:00", "13/12/2025 06:00:00"],
        ["12/12/2025 6:00:00 AM", "12/12/2025 6:00:00 PM", "12/13/2025 6:00:00 AM"],
        ["05.12.2025 06:00:00", "05.12.2025 18:00:00", "06.12.2025 06:00:00"],
        ["05/12/2025 12:00:00 AM", "05/12/2025 12:00:00 PM"],
    ],
)
def test_dates_give_the_same_clock_however_they_are_written(tmp_path, times):
    assert inspect(tmp_path, "log.csv", table(times))["seconds_per_step"] == pytest.approx(12 * 3600)


def test_a_date_that_is_ambiguous_or_unreadable_names_its_column(tmp_path):
    (tmp_path / "log.csv").write_text(table(["05/12/2025 18:00:00", "06/12/2025 06:00:00"]))
    done = start("inspect", tmp_path / "log.csv")
    assert done.returncode == 2
    assert "'timestamp'" in done.stderr
    assert "'timestamp'" in inspect(tmp_path, "log.csv", table(["5 Dec 18h", "6 Dec 6h"]))["warnings"][0]


def field(number, data):
    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    return varint(number << 3 | 2) + varint(len(data)) + data


def append_record(file, data):
    """LevelDB's log format, which W&B writes."""
    first = True
    while first or data:
        if (room := BLOCK_BYTES - len(file) % BLOCK_BYTES) < HEADER_BYTES:
            file += bytes(room)
            continue
        part, data = data[: room - HEADER_BYTES], data[room - HEADER_BYTES :]
        kind = bytes([(2 if data else 1) if first else (3 if data else 4)])
        file += struct.pack("<IH", zlib.crc32(kind + part), len(part)) + kind + part
        first = False


def test_a_wandb_record_is_read_wherever_a_block_ends_in_it(tmp_path):
    file = bytearray(b":W&B\xe1\xbe\0")
    steps = 100
    for step in range(1, steps + 1):
        # A record of another kind, which leaves `step - 1` bytes of the block. The next is shorter than `steps`.
        filler_bytes = BLOCK_BYTES - len(file) % BLOCK_BYTES - HEADER_BYTES - (step - 1)
        append_record(file, field(4, bytes(filler_bytes - 4)))
        metrics = {"train/global_step": step, "train/completion_length": 100}
        items = [field(1, key.encode()) + field(16, str(value).encode()) for key, value in metrics.items()]
        append_record(file, field(2, b"".join(field(1, item) for item in items)))
        if (left := BLOCK_BYTES - len(file) % BLOCK_BYTES) < steps:
            append_record(file, field(4, bytes(left)))
    (tmp_path / "run-a.wandb").write_bytes(file)
    document = call("inspect", tmp_path / "run-a.wandb")
    assert (document["steps_logged"], document["warnings"]) == (steps, [])


@pytest.mark.parametrize(
    "words",
    [
        ("--vary", "max_inflight_tasks=512,1,024"),
        ("--vary", "max_inflight_tasks=8,192,16,384"),
        ("--vary", "max_staleness=1", "--set", "workload.prompt_tokens=[1,024]"),
        ("--vary", "max_staleness=1", "--set", "workload.prompt_tokens=[1,536, 2,560]"),
    ],
)
def test_a_comma_that_groups_thousands_does_not_split_a_list(words):
    done = start("sweep", SCENARIO, *words)
    assert done.returncode == 2
    assert "thousands" in done.stderr


@pytest.mark.parametrize(
    ("first_step", "progress"), [(1, "[4/4 01:00, Epoch 0/1]"), (11, "[14/20 01:00 < 01:30, 0.07 it/s]")]
)
def test_a_notebooks_table_and_progress_line_are_read(tmp_path, first_step, progress):
    rows = "".join(f"<tr><td>{first_step + i}</td><td>0.1</td><td>200.000000</td></tr>\n" for i in range(4))
    html = (
        f"<progress></progress>{progress}<table><tr><th>Step</th><th>Training Loss</th><th>completion_length</th></tr>"
    )
    outputs = [{"text": ["Num GPUs = 2\n"]}, {"data": {"text/html": [html, rows, "</table>"]}}]
    document = inspect(tmp_path, "train.ipynb", json.dumps({"cells": [{"cell_type": "code", "outputs": outputs}]}))
    assert (document["steps_logged"], document["seconds_per_step"]) == (4, 15)
    assert document["mean_completion_tokens"] == 200
    assert {option["key"]: option["text"] for option in document["options"]}["num_processes"] == "2"


@pytest.mark.parametrize(
    ("text", "framework", "steps", "step_s"),
    [
        ("- timing_s/gen:40\n- timing_s/step:60\n\n- timing_s/gen: 50\n- timing_s/step: 80\n", "verl", 2, 70),
        ("".join(f"Training Progress: {n}%| | {n}/100 [0{n}:00<1:30:00, 60s/it]\n" for n in range(4)), "verl", 3, 60),
        ("  • Loss: 0.04\n  • Total step time: 80.00s\n  • policy_training: 28.00s (35.0%)\n" * 2, "nemo-rl", 2, 80),
        ("rollout.py:9 - perf 0: {'perf/rollout_time': 150.0, 'rollout/response_len/mean': 9}\n", "slime", 1, None),
        (
            "2%| | 4/200 [01:00<49:00, 15.00s/it]\n" + "".join(f"{{'loss': {n}, 'epoch': 0}}\n" for n in range(9)),
            "trl",
            9,
            15,
        ),
    ],
)
def test_a_few_lines_are_enough(tmp_path, text, framework, steps, step_s):
    document = inspect(tmp_path, "paste.txt", text)
    assert (document["framework"], document["steps_logged"], document["seconds_per_step"]) == (framework, steps, step_s)


def test_a_log_with_no_finished_step_shows_its_options(tmp_path):
    (tmp_path / "train.log").write_text("Gradient Accumulation steps = 4\n")
    done = start("inspect", tmp_path / "train.log")
    assert "no step has finished" in done.stderr
    assert "gradient_accumulation_steps=4" in done.stderr


def test_writing_over_a_file_keeps_its_permissions(tmp_path):
    trace = tmp_path / "trace.json"
    trace.touch(0o600)
    call("run", SCENARIO, "--repeats", 1, "--set", "max_steps=4", "--trace", trace)
    assert trace.stat().st_size > 0
    assert trace.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [trace]


@pytest.mark.parametrize(("name", "named"), [("kept.yaml", "read-only"), ("n" * 255, "cannot write")])
def test_an_output_that_cannot_be_written_is_found_before_the_input_is_read(tmp_path, name, named):
    (tmp_path / "kept.yaml").touch(0o444)
    done = start("calibrate", tmp_path / "missing.log", "-o", tmp_path / name)
    assert done.returncode == 2
    assert named in done.stderr
