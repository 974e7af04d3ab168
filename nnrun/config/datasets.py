"""The `dataset` section of a config, for each source of data."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from nnrun.config.fields import (
    ColumnKind,
    Count,
    Names,
    Section,
    Task,
    as_list,
)


def _web_address(url: str) -> str:
    if not url.startswith(("https://", "http://")):
        raise ValueError("Give an http:// or https:// address. A local file belongs in `path`.")
    return url


class Reading(Section):
    """How a table's text is read. `predict` and `evaluate` take these through `--set` too."""

    names: Names | None = None
    """The column names of a file that has no header."""
    encoding: str | None = None
    """The file's encoding where it is not UTF-8, such as `cp1252`."""
    sheet: str | None = None
    """The sheet of a workbook."""
    missing: Names = []
    """More spellings of a missing cell, such as `unknown` or `-999`."""
    separator: str | None = None
    """The character between fields, where the file leaves it in doubt."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as `1,234` that can be read in two ways."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Day or month first, for dates such as `03/04/2024`."""
    skip_rows: Annotated[list[Count], BeforeValidator(as_list)] | None = None
    """Data rows to pass over, by their numbers from 1, such as further header rows: `[1, 2]`."""


class Labelled(Section):
    positive: str | None = None
    """Of two classes, the one that `f1` and thresholds are about. Default: a clearly rarer one."""


class Valued(Labelled):
    keep_outliers: bool = False
    """Train on targets that lie far beyond all others, which are otherwise taken for typos."""


class Table(Reading, Valued):
    """A table of your own: CSV, TSV, aligned text, Excel, Parquet or JSON Lines."""

    type: Literal["table"] = "table"
    path: Path
    """The file, relative to the config."""
    target: Annotated[Names, Field(min_length=1)]
    """The column to predict, or a list of number columns or of yes/no columns."""
    url: Annotated[str, AfterValidator(_web_address)] | None = None
    """Downloaded to `path` once, if that file is absent."""
    test_path: Path | None = None
    """A second file that holds the test rows."""
    features: Annotated[Names, Field(min_length=1)] | None = None
    """The input columns. Default: all but ids, text of no use, constants and likely leaks."""
    ignore: Names = []
    """Columns to leave out."""
    id: Names | None = None
    """Columns copied into predictions. Default: those that look like ids."""
    task: Task | None = None
    """Default: inferred from the target."""
    match_case: bool = False
    """Keep labels, and common categories, apart where they differ in letter case alone."""
    columns: dict[str, ColumnKind] = {}
    """Column types, where inference is wrong. A column named here is always used."""


class Parity(Section):
    """The numbers 1 to `count`, as `even` or `odd`."""

    type: Literal["parity"]
    count: Annotated[Count, Field(ge=2)] = 100_000
    """How many numbers."""
    base: Annotated[int, Field(ge=2, le=1000)] = 10
    """The base of `last_digit` and `digits`."""
    features: Annotated[
        list[Literal["number", "last_digit", "digits", "bits"]],
        BeforeValidator(as_list),
        Field(min_length=1),
    ] = ["number", "last_digit"]
    """The inputs that are derived from each number."""
    columns: dict[str, Literal["number", "category"]] = {}
    """Input types, such as `{last_digit: category}`. Default: numbers."""


class Spiral(Section):
    """Points `x`, `y` on interleaved spiral arms, one class to an arm."""

    type: Literal["spiral"]
    count: Annotated[Count, Field(ge=2)] = 1500
    """How many points."""
    classes: Annotated[int, Field(ge=2, le=100)] = 3
    """How many arms."""
    turns: Annotated[float, Field(gt=0, le=100)] = 1.0
    """How often an arm goes round."""
    noise: Annotated[float, Field(ge=0, le=100)] = 0.04
    """The deviation of a point from its arm. The spiral's radius is 1."""


class FashionMnist(Section):
    """Zalando's 70,000 grey 28x28 pictures of clothes, with their official test set."""

    type: Literal["fashion_mnist"]
    path: Path | None = None
    """A folder for the four `.gz` files. Default: data/, the user's cache or Debian's package."""
    url: Annotated[str, AfterValidator(_web_address)] = (
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
    )
    """Where absent files are downloaded from."""


class Images(Labelled):
    """A folder with a subfolder of images for each class."""

    type: Literal["images"]
    path: Path
    """The folder, relative to the config."""
    test_path: Path | None = None
    """A second such folder that holds the test images."""
    size: tuple[Count, Count] | None = None
    """Height and width to resize to. Default: the usual size, at most 64 on its longer side."""
    color_mode: Literal["grayscale", "rgb"] | None = None
    """Default: `rgb` if any image has colour."""


class Arrays(Valued):
    """NumPy arrays `x` and `y`, or `x_train`, `y_train`, `x_test` and `y_test`."""

    type: Literal["arrays"]
    path: Path
    """An `.npz` file, or a folder of `.npy` files, relative to the config."""
    test_path: Path | None = None
    """A second such file or folder that holds the test rows."""
    inputs: str | Annotated[list[str], Field(min_length=1)] = "x"
    """The name of the input array, or a list of several. The first axis of each is the row."""
    target: str = "y"
    """The name of the target array."""
    task: Task | None = None
    """Default: inferred from the target."""

    @property
    def names(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({*map(str.lower, [*self.names, self.target])}) <= len(self.names):
            raise ValueError("Name each array once, and not the target among `inputs`.")
        return self


Source = Table | Parity | Spiral | FashionMnist | Images | Arrays
