"""The options of verl's three schedulers, and the sweeps over them."""

from functools import partial

from ..inprocess import worlds
from ..inprocess.worlds import BATCH_GROUPS, GROUP_SIZE, LENGTH_CAP_TOKENS, REPLICAS, STEPS, worlds_of

RELEASE = "0.9.1"
FULLY_ASYNC = "verl-fully-async"
MINI_BATCH_GROUPS = 4
SPARE_STEPS = 8  # the rollouter stops when its prompts run out, which would speed up the last steps measured

COMMON = {
    "algorithm.adv_estimator": "grpo",
    "data.max_prompt_length": 256,
    "data.max_response_length": LENGTH_CAP_TOKENS,
    "actor_rollout_ref.actor.ppo_mini_batch_size": MINI_BATCH_GROUPS,
    "actor_rollout_ref.rollout.n": GROUP_SIZE,
    "actor_rollout_ref.rollout.tensor_model_parallel_size": 1,
    "actor_rollout_ref.rollout.enable_prefix_caching": False,
    "trainer.n_gpus_per_node": REPLICAS,
}
V1 = {**COMMON, "data.train_batch_size": BATCH_GROUPS, "trainer.total_training_steps": STEPS}


def v1_worlds(mode: str, config: dict[str, int]) -> list[worlds.World]:
    options = {
        "warmup": f"trainer.v1.{mode}.num_warmup_batches",
        "drop": "trainer.v1.sampler.max_off_policy_threshold",
        "wait": "trainer.v1.sampler.max_off_policy_threshold",
    }
    vary = partial(worlds.vary, options)
    waiting = vary(warmup=3, wait=3)
    waiting.config["trainer.v1.sampler.max_off_policy_strategy"] = "wait"
    runs = [vary(), vary(warmup=0), vary(warmup=2, drop=3), waiting]
    scheduler = "verl-" + mode.replace("_", "-")
    return worlds_of(scheduler, RELEASE, {**V1, "trainer.v1.trainer_mode": mode, **config}, runs)


def fully_async_worlds() -> list[worlds.World]:
    options = {
        "stale": "async_training.staleness_threshold",
        "sync": "async_training.trigger_parameter_sync_step",
        "batches": "async_training.require_batches",
        "partial": "async_training.partial_rollout",
        "concurrent": "async_training.concurrent_samples_per_replica",
    }
    vary = partial(worlds.vary, options)
    config = {
        **COMMON,
        "data.train_batch_size": 0,
        "rollout.n_gpus_per_node": REPLICAS,
        "rollout.total_rollout_steps": (STEPS + SPARE_STEPS) * BATCH_GROUPS,
        options["stale"]: 0.5,
        options["sync"]: BATCH_GROUPS // MINI_BATCH_GROUPS,
    }
    runs = [
        vary(),
        vary(stale=0),
        vary(stale=2),
        vary(concurrent=3),
        vary(stale=2, concurrent=6),
        vary(sync=1, batches=3, stale=1),
        vary(partial=False, stale=1),
    ]
    return worlds_of(FULLY_ASYNC, RELEASE, config, runs)


WORLDS = [
    *v1_worlds("colocate_async", {}),
    *v1_worlds(
        "separate_async",
        {
            "trainer.v1.separate_async.parameter_sync_step": BATCH_GROUPS // MINI_BATCH_GROUPS,
            "actor_rollout_ref.rollout.nnodes": 1,
            "actor_rollout_ref.rollout.n_gpus_per_node": REPLICAS,
        },
    ),
    *fully_async_worlds(),
]
