"""Everything fitted on the training rows: the content of `preprocess.json`."""

import math
from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel, ConfigDict

from nnrun import scratch
from nnrun.data.examples import Examples
from nnrun.encoders import AnyEncoder
from nnrun.encoders.arrays import ArrayEncoder
from nnrun.encoders.base import ColumnEncoder, Encoded, Flags
from nnrun.encoders.window import WindowEncoder
from nnrun.errors import refusal
from nnrun.heads import AnyHead
from nnrun.inputs import Inputs
from nnrun.pretrained.encoder import Pretrained
from nnrun.tables.parsing import ColumnType
from nnrun.tables.raw import RawTable, ReadOptions


class Preprocessor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    encoders: list[AnyEncoder]
    """In the order of the network's inputs."""
    head: AnyHead
    ids: list[str] = []
    reading: ReadOptions = ReadOptions()
    """The settings of the training file that later files are taken to share."""
    target_array: str = "y"
    """The target's name in an `.npz` file."""
    tokens: dict[str, int] = {}
    """For the inputs that go into an embedding, how many tokens it knows."""

    @property
    def required(self) -> dict[str, ColumnType]:
        """The columns that a raw row must have."""
        return {name: kind for each in self.encoders for name, kind in each.required.items()}

    @property
    def arrays(self) -> list[ArrayEncoder]:
        """The encoders of the arrays that a raw row must have."""
        return [each for each in self.encoders if isinstance(each, ArrayEncoder)]

    @property
    def image(self) -> ArrayEncoder | None:
        """Its encoder, if an image is all that a row is."""
        only = self.arrays if len(self.encoders) == 1 else []
        return next((each for each in only if each.takes_images), None)

    @property
    def window(self) -> WindowEncoder | None:
        """Its encoder, if this is a forecast."""
        return next((each for each in self.encoders if isinstance(each, WindowEncoder)), None)

    @property
    def media(self) -> dict[str, str]:
        """The text and image columns, with their kinds."""
        return {each.column: each.KIND for each in self.encoders if isinstance(each, ColumnEncoder)}

    @property
    def photo_column(self) -> str | None:
        """If a photo is all that a row is."""
        return (
            next((name for name, kind in self.media.items() if kind == "image"), None)
            if len(self.encoders) == 1
            else None
        )

    @property
    def models(self) -> dict[str, Pretrained]:
        """The pretrained ones, by their keys in the config."""
        named = (each for each in self.encoders if isinstance(each, ColumnEncoder))
        return {f"{each.KIND}_encoder": each.pretrained for each in named if each.pretrained}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {encoder.name: encoder.shape for encoder in self.encoders}

    @property
    def width(self) -> int:
        return sum(math.prod(encoder.shape) for encoder in self.encoders)

    @property
    def rescalings(self) -> dict[str, tuple[float, float]]:
        return {each.name: each.rescaling for each in self.encoders if each.rescaling}

    @property
    def knows_the_target(self) -> bool:
        return any(encoder.knows_the_target for encoder in self.encoders)

    def encode(self, examples: Examples) -> tuple[Inputs, Flags]:
        return self.gather((each.encode(examples) for each in self.encoders), examples.table)

    def gather(self, encoded: Iterable[Encoded], table: RawTable) -> tuple[Inputs, Flags]:
        """What each encoder made of a table's rows, together."""
        inputs, flags = Inputs(), Flags()
        for encoder, (values, own_flags) in zip(self.encoders, encoded, strict=True):
            inputs[encoder.name] = values
            flags |= {flag: has | flags.get(flag, False) for flag, has in own_flags.items()}
        for name, count in self.tokens.items():
            _check_tokens(inputs[name], count, table)
        return inputs, flags

    def network_inputs(self, inputs: Inputs) -> Inputs:
        rescaled = {
            name: inputs[name].astype(np.float32) * np.float32(factor) + np.float32(offset)
            for name, (factor, offset) in self.rescalings.items()
        }
        return Inputs({name: np.asarray(each) for name, each in (inputs | rescaled).items()})


def _check_tokens(values: np.ndarray, count: int, table: RawTable) -> None:
    for piece in scratch.pieces_of(values):
        tokens = values[piece]
        if (is_stray := (tokens < 0) | (tokens >= count) | (tokens % 1 != 0)).any():
            first = np.unravel_index(is_stray.argmax(), tokens.shape)
            raise refusal(
                f"{table.source}  row {table.rows[piece][first[0]]}",
                f"The Embedding takes whole numbers from 0 to {count - 1}, not {tokens[first]:g}. "
                "Correct it, or train with a larger `input_dim`.",
            )
