"""Stand-in hardware for the frameworks that the rig runs as threads of one process."""

from ..scenario import Json, costs


def scenario_of(framework: str, world: Json, config: Json) -> Json:
    """In these frameworks each rollout computes its own reward, and the options decide what a sync does to requests."""
    scoring = {"per_rollout_s": world["reward"]["base_s"]}
    weight_sync = {"seconds": world["train"]["weight_sync_s"]}
    return {**costs(world), "scoring": scoring, "weight_sync": weight_sync, "framework": framework, "config": config}
