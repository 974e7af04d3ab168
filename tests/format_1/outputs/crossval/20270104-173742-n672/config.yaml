name: crossval
seed: 0
dataset:
  type: table
  path: ../../../data/points.parquet
  target: [kind]
  task: classification
  match_case: false
split: {test: 0, validation: 0.2, seed: 0, stratify: true, shuffle: true, hold_out: last}
preprocess:
  scale: standard
  feature_range: [0.0, 1.0]
  columns: {}
  max_categories: 64
model:
  layers:
  - {type: Dense, units: 4, activation: relu}
  - {type: Dense, units: 3, activation: softmax}
fit:
  optimizer: {type: Adam}
  learning_rate: 0.05
  loss: {type: SparseCategoricalCrossentropy}
  metrics:
  - {type: accuracy}
  - {type: f1}
  epochs: 5
  batch_size: 32
  shuffle: true
  validation_freq: 1
  verbose: 1
  callbacks: []
  threads: 1
