# The server outruns the trainer. Nothing tells it to slow down until the queue is full, so samples age there and most
# are dropped. A short queue keeps the speed and stops the waste; only a faster trainer raises the speed.
# Try: grposim run scenarios/examples/trainer_bound.yaml --set queue_maxsize=16 --set max_inflight_tasks=32
#      grposim run scenarios/examples/trainer_bound.yaml --set num_processes=2 --set gradient_accumulation_steps=4
# The costs are made up, and of the size of a small model on one GPU each side.
version: 1
framework: trl-async
framework_version: "1.14.0"
config:
  max_inflight_tasks: 128
  queue_maxsize: 1024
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
scoring: {per_group_s: 0.01}
training:
  forward: {base_s: 0.02, per_token_s: 8.0e-5}
  optimizer_s: 0.05
weight_sync: {seconds: 0.3}
