# A small convolutional network. The flip acts in training only, and is not in the saved model.
extends: fashion_mnist.yaml
model:
  layers:
    - {type: RandomFlip, mode: horizontal}
    - {type: Conv2D, filters: 32, kernel_size: 3, padding: same, activation: relu}
    - {type: MaxPooling2D}  # before the batch norm, which then has a quarter of the work
    - {type: BatchNormalization}
    - {type: Conv2D, filters: 64, kernel_size: 3, padding: same, activation: relu}
    - {type: BatchNormalization}
    - {type: Conv2D, filters: 64, kernel_size: 3, padding: same, activation: relu}
    - {type: MaxPooling2D}
    - {type: BatchNormalization}
    - {type: Flatten}
    - {type: Dropout, rate: 0.3}
    - {type: Dense, units: 192, activation: relu}
    - {type: BatchNormalization}
    - {type: Dropout, rate: 0.3}
    - {type: Dense, units: 10, activation: softmax}
fit:
  optimizer: {type: AdamW, weight_decay: 0.1}
  learning_rate: {type: CosineDecay, initial_learning_rate: 0.0003, warmup_target: 0.003, warmup_steps: 800}
  loss: {type: CategoricalCrossentropy, label_smoothing: 0.05}
  epochs: 10
  batch_size: 64
