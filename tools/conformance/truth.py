"""Turn a run's event file into its true numbers. Nothing here reads the trainer's own log."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

Event = dict[str, Any]

WARM_UP_RULE = (
    "The steady window runs from the end of step floor(steps / 4) to the end of the last step. A step ends after its "
    "weight sync and before its log line and checkpoint. Times count from the call of trainer.train()."
)
PADDED_PHASES = ("forward", "backward", "optimizer", "checkpoint")
MAX_MEAN_LAG_MS = 4.0
MAX_LAG_MS = 250.0
MAX_OVERRUN_FRACTION = 0.015


def load(path: Path) -> dict[str, list[Event]]:
    events = defaultdict(list)
    for line in path.read_text().splitlines():
        event = json.loads(line)
        events[event["kind"]].append(event)
    return events


def merge_ranks(events: dict[str, list[Event]]) -> None:
    """Keep one event per micro-batch and phase: the slowest process's times, with every process's samples."""
    ranks = sorted({e["rank"] for e in events["forward"]})
    for kind in ("forward", "backward"):
        merged = []
        for rows in zip(*([e for e in events[kind] if e["rank"] == rank] for rank in ranks), strict=True):
            event = dict(max(rows, key=lambda e: e["seconds"]))
            if kind == "forward":
                event |= {key: sum(e[key] for e in rows) for key in ("samples", "tokens", "completion_tokens")}
                event["version"] = rows[0]["version"]  # only rank 0 counts versions
            merged.append(event)
        events[kind] = merged


def follow_samples(events: dict[str, list[Event]], max_staleness: int, token_budget: int) -> None:
    """Add the events "dropped" and "trained", checking every micro-batch against the samples assigned to it."""
    accepted: deque[Event] = deque()
    for get in events["get"]:
        if "born" not in get:  # a poll that timed out, or the marker of a group with equal rewards
            continue
        if get["version"] - get["born"] > max_staleness:
            events["dropped"].append(get)
        elif not 0 < token_budget < get["tokens"]:
            accepted.append(get)
    for forward in events["forward"]:
        samples = [accepted.popleft() for _ in range(forward["samples"])]
        if sum(s["completion_tokens"] for s in samples) != forward["completion_tokens"]:
            raise ValueError("a micro-batch does not hold the samples that left the queue")
        events["trained"] += [
            {
                "t": forward["t"],
                "completion_tokens": s["completion_tokens"],
                "at_dequeue": s["version"] - s["born"],
                "at_forward": forward["version"] - s["born"],
            }
            for s in samples
        ]


def mean(values: Iterable[float]) -> float | None:
    items = list(values)
    return fmean(items) if items else None


def histogram(values: Iterable[int]) -> dict[str, int]:
    return {str(value): count for value, count in sorted(Counter(values).items())}


def window(events: dict[str, list[Event]], start: float, end: float, steps: int) -> dict[str, Any]:
    inside = defaultdict(list, {kind: [e for e in items if start < e["t"] <= end] for kind, items in events.items()})
    seconds = end - start
    trained, dropped, server = inside["trained"], inside["dropped"], inside["server"]
    trained_tokens = sum(s["completion_tokens"] for s in trained)
    spent = {kind: sum(e["t"] - e["start"] for e in inside[kind]) for kind in ("get", *PADDED_PHASES)}
    spent["weight_sync"] = sum(s["t"] - o["t"] for s, o in zip(inside["step"], inside["optimizer"], strict=True))
    spent["other"] = seconds - sum(spent.values())  # collation and logging, which the world does not describe
    return {
        "seconds": seconds,
        "steps": steps,
        "seconds_per_step": seconds / steps,
        "trained_samples_per_s": len(trained) / seconds,
        "trained_completion_tokens_per_s": trained_tokens / seconds,
        "generated_tokens_per_s": (server[-1]["tokens"] - server[0]["tokens"]) / (server[-1]["t"] - server[0]["t"]),
        "samples_generated": sum(c["final"] for c in inside["completion"]),
        "samples_scored": sum(s["samples"] for s in inside["scored"]),
        "samples_zero_variance": sum(s["samples"] for s in inside["scored"] if s["equal"]),
        "samples_trained": len(trained),
        "samples_dropped_stale": len(dropped),
        "drop_fraction": len(dropped) / (len(dropped) + len(trained)),
        "mean_trained_completion_tokens": trained_tokens / len(trained),
        "forwarded_tokens_per_step": sum(f["tokens"] for f in inside["forward"]) / steps,
        "mean_dropped_completion_tokens": mean(s["completion_tokens"] for s in dropped),
        "mean_staleness": mean(s["at_dequeue"] for s in trained),
        "staleness_histogram": histogram(s["at_dequeue"] for s in trained),
        "mean_staleness_at_forward": mean(s["at_forward"] for s in trained),
        "staleness_histogram_at_forward": histogram(s["at_forward"] for s in trained),
        "mean_queue_depth": mean(p["depth"] for p in inside["trainer"]),
        "max_queue_depth": max(p["depth"] for p in inside["trainer"]),
        "trainer_wait_fraction": spent["get"] / seconds,
        "trainer_seconds_per_step": {kind: total / steps for kind, total in spent.items()},
        "scorer_busy_fraction": sum(s["seconds"] for s in inside["scored"]) / seconds,
        "tool_busy_fraction": sum(s["seconds"] for s in inside["tool"]) / seconds,
        "server_mean_running": mean(p["running"] for p in server),
        "server_mean_waiting": mean(p["waiting"] for p in server),
        "server_mean_context_tokens": mean(p["context_tokens"] for p in server),
        "server_preemptions": server[-1]["preemptions"] - server[0]["preemptions"],
    }


def timing_quality(events: dict[str, list[Event]], start: float, end: float) -> dict[str, Any]:
    """How far the host kept the run from the world's costs. A tool on the worker's loop delays it by design."""
    lag, cpu = {}, {}
    for kind in ("server", "worker", "trainer"):
        probes = [p for p in events[kind] if start < p["t"] <= end]
        lags = sorted(1000 * p["lag_s"] for p in probes)
        lag[kind] = {"mean": fmean(lags), "p99": lags[int(0.99 * len(lags))], "max": lags[-1]}
        cpu[kind] = (probes[-1]["cpu_s"] - probes[0]["cpu_s"]) / (end - start)
    phases = [e for kind in PADDED_PHASES for e in events[kind] if start < e["t"] <= end]
    overrun = sum(e["t"] - e["start"] - e["seconds"] for e in phases) / (end - start)
    loop_is_blocked = any(tool["on_loop"] for tool in events["tool"])
    judged = [lag[kind] for kind in lag if kind != "worker" or not loop_is_blocked]
    late = any(x["mean"] > MAX_MEAN_LAG_MS or x["max"] > MAX_LAG_MS for x in judged)
    return {
        "disturbed": late or overrun > MAX_OVERRUN_FRACTION,
        "event_loop_lag_ms": lag,
        "padding_overrun_fraction": overrun,
        "process_cpu_fraction": cpu,
    }


def measure(path: Path, config: dict[str, Any]) -> dict[str, Any]:
    events = load(path)
    merge_ranks(events)
    follow_samples(events, config["max_staleness"], config.get("token_budget") or 0)
    begin = events["begin"][0]["t"]
    first_request = min(c["arrived"] for c in events["completion"])
    ends = [step["t"] for step in events["step"]]
    skipped = len(ends) // 4
    return {
        "warm_up_rule": WARM_UP_RULE,
        "versions": events["begin"][0]["versions"],
        "wall_time_s": events["end"][0]["t"] - begin,
        "first_request_s": first_request - begin,
        "steady": window(events, ends[skipped - 1], ends[-1], len(ends) - skipped),
        "from_first_request": window(events, first_request, ends[-1], len(ends)),
        # Not from the start: the first burst of hundreds of requests holds up the worker's loop on any host.
        "timing_quality": timing_quality(events, ends[skipped - 1], ends[-1]),
        "step_end_times_s": [end - begin for end in ends],
    }
