"""Every setting of a config. The docstrings become the reference and the editor schema."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)

from nnrun import limits
from nnrun.config.draft import Origins

# A Keras class by name, with its arguments: {"type": "Dense", "units": 10}.
KerasSpec = dict[str, Any]
START = "start.zip"  # the name under which a run keeps what `model.weights` gave it


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _word_as_false(value: Any) -> Any:
    return False if str(value).lower() == "false" else value


def _share_or_count(value: float) -> float:
    if value < 0 or value == 1 or (value > 1 and value != int(value)):
        raise ValueError("Give a share below 1, such as 0.2, a whole number of rows above 1, or 0.")
    return value if 0 < value < 1 else int(value)


def _folder_name(name: str) -> str:
    if not name.isprintable() or name.startswith(".") or set(name) & set('/\\:*?"<>|'):
        raise ValueError('The name becomes a folder: use no leading dot and none of /\\:*?"<>|.')
    return name


def _web_address(url: str) -> str:
    if not url.startswith(("https://", "http://")):
        raise ValueError("Give an http:// or https:// address. A local file belongs in `path`.")
    return url


Names = Annotated[list[str], BeforeValidator(_as_list)]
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
    skip_rows: Annotated[list[Count], BeforeValidator(_as_list)] | None = None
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
    """The input columns. Default: all but ids, idle text, constants and likely leaks."""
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
        BeforeValidator(_as_list),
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
    """A NumPy `.npz` file with `x` and `y`, or `x_train`, `y_train`, `x_test` and `y_test`."""

    type: Literal["arrays"]
    path: Path
    """The file, relative to the config."""
    test_path: Path | None = None
    """A second such file that holds the test rows."""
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


class Split(Section):
    """Which rows are held out. Unrelated rows are shuffled, and stratified for classes."""

    test: Size | None = None
    """A share of all rows, or a row count. Default: 0.2, or the data set's own test part."""
    validation: Size | None = None
    """A share of the rest, or a row count. Default: 0.2; the default table model needs none."""
    seed: Seed | None = None
    """Seeds the split alone. Default: `seed`."""
    stratify: bool = True
    """Keep the share of each class in every part of a shuffled split."""
    group: ColumnOrFalse = None
    """A column whose equal values stay in one part, or `false`. Default: an id with one target."""
    time: ColumnOrFalse = None
    """A date or number column. The latest rows are held out. Default: that of a series in time."""
    shuffle: bool | None = None
    """`false` holds out rows by file order. Default: `true`, unless the rows are a series."""
    keep_copies_together: bool | None = None
    """Rows with equal inputs stay in one part. Default: unless they are equal by chance."""
    hold_out: Literal["last", "first"] = "last"
    """Which end of the file `shuffle: false` holds out."""

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if self.group and self.time:
            raise ValueError("Split by `group` or by `time`, not both.")
        if self.hold_out == "first" and (self.shuffle is not False or self.time):
            raise ValueError("`hold_out: first` is for file order. Add `shuffle: false`.")
        return self

    @property
    def is_ordered(self) -> bool:
        return bool(self.time) or self.shuffle is False


class Preprocess(Section):
    """Fitted on the training rows alone, and saved with the run."""

    scale: Scale = "standard"
    """How numbers and pixels are scaled. `robust` uses the median and interquartile range."""
    feature_range: tuple[float, float] = (0.0, 1.0)
    """The range of `minmax`."""
    columns: dict[str, Scale] = {}
    """Another scaling for single columns, such as `{income: robust}`."""
    max_categories: Annotated[int, Field(ge=1, le=100_000)] = 64
    """A category column's most frequent values get an input each; the rest share one."""
    scale_target: bool | None = None
    """Standardise a regression target. Default: yes, unless the loss or output forbids it."""
    transform_target: Literal["log"] | None = None
    """Learn log(1 + target), as suits prices. Predictions and scores stay in its own units."""
    text_encoder: str | None = None
    """A pretrained sentence encoder, by hub name or folder. Default: words and letters alone."""
    image_encoder: str | None = None
    """A pretrained encoder of photos, by hub name or folder. Default: learn from the pixels."""

    @model_validator(mode="after")
    def _rising_range(self) -> Self:
        if self.feature_range[0] >= self.feature_range[1]:
            raise ValueError("Write `feature_range` as [low, high], such as [-1, 1].")
        return self


class Forecast(Section):
    """Predict the next steps of each series in a table, instead of a value for each row."""

    time: Annotated[Names, Field(min_length=1)]
    """The column of dates or of evenly spaced numbers, or a list of parts: `[date, hour]`."""
    horizon: Annotated[int, Field(ge=1, le=limits.STEPS)]
    """How many steps ahead."""
    lookback: Annotated[int, Field(ge=1, le=limits.STEPS)] | None = None
    """How many steps the model sees. Default: a few seasons or horizons."""
    series: Names = []
    """The columns that tell several series apart."""
    known: Names = []
    """The columns whose coming values are known, such as a promotion. Others are past inputs."""
    season: Count | None = None
    """Its length in steps, for the baseline and `mase`. Default: the one that repeats best."""

    @model_validator(mode="after")
    def _sees_what_is_known(self) -> Self:
        if self.known and self.lookback and self.lookback < self.horizon:
            raise ValueError("With `known` columns, give a `lookback` of `horizon` or more.")
        return self


class Model(Section):
    """The network. Leave it out to get the default for the data."""

    layers: Annotated[list[KerasSpec], Field(min_length=1, max_length=limits.LAYERS)] | None = None
    """All of them, the output layer too: `{type: Dense, units: 10}`. `inputs` makes branches."""
    python: str | None = None
    """Instead of `layers`, a function that builds the network: `mine.py:build`."""
    arguments: dict[str, Any] | None = None
    """Passed on to that function."""
    weights: Path | None = None
    """A run to start from, with its preprocessing. Alone, it gives the network too."""

    @model_validator(mode="after")
    def _one_network(self) -> Self:
        if self.layers and self.python:
            raise ValueError("Give `layers` or `python`, not both.")
        if self.arguments is not None and not self.python:
            raise ValueError("`arguments` are for a function. Add `python: mine.py:build`.")
        if not (self.layers or self.python or self.weights):
            raise ValueError("Give `layers: [{type: Dense, units: 1}]`, `python` or `weights`.")
        return self


class Fit(Section):
    """The arguments of Keras's `compile` and `fit`, by their Keras names."""

    optimizer: KerasSpec | None = None
    """A name, or `{type: SGD, momentum: 0.9}`. Default: Adam."""
    learning_rate: Annotated[float, Field(ge=0)] | KerasSpec | None = None
    """A number or a schedule: `{type: CosineDecay, initial_learning_rate: 0.01}`."""
    loss: KerasSpec | None = None
    """A name, or `{type: Huber, delta: 2}`. Default: cross-entropy, or `mse`."""
    metrics: list[KerasSpec] | None = None
    """Followed each epoch. Default: `accuracy` and `f1`, or `rmse`."""
    epochs: Count | None = None
    """Default: up to 200, with early stopping."""
    time_limit: Annotated[float, Field(gt=0)] | None = None
    """Seconds of training. The run is then complete, with `max_steps` for this in its config."""
    max_steps: Count | None = None
    """Batches in all, after which training ends, also within an epoch."""
    batch_size: Count | None = None
    """Default: 32; the default models choose by the size of the data."""
    shuffle: bool = True
    """Give each epoch a new row order."""
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(ge=0)]] | None = None
    """`balanced`, or a weight for each label: `{yes: 3}`."""
    sample_weight: str | None = None
    """A column (or array) that weights each row's loss."""
    steps_per_epoch: Count | None = None
    """Batches in an epoch. The next epoch goes on where this one ended."""
    validation_steps: Count | None = None
    """Validate each epoch on this many batches alone."""
    validation_freq: Count = 1
    """Validate every so many epochs."""
    verbose: Annotated[int, Field(ge=0, le=2)] = 1
    """0: no progress. 1: a progress bar, or a few lines in a pipe. 2: a line for each epoch."""
    callbacks: list[KerasSpec] | None = None
    """`EarlyStopping` (keeps the best weights by default), `ReduceLROnPlateau`, `TensorBoard`."""
    threads: Annotated[int, Field(ge=1, le=limits.THREADS)] | None = None
    """CPU threads. Default: one for a small model, on which more are slower; else all."""


class Config(Section):
    """An experiment. Only `dataset` is required."""

    name: Annotated[str, Field(min_length=1, max_length=120), AfterValidator(_folder_name)]
    """The folder under outputs/ that holds the runs. Default: the file's stem."""
    seed: Seed = 0
    """Seeds the split, the weights, dropout and the row order."""
    dataset: Annotated[Source, Field(discriminator="type")]
    split: Split = Split.model_construct()
    preprocess: Preprocess = Preprocess.model_construct()
    forecast: Forecast | None = None
    model: Model | None = None
    fit: Fit = Fit.model_construct()

    _origins: Origins = PrivateAttr(default_factory=Origins)
    _files: dict[str, bytes] = PrivateAttr(default_factory=dict)
    _allows_code: bool = PrivateAttr(default=False)

    @property
    def allows_code(self) -> bool:
        return self._allows_code

    @property
    def files(self) -> dict[str, bytes]:
        """What it names besides data, under the names by which a run keeps copies."""
        return self._files

    @property
    def code(self) -> dict[str, bytes]:
        return {name: content for name, content in self._files.items() if name.endswith(".py")}

    @property
    def input_names(self) -> list[str]:
        if self.forecast:
            return ["window"]
        if isinstance(self.dataset, Arrays):
            return self.dataset.names
        if isinstance(self.dataset, Table):  # and the columns that will be inferred to be such
            kinds = self.dataset.columns
            return ["table", *(name for name in kinds if kinds[name] in ("text", "image"))]
        return ["x" if isinstance(self.dataset, Images | FashionMnist) else "table"]

    def with_files(self, files: dict[str, bytes]) -> Config:
        copy = self.model_copy()
        copy._files = self._files | files
        return copy

    def place(self, key: str) -> str:
        """Where a dotted key was written, as an error names it: `a.yaml:14  fit.epochs`."""
        return self._origins.place(tuple(int(p) if p.isdecimal() else p for p in key.split(".")))

    def changed(self, section: str, **settings: Any) -> Config:
        """A copy with some settings of one section replaced. They are not validated."""
        replaced = getattr(self, section).model_copy(update=settings)
        return self.model_copy(update={section: replaced})
