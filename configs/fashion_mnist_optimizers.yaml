# Adam against SGD, each at its own usual learning rate.
#   nnrun sweep configs/fashion_mnist_optimizers.yaml --jobs 2
extends: fashion_mnist.yaml
sweep:
  cases:
    - {fit.optimizer: adam, fit.learning_rate: 0.001}
    - {fit.optimizer: sgd, fit.learning_rate: 0.01}
    - {fit.optimizer: {type: SGD, momentum: 0.9}, fit.learning_rate: 0.01}
  seeds: 3
