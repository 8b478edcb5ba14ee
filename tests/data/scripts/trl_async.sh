#!/bin/bash
#SBATCH --gpus 4
set -ex
pip install trl==1.9.0
MODEL=Qwen/Qwen3-4B
CUDA_VISIBLE_DEVICES=2,3 vllm serve $MODEL -dp 2 --max-model-len 4096 --no-enable-prefix-caching > vllm.log 2>&1 &
CUDA_VISIBLE_DEVICES=0,1 accelerate launch --config_file "$(dirname "$0")/conf/accelerate.yaml" train.py \
    --config conf/trl.yaml \
    --max_inflight_tasks 8 \
    --learning_rate 1e-6
