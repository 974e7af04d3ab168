"""The kinds of value and of section that a config is made of."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _word_as_false(value: Any) -> Any:
    return False if str(value).lower() == "false" else value


def _share_or_count(value: float) -> float:
    if value < 0 or value == 1 or (value > 1 and value != int(value)):
        raise ValueError("Give a share below 1, such as 0.2, a whole number of rows above 1, or 0.")
    return value if 0 < value < 1 else int(value)


Names = Annotated[list[str], BeforeValidator(as_list)]
ColumnOrFalse = Annotated[Literal[False] | str | None, BeforeValidator(_word_as_false)]
Size = Annotated[int | float, AfterValidator(_share_or_count)]
Count = Annotated[int, Field(ge=1, le=10**15)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Scale = Literal["standard", "minmax", "robust", "none"]
Task = Literal["classification", "regression", "multilabel"]
ColumnKind = Literal["number", "category", "boolean", "date", "duration", "text", "tags", "image"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def is_hub_name(name: str) -> bool:
    """A config's folders have been made absolute."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name))
