# The benchmark's pipeline: about 1,000 tokens a completion and 220 samples a step. The costs are round numbers.
version: 1
framework: trl-async
framework_version: 1.9.0
config:
  max_inflight_tasks: 512
  max_staleness: 4
  num_generations: 8
  num_processes: 4
  gradient_accumulation_steps: 4
  token_budget: 16384
  max_completion_length: 4096
  max_steps: 2000
  save_strategy: "no"
workload:
  prompt_tokens: 128
  completion_tokens: {mean: 1000, prompt_sigma: 0.3, sigma: 0.4}
generation:
  replicas: 1
  iteration: {base_s: 6.0e-3, per_sequence_s: 2.0e-5, per_context_token_s: 2.0e-8, per_prefill_token_s: 1.0e-5}
  max_num_seqs: 1024
  max_num_batched_tokens: 8192
scoring: {per_group_s: 0.005}
training:
  forward: {base_s: 0.03, per_token_s: 2.0e-5}
  optimizer_s: 0.2
weight_sync:
  seconds: 0.5
