# A reward that takes 1.5 s a group, such as a judge model or a test suite. TRL scores one group at a time, so a step
# of 8 groups takes 12 s, whatever the GPUs do. AReaL scores its groups side by side.
# Try: grposim run scenarios/examples/slow_reward.yaml --set max_inflight_tasks=128
#      grposim compare scenarios/examples/slow_reward.yaml --frameworks areal
# The costs are made up, and of the size of a small model on one GPU each side.
version: 1
framework: trl-async
framework_version: "1.14.0"
config:
  max_inflight_tasks: 64
  num_generations: 8
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 8
  token_budget: 0
  max_completion_length: 2048
  max_steps: 60
workload:
  prompt_tokens: 200
  completion_tokens: {median: 500, prompt_sigma: 0.3, sigma: 0.3}
generation:
  iteration: {base_s: 5.0e-3, per_sequence_s: 2.0e-5, per_context_token_s: 1.0e-8, per_prefill_token_s: 1.0e-5}
scoring: {per_group_s: 1.5, sigma: 0.2}
training:
  forward: {base_s: 0.02, per_token_s: 1.5e-5}
  optimizer_s: 0.05
weight_sync: {seconds: 0.3}
