"""AReaL's options, and the sweep over them."""

from functools import partial

from ..inprocess import worlds
from ..inprocess.worlds import BATCH_GROUPS, GROUP_SIZE, LENGTH_CAP_TOKENS, REPLICAS, STEPS, worlds_of

OPTIONS = {
    "stale": "rollout.max_head_offpolicyness",
    "concurrent": "rollout.max_concurrent_rollouts",
    "updates": "actor.ppo_n_minibatches",
}
CONFIG = {
    "train_dataset.batch_size": BATCH_GROUPS,
    "gconfig.n_samples": GROUP_SIZE,
    "gconfig.max_new_tokens": LENGTH_CAP_TOKENS,
    "rollout.backend": f"sglang:d{REPLICAS}",
    "rollout.max_head_offpolicyness": 2,
    "actor.backend": "fsdp:d1",
    "actor.kl_ctl": 0.0,
    "actor.ppo_n_minibatches": 1,
    "total_train_steps": STEPS,
}
vary = partial(worlds.vary, OPTIONS)
RUNS = [
    vary(),
    vary(stale=0),
    vary(stale=4),
    vary(concurrent=5),
    vary(concurrent=36),
    vary(stale=1, concurrent=24),
    vary(stale=4, concurrent=60, updates=4),
]
WORLDS = worlds_of("areal", "1.0.4", CONFIG, RUNS)
