# Our classifier for the paper's five distortions.
seed: 0
data:
  root: null # TIMIT, LibriSpeech or a folder of speech; null is built-in synthetic speech
  snr_db: 25 # or a range, such as [5, 30]
  mixing: overlay
  batch_size: 32
model:
  name: diagnoser
  channels: 64
optimizer:
  lr: 5.0e-3
  schedule: cosine
  weight_decay: 0.05
trainer:
  max_epochs: 60
