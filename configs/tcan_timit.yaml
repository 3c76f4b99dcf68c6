# The paper's classifier of distortions, TCAN.
seed: 0
data:
  root: null # TIMIT, LibriSpeech or a folder of speech; null is built-in synthetic speech
  snr_db: 25 # or a range, such as [5, 30]
  mixing: overlay
  batch_size: 32
model:
  name: tcan
  channels: 64
  kernel_size: 6
  max_dilation: 8
  scale_attention: false
optimizer:
  lr: 1.0e-3
  schedule: exponential
trainer:
  max_epochs: 50
