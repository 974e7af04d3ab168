"""A model's files as one ONNX graph, with the few facts that are needed to run it."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - lets NumPy read weights in bfloat16
from safetensors.numpy import load_file

from nnrun.pretrained import photos, sentences
from nnrun.pretrained.graph import Graph
from nnrun.pretrained.hub import Files
from nnrun.pretrained.layout import GRAPH, RECIPE, TOKENIZER, Recipe

_MOST_TOKENS = 256
_SENTENCES = ("bert", "roberta", "xlm-roberta", "mpnet")
# With the side in pixels. At its usual 224, DINOv2 takes nearly three times as long.
_PHOTOS: dict[str, tuple[Callable[..., bytes], int]] = {
    "dinov2": (photos.dinov2, 140),
    "resnet": (photos.resnet, 224),
}


class Unsupported(Exception):
    """Says why, going on from the model's name."""


def convert(files: Files, folder: Path) -> None:
    config = _settings(files, "config.json")
    timm = re.fullmatch(r"(resnet)\d+", config.get("architecture", ""))
    family = timm[1] if timm else config.get("model_type") or config.get("architecture")
    is_onnx, has_tokenizer = files.weights.suffix == ".onnx", (files.folder / TOKENIZER).is_file()
    folder.mkdir()
    if family in _PHOTOS and not is_onnx:
        build, side = _PHOTOS[family]
        recipe = Recipe("image", side)
    elif has_tokenizer and (is_onnx or (family in _SENTENCES and config["hidden_act"] == "gelu")):
        build, recipe = sentences.build, _text_recipe(files, config)
        shutil.copyfile(files.folder / TOKENIZER, folder / TOKENIZER)
    else:
        raise Unsupported(
            f"is a {family} model. For text, nnrun runs {', '.join(_SENTENCES)} and any in ONNX, "
            f"with their {TOKENIZER}; for photos, {' and '.join(_PHOTOS)} in safetensors."
        )
    if is_onnx:
        shutil.copyfile(files.weights, folder / GRAPH)
    else:
        stored = load_file(files.weights).items()
        weights = {re.sub(r"^(bert|roberta|mpnet|dinov2|resnet)\.", "", k): v for k, v in stored}
        (folder / GRAPH).write_bytes(build(Graph(weights), config, recipe.size))
    (folder / RECIPE).write_text(json.dumps(vars(recipe)))


def _text_recipe(files: Files, config: dict[str, Any]) -> Recipe:
    tokens = _settings(files, "sentence_bert_config.json").get("max_seq_length") or _MOST_TOKENS
    positions = config.get("max_position_embeddings", 512) - 2
    is_first = _settings(files, "1_Pooling/config.json").get("pooling_mode_cls_token")
    return Recipe("text", min(tokens, positions, _MOST_TOKENS), "first" if is_first else "mean")


def _settings(files: Files, name: str) -> dict[str, Any]:
    path = files.folder / name
    return json.loads(path.read_bytes()) if path.is_file() else {}
