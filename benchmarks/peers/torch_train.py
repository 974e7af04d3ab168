"""A hand-written PyTorch loop with fused Adam over resident tensors.

Usage: torch_train.py SETTINGS.json THREADS
"""

import json
import sys
import time
from pathlib import Path

import torch
from loading import load_parts
from torch import nn


class LastState(nn.LSTM):
    def forward(self, steps):
        return super().forward(steps)[0][:, -1]


def layer_for(spec, width):
    match spec["type"]:
        case "Dense":
            return nn.Linear(width[-1], spec["units"])
        case "Conv2D":
            padding = spec.get("padding", "valid")
            return nn.Conv2d(width[0], spec["filters"], spec["kernel_size"], padding=padding)
        case "MaxPooling2D":
            return nn.MaxPool2d(spec["pool_size"])
        case "LSTM":
            return LastState(width[-1], spec["units"], batch_first=True)
        case "BatchNormalization":
            return nn.BatchNorm1d(width[0])
        case "Dropout":
            return nn.Dropout(spec["rate"])
        case "Flatten":
            return nn.Flatten()
    raise SystemExit(f"This script has no {spec['type']}.")


settings = json.loads(Path(sys.argv[1]).read_text())
torch.set_num_threads(int(sys.argv[2]))
fit, specs = settings["fit"], settings["model"]["layers"]
output = specs[-1].get("activation")
(x, y), (x_held, y_held), _ = (
    (
        # Channels stay last in memory, which is also PyTorch's quicker layout on a CPU.
        torch.tensor(x).permute(0, 3, 1, 2) if x.ndim == 4 else torch.tensor(x),
        torch.tensor(y).long() if output == "softmax" else torch.tensor(y).float()[:, None],
    )
    for x, y in load_parts(settings)
)

model = nn.Sequential()
for spec in specs:
    model.append(layer_for(spec, model(x[:2]).shape[1:]))
    model.extend([nn.ReLU()] * (spec.get("activation") == "relu"))
if x.ndim == 4:
    model = model.to(memory_format=torch.channels_last)
loss_of = {"sigmoid": nn.BCEWithLogitsLoss(), "softmax": nn.CrossEntropyLoss()}.get(
    output, nn.MSELoss()
)
kind = getattr(torch.optim, fit["optimizer"]["type"])
optimizer = kind(model.parameters(), fit["learning_rate"], fused=True)
torch.set_flush_denormal(True)  # as TensorFlow does; Adam's averages otherwise slow it down

started = time.perf_counter()
for _ in range(fit["epochs"]):
    model.train()
    for batch in torch.randperm(len(x)).split(fit["batch_size"]):
        optimizer.zero_grad()
        loss_of(model(x[batch]), y[batch]).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        held_loss = float(loss_of(torch.cat([model(each) for each in x_held.split(512)]), y_held))
print(json.dumps({"seconds": {"fit": time.perf_counter() - started}, "validation": held_loss}))
