# What scaling the pixels is worth.
#   nnrun sweep configs/fashion_mnist_scaling.yaml --jobs 2
extends: fashion_mnist.yaml
sweep:
  grid:
    preprocess.scale: [standard, minmax, none]
  seeds: 3
