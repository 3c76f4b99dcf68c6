# The paper's classifier of distortions, TCAN.
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # TIMIT, LibriSpeech or a folder of speech; null is built-in synthetic speech
  # snr_db: [5, 30]
  # mixing: residual
model:
  name: tcan
  # max_dilation: 32
# trainer:
#   max_epochs: 100
