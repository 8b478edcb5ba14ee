"""A world's true costs as the blocks of a grposim scenario."""

from typing import Any

Json = dict[str, Any]

UNCHUNKED_TOKENS = 1_000_000  # the stand-in server prefills all that it admits in one iteration


def workload(world: Json) -> Json:
    lengths, tools = world["lengths"], world["tools"]
    block = {
        "prompt_tokens": world["prompt_tokens"],
        "completion_tokens": {
            "median": lengths["median_tokens"],
            "prompt_sigma": lengths["prompt_sigma"],
            "sigma": lengths["sample_sigma"],
            "min": lengths["min_tokens"],
        },
    }
    if tools:
        seconds = {"median": tools["median_s"], "sigma": tools["sigma"]}
        block["tools"] = {"calls": tools["calls"], "seconds": seconds, "result_tokens": tools["result_tokens"]}
    if world["reward"]["zero_variance_fraction"]:
        block["zero_variance_fraction"] = world["reward"]["zero_variance_fraction"]
    return block


def generation(server: Json) -> Json:
    block = {
        "iteration": {
            "base_s": server["base_s"],
            "per_sequence_s": server["per_seq_s"],
            "per_context_token_s": server["per_ctx_token_s"],
            "per_prefill_token_s": server["per_prefill_token_s"],
        },
        "max_num_seqs": server["max_num_seqs"],
        "max_num_batched_tokens": UNCHUNKED_TOKENS,
        "max_model_len": server["max_model_len"],
        "prefix_caching": False,
    }
    if server["kv_capacity_tokens"]:
        block["kv_cache_tokens"] = server["kv_capacity_tokens"]
    return block


def costs(world: Json) -> Json:
    """All of a scenario but the framework and its options."""
    train, reward = world["train"], world["reward"]
    return {
        "version": 1,
        "workload": workload(world),
        "generation": generation(world["server"]),
        "scoring": {"per_group_s": reward["base_s"], "per_sample_s": reward["per_sample_s"], "sigma": reward["sigma"]},
        "training": {
            "forward": {"base_s": train["forward_base_s"], "per_token_s": train["forward_per_token_s"]},
            "backward_ratio": train["backward_over_forward"],
            "optimizer_s": train["optimizer_s"],
            "checkpoint_s": train["checkpoint_s"],
        },
        "weight_sync": {"seconds": train["weight_sync_s"], "kv_cache": world["server"]["kv_cache"]},
    }
