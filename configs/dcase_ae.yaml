# The baseline of DCASE 2020 Task 2, for that corpus or a folder of normal recordings.
# These are also the defaults of any config with model.name: dcase_ae.
seed: 0
data:
  root: null # required
  scene: null
  batch_size: 512
audio:
  sample_rate: 16000
  target_rms: null
model:
  name: dcase_ae
  channels: 128
  encoding_channels: 8
scoring:
  frame_s: 0.032
  bands: 128
  smoothing_s: 0
optimizer:
  lr: 1.0e-3
  schedule: constant
trainer:
  max_epochs: 100
