# SkyRL's fully async trainer with only one batch in flight. The servers are half idle, and the trainer waits for them.
# More workers cost nothing as long as max_staleness_steps allows them.
# Try: grposim tune scenarios/examples/skyrl.yaml
version: 1
framework: skyrl
config:
  trainer:
    fully_async: {enabled: true, max_staleness_steps: 3, num_parallel_generation_workers: 16}
    placement: {colocate_all: false, policy_num_gpus_per_node: 4}
    algorithm: {policy_loss_type: rollout_is, use_kl_loss: false}
    train_batch_size: 16
    policy_mini_batch_size: 16
    micro_train_batch_size_per_gpu: 4
    max_training_steps: 40
    ckpt_interval: -1
    eval_interval: -1
  generator:
    n_samples_per_prompt: 6
    sampling_params: {max_generate_length: 4096}
    inference_engine: {num_engines: 4}
workload:
  prompt_tokens: 200
  completion_tokens: {mean: 1200, prompt_sigma: 0.5, sigma: 0.5}
hardware: {gpu: H100, model: Qwen3-4B}
