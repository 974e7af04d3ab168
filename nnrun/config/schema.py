"""A config and its sections. The docstrings become the reference and the editor schema."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    model_validator,
)

from nnrun import limits
from nnrun.config.datasets import (
    Arrays,
    FashionMnist,
    Images,
    Source,
    Table,
)
from nnrun.config.draft import Origins
from nnrun.config.fields import (
    ColumnOrFalse,
    Count,
    Names,
    Scale,
    Section,
    Seed,
    Size,
)

# A Keras class by name, with its arguments: {"type": "Dense", "units": 10}.
KerasSpec = dict[str, Any]
PATHS = (("dataset", "path"), ("dataset", "test_path"), ("model", "weights"))
ENCODER_KEYS = ("text_encoder", "image_encoder")
START = "start.zip"  # the name under which a run keeps what `model.weights` gave it


def _folder_name(name: str) -> str:
    if not name.isprintable() or name.startswith(".") or set(name) & set('/\\:*?"<>|'):
        raise ValueError('The name becomes a folder: use no leading dot and none of /\\:*?"<>|.')
    return name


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
    def layers(self) -> list[KerasSpec]:
        return (self.model and self.model.layers) or []

    @property
    def split_seed(self) -> int:
        return self.seed if self.split.seed is None else self.split.seed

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
