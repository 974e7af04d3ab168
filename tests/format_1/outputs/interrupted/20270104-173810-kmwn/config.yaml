name: interrupted
seed: 0
dataset:
  type: table
  path: ../../../data/people.csv
  target: [price]
  task: regression
  match_case: false
split: {test: 0.2, validation: 0.2, seed: 0, stratify: true, shuffle: true, hold_out: last}
preprocess:
  scale: standard
  feature_range: [0.0, 1.0]
  columns: {}
  max_categories: 64
  scale_target: true
model:
  layers:
  - {type: Dense, units: 4, activation: relu}
  - {type: BatchNormalization}
  - {type: Dropout, rate: 0.1}
  - {type: Dense, units: 1}
fit:
  optimizer: {type: Adam}
  learning_rate: 0.01
  loss: {type: MeanSquaredError}
  metrics:
  - {type: rmse}
  epochs: 150
  batch_size: 32
  shuffle: true
  validation_freq: 1
  verbose: 1
  callbacks: []
  threads: 1
