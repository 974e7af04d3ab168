"""The script that a user would write: fit, evaluate, a prediction dump, a plot, a saved model.

Usage: keras_train.py SETTINGS.json [tuned]
"""

import json
import sys
import time
from pathlib import Path

import keras
import matplotlib.pyplot as plt
import pandas as pd
from loading import load_parts

source = Path(sys.argv[1])
settings = json.loads(source.read_text())
fit = settings["fit"]
train, validation, test = load_parts(settings)

keras.utils.set_random_seed(settings.get("seed", 0))
specs = settings["model"]["layers"]
layers = [
    getattr(keras.layers, spec["type"]).from_config({k: v for k, v in spec.items() if k != "type"})
    for spec in specs
]
model = keras.Sequential([keras.Input(train[0].shape[1:]), *layers])
losses = {"sigmoid": "binary_crossentropy", "softmax": "sparse_categorical_crossentropy"}
loss = losses.get(specs[-1].get("activation"), "mse")
model.compile(
    getattr(keras.optimizers, fit["optimizer"]["type"])(fit["learning_rate"]),
    loss,
    metrics=["root_mean_squared_error" if loss == "mse" else "accuracy"],
    **{"jit_compile": True, "steps_per_execution": 256} if "tuned" in sys.argv[2:] else {},
)
started = time.perf_counter()
history = model.fit(*train, fit["batch_size"], fit["epochs"], validation_data=validation, verbose=2)
seconds = time.perf_counter() - started

scores = model.evaluate(*test, fit["batch_size"], verbose=0)
dump = pd.DataFrame(model.predict(test[0], fit["batch_size"], verbose=0)).assign(truth=test[1])
dump.to_csv(source.with_suffix(".predictions.csv"))
pd.DataFrame(history.history).plot()
plt.savefig(source.with_suffix(".png"))
model.save(source.with_suffix(".keras"))
print(json.dumps({"seconds": {"fit": seconds}, "test": scores}))
