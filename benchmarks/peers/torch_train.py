"""A hand-written PyTorch loop with fused Adam over resident tensors, for stacks of Dense layers.

Usage: torch_train.py SETTINGS.json THREADS
"""

import json
import sys
import time
from pathlib import Path

import torch
from loading import load_parts
from torch import nn

settings = json.loads(Path(sys.argv[1]).read_text())
torch.set_num_threads(int(sys.argv[2]))
fit, specs = settings["fit"], settings["model"]["layers"]
output = specs[-1].get("activation")
(x, y), (x_held, y_held), _ = (
    (
        torch.tensor(x).flatten(1),
        torch.tensor(y).long() if output == "softmax" else torch.tensor(y).float()[:, None],
    )
    for x, y in load_parts(settings)
)

layers, width = [], x.shape[1]
for spec in specs:
    if spec["type"] == "Dropout":
        layers.append(nn.Dropout(spec["rate"]))
    elif spec["type"] == "Dense":
        layers.append(nn.Linear(width, width := spec["units"]))
        layers += [nn.ReLU()] * (spec.get("activation") == "relu")
model = nn.Sequential(*layers)
loss_of = {"sigmoid": nn.BCEWithLogitsLoss(), "softmax": nn.CrossEntropyLoss()}.get(
    output, nn.MSELoss()
)
optimizer = torch.optim.Adam(model.parameters(), fit["learning_rate"], fused=True)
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
        held_loss = float(loss_of(model(x_held), y_held))
print(json.dumps({"seconds": {"fit": time.perf_counter() - started}, "validation": held_loss}))
