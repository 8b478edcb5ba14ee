# NeMo-RL's async GRPO (nemo_rl/algorithms/async_utils.py in r0.5.0). The sizes and the hardware are placeholders.
# Each batch is reserved for one step, so that step waits for the batch's slowest group and nothing is dropped.
# Not expressible: slots.limit does not follow credit.run_ahead, so change the two together.
# Try: --set credit.run_ahead=2 --set slots.limit=64 --set sync.running=keep
version: 1
framework: custom
config:
  group_size: 8                 # num_generations_per_prompt
  max_completion_tokens: 8192
  steps: 40
  training_gpus: 4
  batch:
    groups_per_update: 32       # num_prompts_per_step
    extra_forwards: 1           # the old log-probabilities
  credit: {run_ahead: 1}        # max_trajectory_age_steps
  slots: {limit: 32, unit: group}   # max_trajectory_age_steps times num_prompts_per_step
  queue: {order: own_batch}
  sync: {running: drain}        # keep, with in_flight_weight_updates
workload:
  prompt_tokens: 200
  completion_tokens: {mean: 1500, prompt_sigma: 0.4, sigma: 0.4}
generation:
  replicas: 4
hardware: {gpu: H100, model: Qwen3-4B}
