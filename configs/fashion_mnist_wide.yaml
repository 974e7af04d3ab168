# Wider hidden layers. A list replaces its parent's, so the whole stack is given.
extends: fashion_mnist.yaml
model:
  layers:
    - {type: Flatten}
    - {type: Dense, units: 400, activation: relu}
    - {type: Dense, units: 200, activation: relu}
    - {type: Dense, units: 10, activation: softmax}
