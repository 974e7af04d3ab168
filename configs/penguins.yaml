# The species of a penguin from its measurements: a table example that works offline.
# Data: Gorman and Palmer Station LTER, packaged by Horst, Hill and Gorman (CC0).
# With no `model`, the default for tables is trained.
dataset:
  path: ../data/penguins.csv
  target: species
  missing: [NA]  # in `sex` it means not recorded, and is no category
