dataset: {type: arrays, path: data/steps.npz}
model: {layers: [{type: GRU, units: 3}, {type: Dense, units: 1}]}
fit: {epochs: 6, learning_rate: 0.03}
