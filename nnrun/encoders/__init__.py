"""An encoder turns raw rows into one named input of the network. To add one, name it here."""

from typing import Annotated, get_args

from pydantic import Field

from nnrun.encoders.base import Encoder
from nnrun.encoders.photos import PhotoEncoder, PhotoPixelEncoder
from nnrun.encoders.pixels import PixelEncoder
from nnrun.encoders.sequence import SequenceEncoder
from nnrun.encoders.table import TableEncoder
from nnrun.encoders.text import TextEncoder
from nnrun.encoders.window import WindowEncoder

_Kinds = (
    TableEncoder
    | TextEncoder
    | PhotoEncoder
    | PhotoPixelEncoder
    | PixelEncoder
    | SequenceEncoder
    | WindowEncoder
)

AnyEncoder = Annotated[_Kinds, Field(discriminator="form")]
ENCODERS: tuple[type[Encoder], ...] = get_args(_Kinds)
