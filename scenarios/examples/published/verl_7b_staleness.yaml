# verl fully async: Qwen2.5-Math-7B on 64 + 64 H20s, at four values of staleness_threshold. This is the first row.
# Source: https://github.com/verl-project/verl/blob/b178a3cd56f58b2d502255daba591e92833930a7/docs/advance/fully_async.md
#
#   staleness_threshold        0        0.1      0.3      0.5
#   step, without the sync     231.34   171.3    146.11   150.63
#   of which update_actor      98.77    109.12   103.22   113.16
#
# For another row, set its threshold, and scale training.forward.per_token_s by its update_actor over 98.77:
#   grposim run scenarios/examples/published/verl_7b_staleness.yaml --set staleness_threshold=0.3 \
#     --set training.forward.per_token_s=3.67e-5
version: 1
framework: verl-fully-async
config:
  async_training: {staleness_threshold: 0, require_batches: 4, trigger_parameter_sync_step: 4, partial_rollout: true}
  data: {max_response_length: 28672}
  actor_rollout_ref:
    actor: {ppo_mini_batch_size: 32, ulysses_sequence_parallel_size: 4}
    rollout: {n: 16, tensor_model_parallel_size: 4, gpu_memory_utilization: 0.8}
  trainer: {nnodes: 8, n_gpus_per_node: 8, total_training_steps: 8}   # the real runs have 400 steps
  rollout: {nnodes: 8, n_gpus_per_node: 8}
workload:
  prompt_tokens: 160   # assumed
  # The source gives no lengths. The mean is the one at which the hardware estimate trains a step in the first row's
  # time. The spread is assumed, at grposim's default, and it matters: with both sigmas at 0.7 and the costs fitted
  # again, the other rows come out 18 to 22% too fast.
  completion_tokens: {mean: 1200, prompt_sigma: 0.4, sigma: 0.4}
generation:
  # The hardware estimate, times 4.29 to give the first row's step. So large a factor stands for more than slow
  # decoding: a longer tail than is assumed, or time spent outside the servers.
  iteration: {base_s: 1.09e-2, per_sequence_s: 9.44e-5, per_context_token_s: 2.12e-8, per_prefill_token_s: 1.17e-4}
  kv_cache_tokens: 5000000   # the hardware estimate
training:
  forward: {base_s: 0, per_token_s: 3.51e-5}   # fitted to the first row's update_actor
  backward_ratio: 3
  optimizer_s: 0.256   # the first row's other 4.1 s, over 16 updates
weight_sync: {seconds: 1.5}   # the hardware estimate
