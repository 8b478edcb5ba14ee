# The pipeline's server alone, as a serving simulator can run it: 2,048 requests arrive at once and 512 run at a time.
version: 1
framework: custom
config:
  group_size: 1
  max_completion_tokens: 4096
  steps: 1
  batch.groups_per_update: 2048
  credit.run_ahead: 0
  credit.release: fetch_start
workload:
  prompt_tokens: 128
  completion_tokens: {mean: 1000, sigma: 0.5}
generation:
  iteration: {base_s: 6.0e-3, per_sequence_s: 2.0e-5, per_context_token_s: 2.0e-8, per_prefill_token_s: 1.0e-5}
  max_num_seqs: 512
  max_num_batched_tokens: 8192
  prefix_caching: false
training:
  forward: {base_s: 0, per_token_s: 0}
