"""nnrun: train a Keras model from a YAML config, and learn whether it is any good."""
