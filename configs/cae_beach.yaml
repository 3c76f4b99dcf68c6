# A narrow autoencoder that trains in about a minute on two CPU cores, and on a GPU when there is one.
seed: 0
data:
  root: null # a DCASE 2017 Task 2 folder; null is the built-in synthetic beach
  scene: beach
  batch_size: 16
audio:
  sample_rate: 16000
  target_rms: 0.03
model:
  name: cae
  first_channels: 8
  encoding_channels: 32
optimizer:
  lr: 3.0e-3
  schedule: cosine
trainer:
  max_epochs: 6
  # Whatever the size of the corpus, training takes no longer than this.
  limit_train_batches: 150
  limit_val_batches: 30
