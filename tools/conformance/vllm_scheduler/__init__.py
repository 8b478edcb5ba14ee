"""Records vLLM's own scheduler and KV cache manager, with no model, for the engine's server to be held against."""
