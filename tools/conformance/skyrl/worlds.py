"""SkyRL's options, and the sweep over them."""

from functools import partial

from ..inprocess import worlds
from ..inprocess.worlds import BATCH_GROUPS, GROUP_SIZE, LENGTH_CAP_TOKENS, REPLICAS, STEPS, worlds_of

STEPS_PER_EPOCH = "num_steps_per_epoch"  # grposim's name for what SkyRL works out from the data set's size
OPTIONS = {
    "stale": "trainer.fully_async.max_staleness_steps",
    "workers": "trainer.fully_async.num_parallel_generation_workers",
    "clear": "trainer.fully_async.clear_kv_cache_on_weight_sync",
    "overlap": "trainer.fully_async.enabled",
    "mini": "trainer.policy_mini_batch_size",
    "threads": "environment.skyrl_gym.max_env_workers",
    "epoch": STEPS_PER_EPOCH,
}
CONFIG = {
    "trainer.fully_async.enabled": True,
    "trainer.fully_async.max_staleness_steps": 2,
    "trainer.fully_async.num_parallel_generation_workers": 2 * BATCH_GROUPS,
    "trainer.placement.colocate_all": False,
    "trainer.train_batch_size": BATCH_GROUPS,
    "trainer.policy_mini_batch_size": BATCH_GROUPS,
    "trainer.micro_train_batch_size_per_gpu": BATCH_GROUPS,
    "trainer.algorithm.policy_loss_type": "rollout_is",
    "trainer.algorithm.use_kl_loss": False,
    "trainer.max_training_steps": STEPS,
    "trainer.epochs": STEPS,
    "trainer.ckpt_interval": -1,
    "trainer.eval_interval": -1,
    "generator.n_samples_per_prompt": GROUP_SIZE,
    "generator.max_turns": 3,
    "generator.max_input_length": 3 * LENGTH_CAP_TOKENS,
    "generator.sampling_params.max_generate_length": LENGTH_CAP_TOKENS,
    "generator.inference_engine.num_engines": REPLICAS,
}
vary = partial(worlds.vary, OPTIONS)
RUNS = [
    vary(),
    vary(stale=0, workers=12),
    vary(stale=1, workers=24),
    vary(workers=12),
    vary(stale=4, workers=24),
    vary(stale=4, workers=60),
    vary(stale=4, workers=60, epoch=4),
    vary(workers=36, clear=True),
    vary(workers=36, threads=8),
    vary(overlap=False, mini=4),
]
WORLDS = worlds_of("skyrl", "0.3.0", CONFIG, RUNS)
