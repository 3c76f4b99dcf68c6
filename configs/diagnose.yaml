# Our classifier of the faults in real recordings. The packaged model is a longer fit of it.
seed: 0
data:
  root: null # a folder of clean speech; null is built-in synthetic speech
  backgrounds: null # a folder of recordings without speech, for the label `noise`
  snr_db: [0, 20]
  epoch_clips: 6400
  test_clips: 2000
  batch_size: 32
model:
  name: fault_finder
  channels: 112
optimizer:
  lr: 6.0e-3
  schedule: cosine
  weight_decay: 0.05
trainer:
  max_epochs: 6
