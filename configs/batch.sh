#!/bin/sh
# Experiments from a shell loop. The loop only prints the commands, and `nnrun batch` runs them on
# two workers that load TensorFlow once.
#   sh configs/batch.sh
set -eu
config="$(dirname "$0")/spiral.yaml"

for units in 4 32; do
  for seed in 0 1 2; do
    echo "train \"$config\" --set name=spiral_batch --set fit.epochs=30 --set fit.verbose=0" \
      "--set model.layers.0.units=$units --set seed=$seed --set split.seed=0"
  done
done | nnrun batch --jobs 2

nnrun compare spiral_batch
