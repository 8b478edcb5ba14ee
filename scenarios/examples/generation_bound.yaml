# Too few rollouts in flight. The server decodes 64 sequences almost as fast as 16, yet it is given only 16, so the
# queue stays empty and the trainer waits. A second replica hardly helps: the limit is for the whole worker.
# Try: grposim run scenarios/examples/generation_bound.yaml --set max_inflight_tasks=64
#      grposim run scenarios/examples/generation_bound.yaml --set generation.replicas=2
# The costs are made up, and of the size of a small model on one GPU each side.
version: 1
framework: trl-async
framework_version: "1.14.0"
config:
  max_inflight_tasks: 16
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
  forward: {base_s: 0.02, per_token_s: 1.5e-5}
  optimizer_s: 0.05
weight_sync: {seconds: 0.3}
