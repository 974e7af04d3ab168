"""Everything fitted on the training rows: the content of `preprocess.json`."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nnrun.preprocess.inputs import ArrayInputs, TableInputs
from nnrun.preprocess.targets import ClassTarget, NumberTarget
from nnrun.tables.raw import ReadOptions


class Preprocessor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    inputs: Annotated[TableInputs | ArrayInputs, Field(discriminator="form")]
    target: Annotated[ClassTarget | NumberTarget, Field(discriminator="task")]
    ids: list[str] = []
    reading: ReadOptions = ReadOptions()
    """The settings of the training file that later files are taken to share."""
    array_names: tuple[str, str] = ("x", "y")
    """The inputs and the target in an `.npz` file."""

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
