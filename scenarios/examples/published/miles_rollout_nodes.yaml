# miles, a fork of slime, fully async: Qwen3-4B on one training node and 1 to 7 rollout nodes of 8 H100s. This is the
# first row. The source is one researcher's notes on runs of 12 steps.
# Source: https://github.com/okoge-kaz/miles/blob/011b0d9c3cfd2d056ccce51ef49397c3a8a18502/experiments/notes/node-ratio-procedure.md
# Lengths and KV size: https://github.com/okoge-kaz/miles/blob/6e719b55205c61615abebfeb7778d2d34887b5b4/experiments/notes/rollout-scaling.md
#
#   generation.replicas   8       16      24      40      56
#   seconds a step        874.3   405.9   263.6   270.9   not given; the queue is full from step 9
#
# Try: grposim sweep scenarios/examples/published/miles_rollout_nodes.yaml --vary generation.replicas=8,16,24,40,56
version: 1
framework: custom
config:
  group_size: 16
  max_completion_tokens: 32768
  steps: 12
  training_gpus: 8
  batch: {groups_per_update: 192}
  slots: {limit: 192, unit: group}
  queue: {capacity_samples: 16000, overflow: block}   # 1,000 groups
  sync: {point: after_fetch, running: keep}
workload:
  prompt_tokens: 160   # assumed
  # The first row's mean. The spread gives the source's 90th percentile of about 9,700; that half of its variance lies
  # between groups is assumed. The real tail is heavier: 1% reach the cap.
  completion_tokens: {mean: 6395, prompt_sigma: 0.27, sigma: 0.27}
generation:
  replicas: 8
  # The hardware estimate, times 1.146 to give the first row's step.
  iteration: {base_s: 4.75e-3, per_sequence_s: 1.43e-5, per_context_token_s: 7.01e-8, per_prefill_token_s: 1.46e-5}
  kv_cache_tokens: 343207
training:
  forward: {base_s: 87.33, per_token_s: 0}   # the first row's 262 s, over 1 + backward_ratio
  backward_ratio: 2
weight_sync: {seconds: 1.0}   # assumed; it is under the shortest wait, 1.6 s
