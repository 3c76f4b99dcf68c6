# A small WaveNet that trains in about a minute on two CPU cores, and on a GPU when there is one.
seed: 0
data:
  root: null # a DCASE 2017 Task 2 folder; null is the built-in synthetic beach
  scene: beach
  batch_size: 8
audio:
  sample_rate: 16000
  target_rms: 0.03
model:
  name: wavenet
  stacks: 1
  layers_per_stack: 8
  kernel_size: 3
  residual_channels: 16
  skip_channels: 32
optimizer:
  lr: 1.0e-2
  schedule: cosine
trainer:
  max_epochs: 4
  # Whatever the size of the corpus, training takes this long.
  limit_train_batches: 200
  limit_val_batches: 30
