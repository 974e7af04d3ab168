dataset: {path: data/points.parquet, target: kind}
model: {layers: [{type: Dense, units: 4, activation: relu}, {type: Dense, units: 3, activation: softmax}]}
fit: {epochs: 5, learning_rate: 0.05}
sweep: {grid: {model.layers.0.units: [2, 4]}}
