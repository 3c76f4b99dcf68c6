# Our best detector, for a folder of normal recordings or one long file.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # required
  scene: null
  # test_root: labelled
model:
  name: monitor
  # channels: 64
# audio:
#   sample_rate: 32000
# scoring:
#   false_alarms_per_hour: 0.1
# trainer:
#   max_epochs: 8
