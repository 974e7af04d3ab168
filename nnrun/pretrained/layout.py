"""What nnrun keeps in the user's cache: converted encoders, and the vectors that they gave."""

from dataclasses import dataclass
from typing import Literal

GRAPH, TOKENIZER, RECIPE = "encoder.onnx", "tokenizer.json", "recipe.json"
VERSION = 1  # of the conversion and of what is fed to it

Medium = Literal["text", "image"]


@dataclass(frozen=True)
class Recipe:
    medium: Medium
    size: int
    """The most tokens, or the side in pixels."""
    pooling: Literal["mean", "first"] | None = None
