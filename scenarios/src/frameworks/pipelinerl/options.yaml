# The options of PipelineRL.
options:
  actor.llm_max_rollouts: {type: integer, default: 64, min: 1, unit: rollouts, help: In flight per server}
  max_lag: {type: integer, unit: samples, help: "How far generation may run ahead. Unset: the ring drops the oldest"}
  finetune.max_lag: {type: integer, unit: samples, help: "What the actor reads; the ring does not. Default: max_lag"}
  pop_old_data: {type: flag, default: true, help: Whether a full ring drops; not with max_lag}
  preprocess.ring_buffer_size: {type: integer, default: 128, min: 1, unit: samples, help: The stage that drops}
  preprocess.max_ready_samples_per_lead:
    {type: integer, default: 64, unit: samples, help: "Per training GPU, in the stage that never drops"}
  finetune.train_batch_size:
    {type: integer, default: 1, min: 1, unit: samples, role: batch, help: "Times the passes: samples per step"}
  finetune.gradient_accumulation_passes:
    {type: integer, default: 1024, min: 1, unit: passes, role: accumulation,
     help: Rounded up to a multiple of the GPUs}
  finetune.attempts: {type: integer, default: 8, min: 1, unit: samples, role: group_size, help: Rollouts per problem}
  finetune.seq_length: {type: integer, default: 12000, min: 1, unit: tokens, help: Of a packed row}
  finetune.seq_parallel: {type: integer, default: 1, min: 1, unit: GPUs, help: That share one row}
  finetune.lora.enabled: {type: flag, default: false, help: Trains an adapter}
  finetune.weight_update_interval:
    {type: integer, default: 1, min: 1, unit: samples, help: "Between syncs, rounded up to steps"}
  finetune.max_train_steps: {type: integer, min: 1, unit: steps, help: Length of the run}
  finetune.interrupt_train_steps: {type: integer, default: -1, min: -1, unit: steps, help: Ends the run early}
  finetune.save_checkpoint_steps:
    {type: integer, default: 100, min: 1, unit: steps, role: save_interval, help: Between saves}
  eval_every_n_versions:
    {type: integer, default: 78000, nullable: true, unit: samples, help: Between evaluations; 0 for none}
  llm.parameters.max_tokens: {type: integer, default: 8192, min: 1, unit: tokens, help: Cap on a completion}
  world.actor_fraction:
    {type: integer, default: 4, min: 1, unit: GPUs, role: generation_gpus,
     help: "For generation; write the count, not a reduced ratio"}
  world.finetune_fraction: {type: integer, default: 4, min: 1, unit: GPUs, help: For training; likewise}
  world.preprocessor_fraction:
    {type: integer, default: 0, unit: GPUs, help: For the reference model; likewise}
  vllm_config.vllm_kwargs.max_model_len:
    {type: integer, default: 10000, min: 2, unit: tokens, server: generation.max_model_len,
     help: Of a prompt and its completion; at most seq_length}
  vllm_config.vllm_kwargs.tensor-parallel-size:
    {type: integer, default: 1, min: 1, unit: GPUs, server: hardware.tensor_parallel, help: Per server}
  vllm_config.vllm_kwargs.pipeline-parallel-size: {kind: not_simulated, type: integer, default: 1, min: 1, unit: stages}
  vllm_config.vllm_kwargs.gpu-memory-utilization:
    {type: number, default: 0.9, max: 1, server: hardware.gpu_memory_utilization,
     help: Sets the estimate of the KV cache}
  vllm_config.vllm_kwargs.max-num-seqs: {kind: server, server: generation.max_num_seqs, default: 64}
  vllm_config.vllm_kwargs.max-num-batched-tokens:
    {kind: server, server: generation.max_num_batched_tokens, default: 1024}
  vllm_config.vllm_kwargs.kv-cache-dtype: {kind: server, server: hardware.kv_cache_dtype}
  vllm_config.vllm_kwargs.quantization:
    {type: text, sets: hardware.dtype, help: "Of the served weights, such as fp8"}
  vllm_config.vllm_kwargs.speculative_config:
    {type: text, sets: generation.speculation.method, help: Turns speculative decoding on}
  vllm_config.vllm_kwargs.enforce_eager:
    {type: flag, sets: generation.enforce_eager, help: Decode without CUDA graphs}
  finetune.lora.base_model_4bit:
    {type: flag, sets: hardware.training_dtype, to: int4, help: Trains an adapter on 4-bit weights}

search:
  rules: llm_max_rollouts max_lag max_ready_samples_per_lead weight_update_interval
  split: actor_fraction finetune_fraction tensor-parallel-size train_batch_size gradient_accumulation_passes
  memory_share: gpu-memory-utilization
  eager: enforce_eager
  cutting_tokens: seq_length
  context: seq_parallel
  precision: quantization
  speculation: speculative_config
  upkeep: save_checkpoint_steps eval_every_n_versions
  kept: pop_old_data ring_buffer_size attempts lora.* *_train_steps max_tokens preprocessor_fraction max_model_len

servers:
  vllm_config.vllm_kwargs.: vllm.yaml

named:
  finetune.:
    {optim: adamw_torch, load_as_bf16: true, use_flash_attention: true, attn_implementation: flash_attention_2,
     auto_device_map: false, gradient_checkpointing: true, reentrant_checkpointing: false, seq_packing: true,
     cuda_empty_cache: true, also_save_steps: null, send_weight_updates: true, queue_size: 32}
  finetune.lora.: {base_model_8bit: false}
  actor.: {rollout_workers: 1, problem_queue_size: 64, result_queue_size: 64}
  preprocess.: {n_workers: 8, chunk_n_groups: 2, raw_queue_size: 8, input_queue_size: 32, output_queue_size: 32}
  vllm_config.vllm_kwargs.:
    {enable-prefix-caching: false, async-scheduling: false, enable-chunked-prefill: [null, true]}
  world.: {replicas: 1, env_replicas: 1}
  "": {use_deepspeed: true, use_fsdp: false}
  fsdp.: {param_dtype: fp32, reduce_dtype: fp32, buffer_dtype: fp32}
  debug.: {mode: null, place_inference_workers: true, use_existing_llms: false}

no_effect: >-
  attempts config_name config_path *force_restart me.* jobs* *log_e* throughput_window_size discount_factor
  shared_memory_entry_size input output gradient_clipping_threshold keep_intermediate_checkpoints use_safetensors
  objective sft_config_name n_examples eval_callback.* memory_debug.* rl.policy_loss rl.*advantage* rl.final_kl_coef
  rl.*kl_coef rl.entropy_bonus rl.relu_log_p_weights rl.clamp_* rl.aggregate_loss rl.overlong_filtering lora.task_type
  lora.bias streams* debug.streams_from *fp32_layer_prefix finetune.pop_old_data preprocess.pop_old_data

in_costs: >-
  finetune finetune.data model_class lora.r environment* train_subset* *dataset_names test_llm.* valid_batch_size
  max_eval_steps save_final_training_state actor.rollout_policy actor.system_prompt actor.task_template rewards*
  accelerate_config deepspeed_config
