"""Everything fitted on the training rows: the content of `preprocess.json`."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nnrun.errors import refusal
from nnrun.preprocess.inputs import ArrayInputs, TableInputs
from nnrun.preprocess.targets import ClassTarget, NumberTarget
from nnrun.tables.raw import RawTable, ReadOptions


class Preprocessor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    inputs: Annotated[TableInputs | ArrayInputs, Field(discriminator="form")]
    target: Annotated[ClassTarget | NumberTarget, Field(discriminator="task")]
    ids: list[str] = []
    reading: ReadOptions = ReadOptions()
    """The settings of the training file that later files are taken to share."""
    array_names: tuple[str, str] = ("x", "y")
    """The inputs and the target in an `.npz` file."""

    tokens: int | None = None
    """For a model that starts with an embedding, how many tokens it knows."""

    def check_tokens(self, encoded: np.ndarray, table: RawTable) -> None:
        if self.tokens is None:
            return
        is_stray = (encoded < 0) | (encoded >= self.tokens) | (encoded % 1 != 0)
        if is_stray.any():
            first = np.unravel_index(is_stray.argmax(), encoded.shape)
            raise refusal(
                f"{table.source}  row {table.rows[first[0]]}",
                f"The Embedding takes whole numbers from 0 to {self.tokens - 1}, not "
                f"{encoded[first]:g}. Correct it, or train with a larger `input_dim`.",
            )

    @property
    def pixel_scaling(self) -> tuple[float, float] | None:
        """The factor and offset for uint8 pixels, applied in float32 a batch at a time."""
        if not (isinstance(self.inputs, ArrayInputs) and self.inputs.are_pixels):
            return None
        (scaling,) = self.inputs.scalings
        return 1 / scaling.spread, scaling.shift - scaling.center / scaling.spread

    def network_inputs(self, encoded: np.ndarray) -> np.ndarray:
        if self.pixel_scaling is None:
            return encoded
        factor, offset = self.pixel_scaling
        return encoded.astype(np.float32) * np.float32(factor) + np.float32(offset)
