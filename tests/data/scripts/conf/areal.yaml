size: 64
train_dataset:
  batch_size: ${size}
gconfig:
  n_samples: 16
actor:
  backend: fsdp:d2
  path: Qwen/Qwen3-4B
