dataset: {type: images, path: data/pictures}
model: {layers: [RandomFlip, {type: Conv2D, filters: 2, kernel_size: 3, activation: relu}, Flatten, {type: Dense, units: 1, activation: sigmoid}]}
fit: {epochs: 6, learning_rate: 0.03}
