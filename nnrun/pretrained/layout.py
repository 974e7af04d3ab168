"""What nnrun keeps in the user's cache: converted encoders, and the vectors that they gave."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

GRAPH, TOKENIZER, RECIPE = "encoder.onnx", "tokenizer.json", "recipe.json"
VERSION = 1  # of the conversion and of what is fed to it

Medium = Literal["text", "image"]


@dataclass(frozen=True)
class Recipe:
    medium: Medium
    size: int
    """The most tokens, or the side in pixels."""
    pooling: Literal["mean", "first"] | None = None


def cache_folder() -> Path:
    return Path(os.environ.get("NNRUN_CACHE") or user_cache_path("nnrun"))
