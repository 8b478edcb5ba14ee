BATCH=(
  --rollout-batch-size 32
  # --rollout-batch-size 64
  --n-samples-per-prompt 8
)
