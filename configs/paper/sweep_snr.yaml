# The accuracy curves and confusion matrices of Huang and Hain (ICASSP 2021).
grid:
  config: [paper/tcan, paper/tcn_parallel, paper/tcn, paper/cnn, paper/lstm_att]
  data.snr_db: [5, 10, 15, 20, 25, 30]
metric: test/accuracy
paper:
  data: timit
  results: # from its Fig. 3; it gives the others only as curves
    paper/tcan: {5: 0.708, 25: 0.513}
    paper/tcn_parallel: {5: 0.722, 25: 0.457}
