# Is a number even or odd? `number` alone cannot tell; `last_digit` can.
#   nnrun train configs/parity.yaml
#   nnrun predict parity --row number=4321
dataset:
  type: parity
  count: 100000
  features: [number, last_digit]
split: {test: 0.3, validation: 0.2}
preprocess: {scale: standard}  # with minmax, this network stalls
model:
  layers:
    - {type: Dense, units: 256, activation: relu}
    - {type: Dropout, rate: 0.5}
    - {type: Dense, units: 128, activation: relu}
    - {type: Dropout, rate: 0.5}
    - {type: Dense, units: 1, activation: sigmoid}
fit: {optimizer: adam, learning_rate: 0.001, epochs: 10, batch_size: 32}
