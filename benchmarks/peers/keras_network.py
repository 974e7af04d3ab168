"""The least that a Keras script must do to predict: load the model, and run encoded rows.

It reads no table, encodes nothing and writes nothing. Usage: keras_network.py RUN ROWS
"""

import sys
from pathlib import Path

import keras
import numpy as np

run, rows = Path(sys.argv[1]), int(sys.argv[2])
model = keras.saving.load_model(run / "model.keras")
samples = [np.load(path) for path in sorted(run.glob("sample*.npy"))]
for start in range(0, rows, 4_096):
    picks = np.arange(start, min(start + 4_096, rows))
    inputs = [each[picks % len(each)].astype("float32") for each in samples]
    model.predict_on_batch(inputs if inputs[1:] else inputs[0])
