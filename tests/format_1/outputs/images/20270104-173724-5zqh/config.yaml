name: images
seed: 0
dataset: {type: images, path: ../../../data/pictures}
split: {test: 0.2, validation: 0.2, seed: 0, stratify: true, shuffle: true, hold_out: last}
preprocess:
  scale: standard
  feature_range: [0.0, 1.0]
  columns: {}
  max_categories: 64
model:
  layers:
  - {type: RandomFlip}
  - {type: Conv2D, filters: 2, kernel_size: 3, activation: relu}
  - {type: Flatten}
  - {type: Dense, units: 1, activation: sigmoid}
fit:
  optimizer: {type: Adam}
  learning_rate: 0.03
  loss: {type: BinaryCrossentropy}
  metrics:
  - {type: accuracy}
  - {type: f1}
  epochs: 6
  batch_size: 32
  shuffle: true
  validation_freq: 1
  verbose: 1
  callbacks: []
  threads: 1
