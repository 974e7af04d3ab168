"""A head owns the task: the target, the output, the scores. To add one, name it here."""

from typing import Annotated, get_args

from pydantic import Field

from nnrun.heads.base import Head
from nnrun.heads.classes import ClassHead
from nnrun.heads.forecast import ForecastHead
from nnrun.heads.labels import LabelHead
from nnrun.heads.numbers import NumberHead

_Kinds = ClassHead | NumberHead | LabelHead | ForecastHead

AnyHead = Annotated[_Kinds, Field(discriminator="task")]
HEADS: dict[str, type[Head]] = {kind.task: kind for kind in get_args(_Kinds)}
