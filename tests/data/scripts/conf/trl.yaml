per_device_train_batch_size: 4
gradient_accumulation_steps: 2
max_inflight_tasks: 999
max_completion_length: 1024
token_budget: 0
max_steps: 20
