# Three interleaved arms that no straight line can part. With two inputs, the report draws the
# network's decision regions.
dataset: {type: spiral, classes: 3, count: 1500}
model:
  layers:
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 3, activation: softmax}
fit: {learning_rate: 0.003, epochs: 100}
