"""Turn a run's event file into its true numbers. Nothing here reads the framework's own log."""

from pathlib import Path
from typing import Any

from ..measures import Event, between, histogram, load, mean, server_figures, steady_window, timing_quality

WARM_UP_RULE = "The steady window runs from the sync of step floor(steps / 4) to the sync of the last step."
PADDED_PHASES = ("forward", "backward", "optimizer", "weight_sync")


def window(events: dict[str, list[Event]], start: float, end: float, steps: int) -> dict[str, Any]:
    inside = between(events, start, end)
    trained, dropped = inside["trained"], sum(e["samples"] for e in inside["dropped"])
    spent = {kind: sum(e["t"] - e["start"] for e in inside[kind]) for kind in PADDED_PHASES}
    spent["other"] = end - start - sum(spent.values())  # chiefly the wait for samples
    return {
        "steps": steps,
        "seconds_per_step": (end - start) / steps,
        "samples_trained": len(trained),
        "drop_fraction": dropped / (dropped + len(trained)),
        "mean_trained_tokens": mean(s["tokens"] for s in trained),
        "mean_trained_completion_tokens": mean(s["completion_tokens"] for s in trained),
        "mean_staleness_from_group_start": mean(s["from_group_start"] for s in trained),
        "staleness_histogram_from_group_start": histogram(s["from_group_start"] for s in trained),
        "mean_staleness_by_token": mean(s["by_token"] for s in trained),
        "requests_aborted": sum(c["aborted"] for c in inside["completion"]),
        "trainer_seconds_per_step": {kind: total / steps for kind, total in spent.items()},
        **server_figures(inside["server"]),
    }


def measure(path: Path, _config: dict[str, Any]) -> dict[str, Any]:
    events = load(path)
    start, end, steps = steady_window([step["t"] for step in events["step"]])
    return {
        "warm_up_rule": WARM_UP_RULE,
        "versions": events["begin"][0]["versions"],
        "steady": window(events, start, end, steps),
        "timing_quality": timing_quality(events, start, end, ["server"], PADDED_PHASES),
    }
