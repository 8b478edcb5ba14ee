defaults:
  - base
  - override finetune: small
  - _self_
model_path: Qwen/Qwen3-4B
finetune:
  train_batch_size: 2
