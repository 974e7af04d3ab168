# How many numbers does the parity network need? On small sets, ten epochs are too few steps.
#   nnrun sweep configs/parity_sizes.yaml --jobs 2
extends: parity.yaml
sweep:
  grid:
    dataset.count: [101, 1001, 10001, 100001]
  seeds: 3
