# Ten kinds of clothes in 28x28 grey pictures, with the official 10,000 test images.
# The files (30 MB) are downloaded once, unless data/, the cache or Debian's package has them.
#   nnrun train configs/fashion_mnist.yaml
#   nnrun predict fashion_mnist shoe.png
dataset: {type: fashion_mnist}
split: {validation: 5000, shuffle: false, hold_out: first}
preprocess: {scale: standard}  # one mean and deviation over all training pixels
model:
  layers:
    - {type: Flatten}
    - {type: Dense, units: 300, activation: relu}
    - {type: Dense, units: 100, activation: relu}
    - {type: Dense, units: 10, activation: softmax}
fit: {optimizer: adam, learning_rate: 0.001, epochs: 10, batch_size: 32}
