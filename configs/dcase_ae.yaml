# The baseline of DCASE 2020 Task 2, for that corpus or a folder of normal recordings.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # required
  scene: null
model:
  name: dcase_ae
  # encoding_channels: 16
# trainer:
#   max_epochs: 20
