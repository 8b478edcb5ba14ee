# The options of transformers' Trainer, and of the rounds in which TRL's GRPOTrainer and ms-swift generate.
options:
  num_iterations:
    {only: [trl, ms-swift], type: integer, default: 1, min: 1, unit: passes, help: Times that each round is trained on,
     for: {trl: {since: 0.16}}}
  steps_per_generation:
    {only: [trl, ms-swift], type: integer, min: 1, unit: micro-batches,
     help: "Per round. Default: gradient_accumulation_steps", for: {trl: {since: 0.18}, ms-swift: {since: 3.5}}}
  generation_batch_size:
    {only: [trl, ms-swift], type: integer, min: 1, unit: samples, role: batch,
     help: "Per round, in place of steps_per_generation", for: {trl: {since: 0.18}, ms-swift: {since: 3.5}}}
  beta:
    {only: [trl, ms-swift], type: number, role: reference_pass, turned_on: 0.04,
     help: "Above 0 adds a reference pass. Default: the release's",
     for: {trl: {default_since: {0.14: 0.04, 0.19: 0}}, ms-swift: {default_since: {3.2: 0.04}}}}
  use_vllm:
    {only: [trl, ms-swift], type: flag, default: false, nullable: true, role: engine_switch, turned_on: true,
     help: "Otherwise transformers generates, on the training GPUs"}
  vllm_mode:
    {only: [trl, ms-swift], type: choice, choices: [default, colocate, server], default: default,
     help: "On the training GPUs, or on their own",
     for: {trl: {default_since: {0.14: server, 1.0: colocate}, since: 0.18},
     ms-swift: {default_since: {3.2: server, 3.5: colocate}, since: 3.5}}}
  vllm_tensor_parallel_size:
    {only: [trl, ms-swift], type: integer, min: 1, unit: GPUs, server: hardware.tensor_parallel,
     help: Per colocated engine, for: {trl: {since: 0.18}, ms-swift: {since: 3.5}}}
  vllm_gpu_memory_utilization:
    {only: [trl, ms-swift], type: number, max: 1, server: hardware.gpu_memory_utilization,
     help: "Of a colocated engine. Default: the framework's"}
  num_generations: {type: integer, default: 8, min: 1, unit: samples, role: group_size, help: Rollouts per prompt}
  per_device_train_batch_size:
    {type: integer, default: 8, min: 1, unit: samples, role: batch, help: Per micro-batch and process,
     for: {ms-swift: {default: 1}}}
  gradient_accumulation_steps:
    {type: integer, default: 1, min: 1, unit: micro-batches, role: accumulation, help: Per step}
  num_processes:
    {type: integer, default: 1, min: 1, unit: GPUs, role: processes,
     help: "Training processes, as given to the launcher"}
  max_completion_length:
    {type: integer, min: 1, unit: tokens,
     for: {trl: {default_since: {0.14: 256, 1.10: 512}, help: Cap on all of a completion's turns and tool results},
     ms-swift: {default_since: {3.2: 512}, help: "Cap on one turn, unless completion_length_limit_scope is total"},
     trl-async: {default: 2048, help: Cap on one turn}}}
  max_steps: {type: integer, default: -1, min: -1, unit: steps, help: Length of the run}
  save_strategy:
    {type: choice, choices: [steps, "no", epoch, best], default: steps, role: save_switch, turned_on: steps,
     except: [epoch], help: "best: at each evaluation. epoch: the run is taken to be one"}
  save_steps: {type: number, default: 500, unit: steps, role: save_interval, help: Between saves}
  eval_strategy:
    {type: choice, choices: ["no", steps, epoch], default: "no", role: evaluation_switch, turned_on: steps,
     except: [epoch], also: [evaluation_strategy], help: "epoch: the run is taken to be one"}
  eval_steps:
    {type: number, unit: steps, role: evaluation_interval,
     help: "Between evaluations. Default: logging_steps; in ms-swift, save_steps"}
  logging_steps:
    {type: number, default: 10, unit: steps, help: Matters only as the default of eval_steps,
     for: {trl-async: {default: 1}, ms-swift: {default: 5}}}
  gradient_checkpointing:
    {type: flag, default: true, role: gradient_checkpointing, help: Changes the hardware estimate only}
  activation_checkpointing: {type: flag, help: "Its name from transformers 5.23 on, which wins"}
  zero_stage:
    {kind: memory, type: integer, max: 3, help: "For the memory check. 0: nothing is sharded. Default: all is"}
  offload_optimizer_device:
    {kind: memory, type: choice, choices: [none, cpu, nvme], default: none, role: host_optimizer, turned_on: cpu,
     help: "Under ZeRO. With cpu, the CPU computes each update"}
  vllm_server_timeout: {only: [trl, ms-swift], kind: no_effect, for: {trl: {since: 0.16}, ms-swift: {since: 3.4}}}
  use_liger_kernel:
    {kind: memory, type: flag, default: false, turned_on: true, help: For the memory check. Fuses the loss}

search:
  rules: steps_per_generation
  split: num_processes gradient_accumulation_steps generation_batch_size vllm_mode vllm_tensor_parallel_size
  rows: per_device_train_batch_size
  memory_share: vllm_gpu_memory_utilization
  recompute: gradient_checkpointing activation_checkpointing
  sharding: zero_stage
  lower: offload_optimizer_device
  offered: use_vllm
  upkeep: save_* eval_*
  kept: num_iterations beta num_generations max_completion_length max_steps logging_steps use_liger_kernel

named:
  "":
    {torch_compile: false, torch_compile_backend: null, torch_compile_mode: null,
     liger_kernel_config: null, torch_empty_cache_steps: null, auto_find_batch_size: false, full_determinism: false,
     use_cpu: false, parallelism_config: null, train_sampling_strategy: random, ddp_find_unused_parameters: null,
     ddp_bucket_cap_mb: null, ddp_broadcast_buffers: null, ddp_static_graph: null, ddp_backend: null,
     optim: [adamw_torch_fused, adamw_torch], bf16: [null, true], fp16: [null, true], tf32: [null, true],
     dtype: [null, float32, bfloat16, auto], torch_dtype: [null, bfloat16, auto],
     attn_implementation: [null, sdpa, flash_attention_2], torchdynamo: null, adafactor: false, group_by_length: false}

no_effect: >-
  num_train_epochs optim_args average_tokens_across_devices label_* neftune_noise_alpha logging_* log_on_each_node
  include_* disable_tqdm report_to project hub_* push_to_hub_* save_total_limit load_best_model_at_end
  metric_for_best_model greater_is_better ignore_data_skip restore_callback_states_from_checkpoint dataloader_*
  remove_unused_columns length_column_name debug skip_memory_metrics do_train do_eval do_predict local_rank use_cache
  enable_jit_checkpoint overwrite_output_dir past_index tpu_* ray_scope mp_parameters jit_mode_eval
  use_legacy_prediction_loop fp16_opt_level fp16_backend half_precision_backend no_cuda use_mps_device use_ipex _n_gpu
  distributed_state* accelerator_config* epoch global_step best_* is_hyper_param_search is_*_process_zero
  num_input_tokens_seen total_flos train_result.* stateful_callbacks.* name experiment trainer versions.* *_version
  total_train_batch_size train_batch_size eval_batch_size world_size global_world_size rank local_world_size
  vllm_server_* vllm_group_port vllm_device vllm_importance_sampling_* loss_type scale_rewards reward_weights delta
  sapo_* vespo_* importance_sampling_level multi_objective_aggregation mask_truncated_completions ref_model_mixup_alpha
  ref_model_sync_steps top_entropy_quantile entropy_* use_adaptive_entropy off_policy_*mask* use_bias_correction_kl
  router_aux_loss_coef log_completions* log_multimodal log_unique_prompts num_completions_to_print ignore_bias_buffers
  score_centering

in_costs: >-
  data.* config config_file accelerate_config deepspeed deepspeed.* deepspeed_plugin fsdp fsdp_config*
  *_checkpointing_kwargs* use_peft peft_config.* lora_* use_rslora bnb_4bit_* use_bnb_nested_quant reward_funcs
  generation_kwargs* *_regex max_prompt_length model_init_kwargs* per_device_eval_batch_size per_gpu_*
  num_generations_eval eval_delay eval_on_start eval_do_concat_batches eval_use_gather_object eval_accumulation_steps
  batch_eval_metrics prediction_loss_only *_full_eval save_only_model save_on_each_node save_safetensors _name_or_path
  architectures model_type transformers_version vocab_size hidden_* intermediate_size head_dim num_*_heads
  num_hidden_layers max_position_embeddings *_token_id rms_norm_eps rope_* *sliding_window max_window_layers layer_types
  tie_word_embeddings attention_bias initializer_range
