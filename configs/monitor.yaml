# Our best detector, for a folder of normal recordings or one long file.
# These are also the defaults of any config with model.name: monitor.
seed: 0
data:
  root: null # required
  scene: null
  test_root: null # optional labelled audio
  batch_size: 16
audio:
  sample_rate: 16000
model:
  name: monitor
  channels: 32
scoring:
  false_alarms_per_hour: 1
  background_before_s: 5
optimizer:
  lr: 5.0e-3
  schedule: cosine
  weight_decay: 0.05
trainer:
  max_epochs: 4 # each is 1,600 crops of 8 s, however long the audio
