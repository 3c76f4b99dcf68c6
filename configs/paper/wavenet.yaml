# The WaveNet of Rushe and Mac Namee (ICASSP 2019). Compare test/auc_paper with their Table 2.
seed: 0
data:
  root: null
  scene: beach
  batch_size: 16
audio:
  sample_rate: 44100
  target_rms: null
model:
  name: wavenet
  stacks: 2
  layers_per_stack: 10
  kernel_size: 3
  residual_channels: 256
  skip_channels: 512
optimizer:
  lr: 1.0e-5
  schedule: constant
trainer:
  max_epochs: 10
  limit_train_batches: null # all the audio in each epoch
  limit_val_batches: null
