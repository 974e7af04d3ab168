dataset: {path: data/people.csv, target: price}
model: {layers: [{type: Dense, units: 4, activation: relu}, BatchNormalization, {type: Dropout, rate: 0.1}, {type: Dense, units: 1}]}
fit: {epochs: 150, learning_rate: 0.01}
