# NeMo-RL's async GRPO. The sizes and the hardware are placeholders.
# Each batch is reserved for one step, so that step waits for the batch's slowest group and nothing is dropped.
# Try: --set max_trajectory_age_steps=2 --set in_flight_weight_updates=true
version: 1
framework: nemo-rl
config:
  grpo:
    num_prompts_per_step: 32
    num_generations_per_prompt: 8
    max_num_steps: 40
    val_period: 0
    async_grpo: {enabled: true, max_trajectory_age_steps: 1}
  loss_fn: {reference_policy_kl_penalty: 0}
  checkpointing: {enabled: false}
  policy:
    train_global_batch_size: 256
    train_micro_batch_size: 1
    max_total_sequence_length: 8192
    dtensor_cfg: {activation_checkpointing: true}
    generation:
      colocated: {enabled: false, resources: {gpus_per_node: 4}}
  cluster: {gpus_per_node: 8}
workload:
  prompt_tokens: 200
  completion_tokens: {mean: 1500, prompt_sigma: 0.4, sigma: 0.4}
hardware: {gpu: H100, model: Qwen3-4B}
