# Table 1 of Huang and Hain (ICASSP 2021): TCAN's largest dilation, at 25 dB.
grid:
  model.max_dilation: [1, 2, 4, 8, 16, 32, 64]
set:
  config: paper/tcan
  data.snr_db: 25
metric: test/accuracy
paper:
  data: timit
  results: {1: 0.486, 2: 0.543, 4: 0.523, 8: 0.536, 16: 0.553, 32: 0.563, 64: 0.523}
