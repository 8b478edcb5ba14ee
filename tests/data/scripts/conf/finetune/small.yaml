train_batch_size: 1
gradient_accumulation_passes: 30
