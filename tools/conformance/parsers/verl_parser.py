"""Runs in verl's environment: Hydra composes the configuration, and verl's own start-up check reads it."""

import contextlib
import importlib.util
import sys
from pathlib import Path

from .cases import Json

# What each program's `hydra.main` names.
CONFIG_NAMES = {
    "verl.trainer.main_ppo": "ppo_trainer",
    "verl.experimental.one_step_off_policy.main_ppo": "one_step_off_ppo_trainer",
    "verl.experimental.fully_async_policy.fully_async_main": "fully_async_ppo_trainer",
}
ABSENT = object()


def resolve(framework: str, words: list[str], keys: list[str]) -> Json:
    from hydra import compose, initialize_config_dir
    from omegaconf import OmegaConf
    from verl.trainer.ppo.utils import need_critic, need_reference_policy
    from verl.utils.config import omega_conf_to_dataclass, validate_config

    module, overrides = words[2], words[3:]
    spec = importlib.util.find_spec("verl")
    assert spec and spec.origin
    root = Path(spec.origin).parents[1]
    source = root / f"{module.replace('.', '/')}.py"
    assert f'config_name="{CONFIG_NAMES[module]}"' in source.read_text()
    with contextlib.chdir(root), initialize_config_dir(str(source.parent / "config"), version_base=None):
        config = compose(CONFIG_NAMES[module], overrides)
    assert not need_critic(config), "this would train a critic"
    omega_conf_to_dataclass(config.actor_rollout_ref.rollout)
    if framework != "verl":
        assert not config.actor_rollout_ref.hybrid_engine, "both experimental trainers assert this"
    # The fully async program does not call the check, which a batch of 0 would fail.
    if framework != "verl-fully-async":
        with contextlib.redirect_stdout(sys.stderr):
            validate_config(config, need_reference_policy(config), need_critic(config))
    values = {key: OmegaConf.select(config, key, default=ABSENT) for key in keys}
    return {key: value for key, value in values.items() if value is not ABSENT}
