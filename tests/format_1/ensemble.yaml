dataset: {path: data/people.csv, target: price}
fit: {epochs: 4}
