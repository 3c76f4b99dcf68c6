# A narrow autoencoder that trains in about a minute on two CPU cores, or on a GPU.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # a DCASE 2017 Task 2 folder; null is the built-in synthetic beach
  scene: beach
model:
  name: cae
  # first_channels: 16
# trainer:
#   max_epochs: 12
