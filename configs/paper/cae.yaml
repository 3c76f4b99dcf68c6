# The autoencoder of Rushe and Mac Namee (ICASSP 2019). Compare test/auc_paper with their Table 2.
seed: 0
data:
  root: null
  scene: beach
  batch_size: 32
audio:
  sample_rate: 44100
  target_rms: null
model:
  name: cae
  first_channels: 64
  encoding_channels: 2048
optimizer:
  lr: 1.0e-4
  schedule: constant
trainer:
  max_epochs: 10
  limit_train_batches: null # all the audio in each epoch
  limit_val_batches: null
