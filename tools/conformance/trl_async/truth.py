"""Turn a run's event file into its true numbers. Nothing here reads the trainer's own log."""

from collections import deque
from pathlib import Path
from typing import Any

from ..measures import Event, between, histogram, load, mean, server_figures, steady_window, timing_quality

WARM_UP_RULE = (
    "The steady window runs from the end of step floor(steps / 4) to the end of the last step. A step ends after its "
    "weight sync and before its log line and checkpoint. Times count from the call of trainer.train()."
)
PROBES = ("server", "worker", "trainer")
PADDED_PHASES = ("forward", "backward", "optimizer", "checkpoint")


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


def window(events: dict[str, list[Event]], start: float, end: float, steps: int) -> dict[str, Any]:
    inside = between(events, start, end)
    seconds = end - start
    trained, dropped = inside["trained"], inside["dropped"]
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
        **server_figures(inside["server"]),
    }


def measure(path: Path, config: dict[str, Any]) -> dict[str, Any]:
    events = load(path)
    merge_ranks(events)
    follow_samples(events, config["max_staleness"], config.get("token_budget") or 0)
    begin = events["begin"][0]["t"]
    first_request = min(c["arrived"] for c in events["completion"])
    ends = [step["t"] for step in events["step"]]
    start, end, steps = steady_window(ends)
    # A tool on the worker's loop delays it by design.
    excused = ["worker"] if any(tool["on_loop"] for tool in events["tool"]) else []
    return {
        "warm_up_rule": WARM_UP_RULE,
        "versions": events["begin"][0]["versions"],
        "wall_time_s": events["end"][0]["t"] - begin,
        "first_request_s": first_request - begin,
        "steady": window(events, start, end, steps),
        "from_first_request": window(events, first_request, ends[-1], len(ends)),
        # Not from the start: the first burst of hundreds of requests holds up the worker's loop on any host.
        "timing_quality": timing_quality(events, start, end, PROBES, PADDED_PHASES, excused),
        "step_end_times_s": [end - begin for end in ends],
    }
