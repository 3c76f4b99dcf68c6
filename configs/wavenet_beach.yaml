# A small WaveNet that trains in about a minute on two CPU cores, or on a GPU.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # a DCASE 2017 Task 2 folder; null is the built-in synthetic beach
  scene: beach
model:
  name: wavenet
  # residual_channels: 32
  # skip_channels: 64
# optimizer:
#   lr: 3.0e-3
# trainer:
#   max_epochs: 8
#   limit_train_batches: null # all the audio in each epoch
