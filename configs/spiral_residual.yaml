# Two residual blocks: each adds what it learns to what it was given.
dataset: {type: spiral, turns: 2}
model:
  layers:
    - {type: Dense, units: 64, activation: relu, name: trunk}
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 64, name: first_branch}
    - {type: Add, inputs: [trunk, first_branch], name: first_block}
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 64, name: second_branch}
    - {type: Add, inputs: [first_block, second_branch]}
    - {type: Dense, units: 3, activation: softmax}
