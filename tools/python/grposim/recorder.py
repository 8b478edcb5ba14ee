"""A transformers callback that writes down what TRL's log leaves out, in a form that `grposim calibrate` reads."""

import functools
import json
import logging
import math
import numbers
import sys
import time
from collections.abc import Callable, Mapping
from enum import Enum
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    TrainerCallback = object
else:
    try:
        from transformers import TrainerCallback
    except ImportError:  # the rest of grposim does not need transformers
        TrainerCallback = object

FILE_NAME = "grposim_run.jsonl"
FORMAT_VERSION = 1
PACKAGES = ("trl", "transformers", "vllm")
# Named one by one: the arguments also hold hub tokens and server addresses, which must not reach a shared file.
TIMING_OPTIONS = (
    "eval_steps",
    "eval_strategy",
    "generation_batch_size",
    "gradient_accumulation_steps",
    "logging_steps",
    "max_completion_length",
    "max_concurrent_rollouts",
    "max_inflight_tasks",
    "max_staleness",
    "max_steps",
    "max_tool_calling_iterations",
    "num_generations",
    "num_iterations",
    "per_device_train_batch_size",
    "queue_maxsize",
    "request_timeout",
    "save_steps",
    "save_strategy",
    "seed",
    "steps_per_generation",
    "token_budget",
    "use_vllm",
    "vllm_mode",
    "weight_sync_steps",
)

logger = logging.getLogger(__name__)

Event = Callable[..., None]


def timing_options(args: Any) -> dict[str, Any]:
    """The options of a trainer's arguments that affect timing, as they stand now, and the number of processes."""
    options = {name: getattr(args, name) for name in TIMING_OPTIONS if hasattr(args, name)}
    plain = {name: value.value if isinstance(value, Enum) else value for name, value in options.items()}
    return {**plain, "num_processes": getattr(args, "world_size", 1)}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _gpu_name() -> str | None:
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():  # asking would otherwise claim memory on a GPU
        return None
    return str(torch.cuda.get_device_name())


def _model_name(model: Any) -> str | None:
    name = getattr(getattr(model, "config", None), "name_or_path", None)
    if not name:
        return None
    return Path(name).name if Path(name).is_absolute() else str(name)  # a full path tells of the user's machine


def _numbers(logs: Mapping[str, Any]) -> dict[str, float | None]:
    """Only numbers are kept, as text could hold anything. JSON has no NaN, so that becomes null."""
    kept: dict[str, float | None] = {}
    for key, value in logs.items():
        if isinstance(value, numbers.Integral):
            kept[key] = int(value)
        elif isinstance(value, numbers.Real):
            kept[key] = float(value) if math.isfinite(value) else None
    return kept


def _set_aside(path: Path) -> None:
    """A resumed run starts a new clock and so a new file; the earlier one is kept under the first free number."""
    if path.exists():
        names = (path.with_suffix(f".{number}{path.suffix}") for number in count(1))
        path.rename(next(name for name in names if not name.exists()))


def _harmless(event: Event) -> Event:
    """Run an event on rank 0 only, and let a failure end the recording instead of the training."""

    @functools.wraps(event)
    def guarded(self: "Recorder", args: Any, state: Any, control: Any = None, **kwargs: Any) -> None:
        try:
            if state.is_world_process_zero and not self._failed:
                event(self, args, state, control, **kwargs)
        except Exception as error:
            self._failed = True
            logger.warning("grposim's recorder has stopped, and training goes on: %r", error)

    return guarded


class Recorder(TrainerCallback):
    """Writes `grposim_run.jsonl` in the trainer's output directory: `AsyncGRPOTrainer(..., callbacks=[Recorder()])`.

    The first line holds the resolved options, the versions, the GPU and the model. Each log call then adds a line with
    the logged metrics, `step`, and:

    - `recorder/elapsed_s`: from the start of training to the end of that step, its weight sync included;
    - `recorder/compute_s`: from a step's first forward pass to the end of its optimizer step, as a mean over the steps
      since the previous line. The synchronous trainer generates inside that span;
    - `recorder/save_s`, `recorder/eval_s`: the total since the previous line, if there was any. Both follow the log
      call of their own step, so they appear on the next line.

    Times are the host's: the recorder never waits for a GPU. A save is timed from the event before it, so one at a
    step that is not logged includes that step's weight sync.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failed = False
        self._path: Path | None = None
        self._restart()

    def _restart(self) -> None:
        self._began = self._step_began = self._step_ended = self._last_event = self._clock()
        self._compute_s: list[float] = []
        self._stalls_s: dict[str, float] = {}

    def _write(self, line: Mapping[str, Any]) -> None:
        if self._path is None:  # an evaluation before any training
            return
        with self._path.open("a", encoding="utf-8") as file:  # closed each time, so a killed run loses nothing
            file.write(json.dumps(line, default=str) + "\n")

    def _end_stall(self, key: str, seconds: float | None = None) -> None:
        now = self._clock()
        self._stalls_s[key] = self._stalls_s.get(key, 0.0) + (now - self._last_event if seconds is None else seconds)
        self._last_event = now

    @_harmless
    def on_train_begin(self, args: Any, _state: Any, _control: Any, model: Any = None, **_: Any) -> None:
        self._restart()
        self._path = Path(args.output_dir) / FILE_NAME
        self._path.parent.mkdir(parents=True, exist_ok=True)
        _set_aside(self._path)
        self._write(
            {
                "grposim_recorder": FORMAT_VERSION,
                "config": timing_options(args),
                "versions": {package: _version(package) for package in PACKAGES},
                "gpu": _gpu_name(),
                "model": _model_name(model),
            }
        )

    @_harmless
    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._step_began = self._clock()  # the trainer has fetched the step's batches by now

    @_harmless
    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._compute_s.append(self._clock() - self._step_began)

    @_harmless
    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._step_ended = self._last_event = self._clock()

    @_harmless
    def on_log(self, _args: Any, state: Any, _control: Any, logs: Mapping[str, Any] | None = None, **_: Any) -> None:
        line = _numbers(logs or {})
        if "loss" in line:
            # TRL syncs weights in a callback that runs after this one's on_step_end, so the step really ends here.
            self._step_ended = self._last_event = self._clock()
        line |= {"step": state.global_step, "recorder/elapsed_s": self._step_ended - self._began, **self._stalls_s}
        if self._compute_s:
            line["recorder/compute_s"] = sum(self._compute_s) / len(self._compute_s)
        self._compute_s, self._stalls_s = [], {}
        self._write(line)

    @_harmless
    def on_evaluate(self, *_: Any, metrics: Mapping[str, Any] | None = None, **__: Any) -> None:
        runtimes_s = [value for key, value in (metrics or {}).items() if key.endswith("_runtime")]
        self._end_stall("recorder/eval_s", sum(runtimes_s) if runtimes_s else None)

    @_harmless
    def on_save(self, *_: Any, **__: Any) -> None:
        self._end_stall("recorder/save_s")
