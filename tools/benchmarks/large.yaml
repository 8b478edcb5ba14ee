# A large run: 1,024 GPUs, 32,768 rollouts in flight and completions of about 10,000 tokens.
version: 1
framework: trl-async
framework_version: 1.16.0
config:
  num_generations: 16
  per_device_train_batch_size: 1
  gradient_accumulation_steps: 16
  num_processes: 512
  max_completion_length: 32768
  max_steps: 3000
  max_inflight_tasks: 32768
  token_budget: 0
  queue_maxsize: 32768
  request_timeout: 7200
workload:
  prompt_tokens: {median: 1000, sigma: 0.4}
  completion_tokens: {median: 8000, prompt_sigma: 0.5, sigma: 0.5}
hardware: {gpu: H200, model: Qwen3-32B, tensor_parallel: 2}
generation: {max_model_len: 65536, replicas: 256}
