# Run 1 of five with Qwen2.5-Math-1.5B and LoRA on H200s.
# Trainer-bound: one sequence a row, 64 micro-batches a step.
# Published: 500 steps in 12,420 s; queue 476; staleness 1.5.
# Source: https://github.com/huggingface/blog/blob/081e91b5aa4b5d5d0d2b196fc7e9997c3733c325/asyncgrpo-lora-hfjobs.md
version: 1
framework: trl-async
framework_version: "1.14.0"
config:
  max_inflight_tasks: 128
  queue_maxsize: 512
  max_staleness: 4
  weight_sync_steps: 4
  num_generations: 8
  num_processes: 2
  token_budget: 0
  per_device_train_batch_size: 1
  gradient_accumulation_steps: 64
  gradient_checkpointing: true
  max_completion_length: 3000
  max_steps: 500
workload:
  prompt_tokens: 120
  # The source's sequences have about 1,200 tokens. The spread is assumed.
  completion_tokens: {mean: 1080, prompt_sigma: 0.4, sigma: 0.4}
generation:
  replicas: 2
  max_model_len: 4096
  # The hardware estimate for this GPU and model, times 1.225 to give run 3's wait of 0.6 s a step.
  iteration: {base_s: 2.98e-3, per_sequence_s: 7.86e-6, per_context_token_s: 1.02e-8, per_prefill_token_s: 5.21e-6}
training:
  # The published 21.9 s of forward and backward, over 64 micro-batches and 1 + backward_ratio.
  forward: {base_s: 0.1141, per_token_s: 0}
  backward_ratio: 2
  optimizer_s: 1.0   # step 22.9 s, less forward and backward
weight_sync:
  seconds: 8.5
