"""A script that loads a model and predicts. Usage: keras_predict.py RUN INPUT OUTPUT BATCH"""

import json
import sys
from pathlib import Path

import keras
import pandas as pd

run, source, output, batch = sys.argv[1:]
features = json.loads(Path(run, "preprocess.json").read_text())["encoders"][0]["features"]
scalings = pd.DataFrame({feature["name"]: feature["parts"]["value"] for feature in features}).T
frame = pd.read_csv(source)[scalings.index]
inputs = ((frame - scalings.center) / scalings.spread).to_numpy("float32")
model = keras.saving.load_model(Path(run, "model.keras"))
pd.DataFrame(model.predict(inputs, batch_size=int(batch), verbose=0)).to_csv(output)
