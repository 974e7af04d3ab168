# Optuna looks for a width, an activation and a learning rate, and stops trials that fall behind.
#   nnrun sweep configs/spiral_search.yaml --jobs 2
extends: spiral.yaml
sweep:
  metric: log_loss
  search:
    trials: 30
    prune: true
    ranges:
      fit.learning_rate: {low: 0.0001, high: 0.1, log: true}
      model.layers.0.units: {low: 4, high: 128, log: true}
      model.layers.0.activation: [relu, tanh]
