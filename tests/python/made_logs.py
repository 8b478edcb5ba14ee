"""Small logs with known times, in the forms that verl and TRL write."""

import json
import math

SAMPLES, RESPONSE_TOKENS, PROMPT_TOKENS = 256, 400, 150
TOKENS = SAMPLES * (RESPONSE_TOKENS + PROMPT_TOKENS)
PHASES_S = {"gen": 20, "reward": 0.2, "old_log_prob": 6, "update_actor": 24}


def verl_log(folder, phases_s=PHASES_S, *, gpus=4, outside_s=0, every_fifth=None, metrics=None, head=""):
    """`phases_s` make up a step, with `outside_s` in no timer. `every_fifth` adds timers to steps 5, 10 and 15."""
    lines = []
    for step in range(1, 17):
        wobble = 1 + 0.01 * math.sin(step)
        timers = {name: seconds * wobble for name, seconds in phases_s.items()}
        timers |= every_fifth if every_fifth and step % 5 == 0 else {}
        step_s = sum(timers.values()) + outside_s
        row = {
            "response_length/mean": RESPONSE_TOKENS * wobble,
            "response_length/max": 900,
            "prompt_length/mean": PROMPT_TOKENS,
            "perf/total_num_tokens": SAMPLES * (RESPONSE_TOKENS * wobble + PROMPT_TOKENS),
            "perf/time_per_step": step_s,
            "perf/throughput": TOKENS / step_s / gpus,
            **{f"timing_s/{name}": seconds for name, seconds in (timers | {"step": step_s}).items()},
            **(metrics or {}),
        }
        lines.append(f"step:{step} - " + " - ".join(f"{key}:{value}" for key, value in row.items()))
    (folder / "train.log").write_text(head + "\n".join(lines) + "\n")
    return folder / "train.log"


def trl_log(folder, config, step_s, samples):
    """A synchronous trainer's rows, with a clock and nothing else about time."""
    totals = [round(samples * (400 + 20 * math.sin(step))) | 1 for step in range(30)]
    rows = [
        {"step": step, "loss": 0.0, "wall_s": step * step_s, "completion_length": total / samples}
        for step, total in enumerate(totals, 1)
    ]
    (folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "log.jsonl"
