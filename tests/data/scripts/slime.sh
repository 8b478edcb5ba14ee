#!/bin/bash
HERE="$(cd "$(dirname "$0")" && pwd)"
source "$HERE/conf/batch.sh"
GPUS=$(nvidia-smi -L | wc -l)
ray job submit --address="http://127.0.0.1:8265" --runtime-env-json='{"env_vars": {}}' \
    -- python3 train_async.py --hf-checkpoint /models/Qwen3-4B --actor-num-gpus-per-node $GPUS "${BATCH[@]}"
