# The TCN_parallel baseline of Huang and Hain (ICASSP 2021).
seed: 0
data:
  root: null
  snr_db: 25 # the paper has a model for each of 5, 10, 15, 20, 25 and 30
  mixing: overlay
  resampled_share: 0
  batch_size: 32
model:
  name: tcn_parallel
  channels: 64
  kernel_size: 6
  max_dilation: 8
  scale_attention: false
optimizer:
  lr: 1.0e-3
  schedule: exponential
trainer:
  max_epochs: 50
