# Our classifier for the paper's five distortions.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # TIMIT, LibriSpeech or a folder of speech; null is built-in synthetic speech
  # snr_db: [5, 30]
  # mixing: residual
model:
  name: diagnoser
  # channels: 128
# trainer:
#   max_epochs: 100
