"""The plans whose scripts are parsed, the words that a shell makes of a script, and what was simulated."""

import json
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Each of these prints its words in place of running.
PROGRAMS = ("accelerate", "python", "python3", "swift", "trl", "uv", "vllm")

ACTOR, ROLLOUT = "actor_rollout_ref.actor.", "actor_rollout_ref.rollout."
TRL = {"num_generations": 4, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 3, "num_processes": 4}
VERL = {ACTOR + "ppo_mini_batch_size": 16, ROLLOUT + "n": 4, "data.max_response_length": 4096}
VERL |= {ACTOR + "use_dynamic_bsz": True, "trainer.n_gpus_per_node": 4, "trainer.total_training_steps": 30}
VERL_BATCH = VERL | {"data.train_batch_size": 32}
FIXED_ROWS = {ACTOR + "use_dynamic_bsz": False, ACTOR + "ppo_micro_batch_size_per_gpu": 2}
MODE = "trainer.v1.trainer_mode"


@dataclass(frozen=True)
class Case:
    package: str
    framework: str
    config: Json

    def scenario(self) -> Json:
        return {
            "framework": self.framework,
            "config": self.config,
            "workload": {"completion_tokens": {"median": 600}},
            "hardware": {"gpu": "H100", "model": "Qwen/Qwen3-4B"},
        }


CASES = {
    "trl-async": Case("trl", "trl-async", TRL | {"token_budget": 9000, "max_concurrent_rollouts": 96, "max_steps": 30}),
    "trl-server": Case("trl", "trl", TRL | {"use_vllm": True, "vllm_mode": "server", "steps_per_generation": 6}),
    "trl-colocated": Case("trl", "trl", TRL | {"use_vllm": True, "vllm_tensor_parallel_size": 2, "beta": 0.04}),
    "trl-deepspeed": Case("trl", "trl", TRL | {"zero_stage": 2, "generation_batch_size": 96, "save_strategy": "no"}),
    "verl": Case("verl", "verl", VERL_BATCH | {ACTOR + "use_kl_loss": True, ROLLOUT + "max_num_seqs": 96}),
    "verl-rows": Case("verl", "verl", VERL_BATCH | FIXED_ROWS | {MODE: "colocate_async"}),
    "verl-megatron": Case("verl", "verl", VERL_BATCH | {ACTOR + "megatron.tensor_model_parallel_size": 2}),
    "verl-separate": Case("verl", "verl", VERL_BATCH | {MODE: "separate_async", ROLLOUT + "nnodes": 1}),
    "verl-one-step-off": Case("verl", "verl-one-step-off", VERL_BATCH | {"rollout.n_gpus_per_node": 4}),
    "verl-fully-async": Case(
        "verl",
        "verl-fully-async",
        VERL | {"async_training.staleness_threshold": 0.5, ROLLOUT + "engine_kwargs.vllm.kv_cache_dtype": "fp8"},
    ),
}


def grposim(program: Path, *words: object) -> Json:
    done = subprocess.run([program, *map(str, words), "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def commands_of(launch: Json, values: dict[str, str] | None = None) -> list[list[str]]:
    """Runs a script that `launch` wrote, with no program on the path, and returns its commands: the trainer last."""
    with tempfile.TemporaryDirectory() as folder:
        stubs = [f'{name}() {{ printf "%s\\0" {name} "$@" > {shlex.quote(folder)}/{name}.$#; }}' for name in PROGRAMS]
        script = "\n".join([*stubs, "kill() { wait; }", "PATH=", launch["script"]])
        blanks = {name: "7" if name in ("STEPS", "TOTAL_PROMPTS") else name.lower() for name in launch["blanks"]}
        environment = {"PATH": os.environ["PATH"], **blanks, **(values or {})}
        subprocess.run(["bash", "-c", script], cwd=folder, env=environment, check=True)
        commands = [file.read_text().split("\0")[:-1] for file in Path(folder).iterdir()]
    return sorted(commands, key=lambda words: words[1] not in ("serve", "vllm-serve", "rollout"))


def prepare(program: Path, case: Case) -> tuple[list[str], Json]:
    """The trainer's command, and the value that each option has in the simulation, where it has one."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "plan.yaml"
        file.write_text(json.dumps(case.scenario()))
        words = commands_of(grposim(program, "launch", file))[-1]
    table = grposim(program, "options", case.framework)["config"]
    simulated = {option["key"]: option["default"] for option in table} | case.config
    return words, {key: value for key, value in simulated.items() if value is not None}


def expected(case: Case, simulated: Json) -> Json:
    """Where the real trainer must be told something else to do what was simulated."""
    values = dict(simulated)
    if case.framework == "verl-fully-async":
        groups = values[ACTOR + "ppo_mini_batch_size"] * values["async_training.trigger_parameter_sync_step"]
        values["rollout.total_rollout_steps"] = values.pop("trainer.total_training_steps") * groups
        values["data.train_batch_size"] = 0
    values.pop("logging_steps", None)  # it only stands in for eval_steps, which a script writes out
    if values.get("pad_to_multiple_of") == "auto":
        del values["pad_to_multiple_of"]  # TRL resolves it by the GPU that it finds
    values.pop("reward_model.enable", None)  # an older name, which verl leaves null
    if values.get("vllm_mode") == "default":
        values["vllm_mode"] = "colocate"
    if values.get("max_steps") == -1:
        values["max_steps"] = 7
    if case.framework == "verl-one-step-off":
        del values[ROLLOUT + "free_cache_engine"]  # engines with GPUs of their own never sleep
    return values


def differences(case: Case, simulated: Json, resolved: Json) -> list[str]:
    """An option of the table that this release or back end lacks is not in `resolved`, unless the case sets it."""
    wanted = expected(case, simulated)
    return [
        f"{key}: simulated {value!r}, resolved {resolved.get(key)!r}"
        for key, value in wanted.items()
        if (key in resolved or key in case.config) and resolved.get(key) != value
    ]
