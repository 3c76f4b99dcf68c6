# The LSTM_att baseline of Huang and Hain (ICASSP 2021).
seed: 0
data:
  root: null
  snr_db: 25 # the paper has a model for each of 5, 10, 15, 20, 25 and 30
  mixing: overlay
  resampled_share: 0
  batch_size: 32
model:
  name: lstm_att
  channels: 200
optimizer:
  lr: 1.0e-3
  schedule: exponential
trainer:
  max_epochs: 50
