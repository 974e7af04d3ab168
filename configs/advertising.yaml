# Sales from three advertising budgets, in 200 markets. The data is from "An Introduction to
# Statistical Learning" (James, Witten, Hastie, Tibshirani), and is downloaded once.
#   nnrun train configs/advertising.yaml
#   nnrun predict advertising --row TV=230,radio=38,newspaper=69
dataset:
  path: ../data/Advertising.csv
  url: https://www.statlearning.com/s/Advertising.csv
  features: [TV, radio, newspaper]
  target: sales
split: {test: 0.2, validation: 0.2}
preprocess: {scale: minmax}
model:
  layers:
    - {type: Dense, units: 10, activation: relu}
    - {type: Dense, units: 1}
fit: {optimizer: adam, learning_rate: 0.02, loss: mse, epochs: 500, batch_size: 32}
