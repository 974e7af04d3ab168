"""What a user would write instead: a frozen encoder in PyTorch, then logistic regression.

Arguments: the encoder, the training and the test data, and for tables the text and target columns.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, AutoTokenizer

name, train, test, *columns = sys.argv[1:]
model = AutoModel.from_pretrained(name).eval()
torch.set_grad_enabled(False)


def texts(path):
    frame, tokenizer = pd.read_csv(path), AutoTokenizer.from_pretrained(name)
    frame, vectors = frame.sort_values(columns[0], key=lambda cells: cells.str.len()), []
    for start in range(0, len(frame), 64):
        cells = frame[columns[0]][start : start + 64].tolist()
        batch = tokenizer(cells, padding=True, truncation=True, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        vectors.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(vectors).numpy(), frame[columns[1]]


def photos(folder):
    """At the size that nnrun uses. The model's usual 224 pixels take far longer."""
    paths, vectors = sorted(Path(folder).glob("*/*")), []
    for start in range(0, len(paths), 32):
        images = [
            Image.open(p).convert("RGB").resize((140, 140)) for p in paths[start : start + 32]
        ]
        pixels = (np.stack(images) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        vectors.append(model(torch.tensor(pixels).float().permute(0, 3, 1, 2)).pooler_output)
    return torch.cat(vectors).numpy(), [path.parent.name for path in paths]


read = texts if columns else photos
classifier = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, max_iter=1000))
print(json.dumps({"accuracy": classifier.fit(*read(train)).score(*read(test))}))
