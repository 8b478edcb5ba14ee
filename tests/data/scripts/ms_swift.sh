CUDA_VISIBLE_DEVICES=6,7 swift rollout --model Qwen/Qwen2.5-7B-Instruct --vllm_tensor_parallel_size 2 &
NNODES=2 NPROC_PER_NODE=3 \
swift rlhf --rlhf_type grpo --model "$HOME/models/Qwen2.5-7B-Instruct" \
    --use_vllm true --vllm_mode server --deepspeed zero3_offload \
    --per_device_train_batch_size 4 --gradient_accumulation_steps 2 --dynamic_sample true \
    --report_to tensorboard wandb
