# AReaL: DeepSeek-R1-Distill-Qwen-1.5B at rising limits on staleness. The source gives neither GPUs nor lengths, so
# two costs are fitted to the two end rows, and the others test the order and shape of the curve.
# Source: https://github.com/inclusionAI/AReaL/blob/4aef98d8d818af55b43621aaadba047ae10f4e77/blog/AReaL_v0_3.md
#
#   max_head_offpolicyness   0       1       2       4       8       16      none
#   trained k tokens/s       128.7   269.3   356.6   356.6   371.7   382.4   396.8
#
# Try: grposim sweep scenarios/examples/published/areal_staleness.yaml --vary max_head_offpolicyness=0,1,2,4,8,16
version: 1
framework: areal
config:
  train_dataset: {batch_size: 512}
  gconfig: {n_samples: 16, max_new_tokens: 8192}
  rollout:
    max_head_offpolicyness: 0
    max_concurrent_rollouts: 2048   # assumed
    backend: sglang:d96p1t1         # 128 GPUs are assumed; AReaL's benchmark gives three quarters to generation
  actor:
    backend: fsdp:d32p1t1
    ppo_n_minibatches: 4
    recompute_logprob: true         # for the decoupled loss
    kl_ctl: 0                       # assumed
  total_train_steps: 12
workload:   # assumed
  prompt_tokens: 150
  completion_tokens: {mean: 5000, prompt_sigma: 0.4, sigma: 0.4}
generation:
  # base_s is fitted to the first row. The rest is the hardware estimate for an H100, which is assumed.
  iteration: {base_s: 2.4e-2, per_sequence_s: 7.2e-6, per_context_token_s: 1.2e-8, per_prefill_token_s: 4.9e-6}
training:
  forward: {base_s: 0, per_token_s: 1.56e-5}   # fitted to the last row, taken to be trainer-bound
  backward_ratio: 3
weight_sync: {seconds: 0.6}   # the hardware estimate
