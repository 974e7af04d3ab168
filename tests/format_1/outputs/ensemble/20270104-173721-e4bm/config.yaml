name: ensemble
seed: 0
dataset:
  type: table
  path: ../../../data/people.csv
  target: [price]
  task: regression
  match_case: false
split: {test: 0.2, validation: 0, seed: 0, stratify: true, shuffle: true, hold_out: last}
preprocess:
  scale: standard
  feature_range: [0.0, 1.0]
  columns: {}
  max_categories: 64
  scale_target: true
fit:
  optimizer: {type: Adam, use_ema: true, ema_momentum: 0.5}
  learning_rate: 0.002
  loss: {type: MeanSquaredError}
  metrics:
  - {type: rmse}
  epochs: 4
  batch_size: 16
  shuffle: true
  validation_freq: 1
  verbose: 1
  callbacks:
  - {type: EarlyStopping, restore_best_weights: true, patience: 20}
  threads: 1
