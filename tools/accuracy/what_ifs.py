"""Predicts each pair's second run from the mean figures of its first, and fits the error of a what-if."""

import json
import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from .fitting import DATA, SIGMAS, Terms, held_out, minimise, read_terms, weights
from .misses import Miss
from .program import Json, Refused, call, flags, table

TERMS_FILE = DATA / "what_if_error.yaml"


@dataclass(frozen=True)
class Change:
    """What separates two runs, as `from_logged_run` gives it."""

    resizes: bool
    changes_stack: bool
    has_unsimulated: bool
    size: float

    def sigma(self, terms: Terms) -> float:
        if self.resizes:
            return math.hypot(
                terms["resized"], terms["per_size"] * self.size, terms["other_stack"] * self.changes_stack
            )
        return terms["resized"] * self.has_unsimulated

    def step_sigmas(self, terms: Terms) -> tuple[float, float]:
        return (math.hypot(terms["run"], self.sigma(terms)),) * 2

    def gain_sigmas(self, terms: Terms) -> tuple[float, float]:
        return self.step_sigmas(terms) if self.resizes else (0, 0)


@dataclass(frozen=True)
class Pair:
    """One what-if, with the intervals that it would have if every term were 0."""

    name: str
    author: str
    change: Change
    step: Miss
    gain_change: Change
    gain: Miss | None
    spreadsheet_error: float

    def under(self, terms: Terms) -> "Pair":
        gain = self.gain and self.gain.widened(*self.gain_change.gain_sigmas(terms))
        return replace(self, step=self.step.widened(*self.change.step_sigmas(terms)), gain=gain)


def samples_per_step(point: Json) -> float:
    return float(point["summary"]["samples_per_second"]["value"] * point["summary"]["seconds_per_step"]["value"])


def spreadsheet_s(run: Json, before: Json, after: Json) -> float:
    """Generation and training each scale with the samples and with their GPUs, and the sync stays."""
    step_s, generation_s, sync_s = (run["seconds"].get(part, 0.0) for part in ("step", "generation", "sync"))
    parts = {"generation": generation_s, "training": step_s - generation_s - sync_s}
    scaled_s = sum(seconds * before["gpus"][part] / after["gpus"][part] for part, seconds in parts.items())
    return float(sync_s + scaled_s * samples_per_step(after) / samples_per_step(before))


def calibrate(program: Path, run: Json, folder: Path) -> Path:
    """The run's log is one row of its means."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(run["options"]))
    (folder / "means.jsonl").write_text(json.dumps(run["means"]) + "\n")
    scenario = folder / "calibrated.yaml"
    reading = ["--framework", run["framework"], "--config", folder / "config.json"]
    call(program, "calibrate", folder / "means.jsonl", *reading, *flags("--given", run["given"]), "-o", scenario)
    return scenario


def predict(program: Path, pair: Json, run: Json, scenario: Path) -> Pair:
    built_in = read_terms(TERMS_FILE)
    sweep = call(program, "sweep", scenario, *flags("--vary", pair["set"]))
    before, (after,) = sweep["current"], sweep["points"]
    if not after["summary"]:
        raise Refused(f"{pair['name']}: {after.get('failure') or after['refusal']}")
    real_s, step = pair["seconds_per_step"], after["summary"]["seconds_per_step"]
    change = Change(**after["from_logged_run"])
    size = abs(math.log(step["value"] / before["summary"]["seconds_per_step"]["value"]))
    gain_change = replace(change, size=size)
    gain = None
    if after["gain"] and "completion_tokens" in pair:
        from_tokens, to_tokens = pair["completion_tokens"]
        tokens_ratio = samples_per_step(after) * to_tokens / (samples_per_step(before) * from_tokens)
        ends = (1 + after["gain"][end] for end in ("value", "low", "high"))
        gain = Miss.of(tokens_ratio * pair["from_seconds_per_step"] / real_s, *ends)
    return Pair(
        name=pair["name"],
        author=run["author"],
        change=change,
        step=Miss.of(real_s, **step).without(*change.step_sigmas(built_in)),
        gain_change=gain_change,
        gain=gain and gain.without(*gain_change.gain_sigmas(built_in)),
        spreadsheet_error=abs(spreadsheet_s(run, before, after) / real_s - 1),
    )


def predict_all(program: Path, data: Json, folder: Path, pool: Executor) -> list[Pair]:
    runs = data["runs"]
    scenarios = dict(zip(runs, pool.map(lambda name: calibrate(program, runs[name], folder / name), runs), strict=True))
    return list(
        pool.map(lambda pair: predict(program, pair, runs[pair["from"]], scenarios[pair["from"]]), data["pairs"])
    )


def fit(pairs: Sequence[Pair]) -> Terms:
    weighted = list(zip(weights(pairs), pairs, strict=True))

    def score(terms: Terms) -> float:
        return sum(weight * pair.step.widened(*pair.change.step_sigmas(terms)).score for weight, pair in weighted)

    start = {"run": 0.05, "resized": 0.1, "per_size": 0.1, "other_stack": 0.1}
    return minimise(score, start, lambda _: SIGMAS, list(start))


def row(title: str, pairs: Sequence[Pair]) -> list[str]:
    gains = [pair.gain for pair in pairs if pair.gain]
    return [
        title,
        str(len(pairs)),
        f"{median(pair.step.error for pair in pairs):.1%}",
        f"{median(pair.spreadsheet_error for pair in pairs):.0%}",
        str(sum(pair.step.outside == 0 for pair in pairs)),
        f"{median(pair.step.half_width for pair in pairs):.0%}",
        f"{sum(gain.outside == 0 for gain in gains)} of {len(gains)}" if gains else "",
    ]


def report(unscored: Sequence[Pair], lists_each: bool) -> str:
    pairs = [pair.under(terms) for pair, terms in held_out(unscored, fit)]
    groups = {
        "All": pairs,
        "Only the scheduling changes": [pair for pair in pairs if not pair.change.resizes],
        "The batch or the deployment changes": [
            pair for pair in pairs if pair.change.resizes and not pair.change.changes_stack
        ],
        "The framework or the engine changes": [pair for pair in pairs if pair.change.changes_stack],
    }
    for author in sorted({pair.author for pair in pairs}, key=str.lower):
        groups[f"By `{author}`"] = [pair for pair in pairs if pair.author == author]
    groups |= {pair.name: [pair] for pair in pairs if lists_each}
    columns = ["What-ifs", "Pairs", "Median error", "A spreadsheet's", "Inside", "Half-width", "Gains inside"]
    return table(columns, [row(title, group) for title, group in groups.items() if group])
