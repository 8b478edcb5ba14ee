# slime, one step ahead (train_async.py). The sizes and the hardware are placeholders.
# Synchronous (train.py): --set framework=slime
# Fully async: --set rollout_function_path=slime.rollout.fully_async_rollout.generate_rollout_fully_async
# Fully async on miles: --set fully_async=true
version: 1
framework: slime-async
config:
  rollout_batch_size: 32
  n_samples_per_prompt: 8
  global_batch_size: 256
  rollout_max_response_len: 8192
  num_rollout: 40
  actor_num_gpus_per_node: 4
  rollout_num_gpus: 4
  tensor_model_parallel_size: 2
  use_dynamic_batch_size: true
  max_tokens_per_gpu: 9216
  recompute_granularity: full
  sglang_server_concurrency: 64
workload:
  prompt_tokens: 200
  completion_tokens: {mean: 1500, prompt_sigma: 0.4, sigma: 0.4}
hardware: {gpu: H100, model: Qwen3-4B}
