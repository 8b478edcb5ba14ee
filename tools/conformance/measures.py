"""What every driver reads off a run's event file: the steady window, the servers' load, and how late the host was."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

Event = dict[str, Any]

MAX_MEAN_LAG_MS = 4.0
MAX_LAG_MS = 250.0
MAX_OVERRUN_FRACTION = 0.015


def load(path: Path) -> dict[str, list[Event]]:
    events = defaultdict(list)
    for line in path.read_text().splitlines():
        event = json.loads(line)
        events[event["kind"]].append(event)
    return events


def mean(values: Iterable[float]) -> float | None:
    items = list(values)
    return fmean(items) if items else None


def histogram(values: Iterable[int]) -> dict[str, int]:
    return {str(value): count for value, count in sorted(Counter(values).items())}


def steady_window(step_ends: list[float]) -> tuple[float, float, int]:
    """The start, end and number of the steps after the first quarter."""
    skipped = len(step_ends) // 4
    return step_ends[skipped - 1], step_ends[-1], len(step_ends) - skipped


def between(events: dict[str, list[Event]], start: float, end: float) -> dict[str, list[Event]]:
    return defaultdict(list, {kind: [e for e in items if start < e["t"] <= end] for kind, items in events.items()})


def server_figures(probes: list[Event]) -> dict[str, Any]:
    first, last = probes[0], probes[-1]
    return {
        "generated_tokens_per_s": (last["tokens"] - first["tokens"]) / (last["t"] - first["t"]),
        "server_mean_running": mean(p["running"] for p in probes),
        "server_mean_waiting": mean(p["waiting"] for p in probes),
        "server_mean_context_tokens": mean(p["context_tokens"] for p in probes),
        "server_preemptions": last["preemptions"] - first["preemptions"],
    }


def timing_quality(
    events: dict[str, list[Event]],
    start: float,
    end: float,
    probed: Sequence[str],
    padded: Sequence[str],
    excused: Sequence[str] = (),
) -> dict[str, Any]:
    """How far the host kept the run from the world's costs. The last three arguments name kinds of event."""
    inside = between(events, start, end)
    lag, cpu = {}, {}
    for kind in probed:
        lags = sorted(1000 * p["lag_s"] for p in inside[kind])
        lag[kind] = {"mean": fmean(lags), "p99": lags[int(0.99 * len(lags))], "max": lags[-1]}
        cpu[kind] = (inside[kind][-1]["cpu_s"] - inside[kind][0]["cpu_s"]) / (end - start)
    overrun = sum(e["t"] - e["start"] - e["seconds"] for kind in padded for e in inside[kind]) / (end - start)
    judged = [lag[kind] for kind in lag if kind not in excused]
    late = any(x["mean"] > MAX_MEAN_LAG_MS or x["max"] > MAX_LAG_MS for x in judged)
    return {
        "disturbed": late or overrun > MAX_OVERRUN_FRACTION,
        "event_loop_lag_ms": lag,
        "padding_overrun_fraction": overrun,
        "process_cpu_fraction": cpu,
    }
