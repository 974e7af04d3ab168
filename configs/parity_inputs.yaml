# Parity under each scaling and each encoding of the number. `number` alone stays at chance.
#   nnrun sweep configs/parity_inputs.yaml --jobs 2
extends: parity.yaml
sweep:
  cases:
    - {dataset.features: [number]}
    - {dataset.features: [number, last_digit]}
    - {dataset.features: [last_digit]}
    - {dataset.features: [last_digit], dataset.columns: {last_digit: category}}
    - {dataset.features: [digits]}
    - {dataset.features: [bits]}
  grid:
    preprocess.scale: [standard, minmax, robust, none]
