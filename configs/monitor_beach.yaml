# monitor on one DCASE 2017 scene.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # a DCASE 2017 Task 2 folder; null is the built-in synthetic beach
  scene: beach
model:
  name: monitor
  # channels: 64
scoring:
  false_alarms_per_hour: 30 # the clips are too short to measure one an hour
