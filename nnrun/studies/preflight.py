"""Loads each of a sweep's data sets once, and finds what is wrong before the first trial."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nnrun.config.dumping import settings_of
from nnrun.config.schema import Config
from nnrun.data.examples import Dataset, DownloadProgress
from nnrun.data.loading import load_dataset
from nnrun.data.shelf import Shelf
from nnrun.engine.jobs import Sketch, Traits
from nnrun.errors import Problems, refusal
from nnrun.studies.ranking import share_a_loss
from nnrun.studies.variants import Variant
from nnrun.training.plan import make_plan
from nnrun.training.prepare import prepare
from nnrun.training.start import with_start

# They choose among the columns that were read, and so change nothing about the reading.
_COLUMN_CHOICES = {"features", "ignore", "id"}
# The schema alone knows whether these are sound, so Keras need not be asked.
_PLAIN_NUMBERS = ("fit.learning_rate", "fit.epochs")
_BEFORE_THE_MODEL = ("dataset.", "split.", "preprocess.", "forecast.")


class Datasets:
    """Configs that read the same data get the same object."""

    def __init__(self, progress: DownloadProgress) -> None:
        self._progress, self._shelf = progress, Shelf()
        self._checked: set[str] = set()
        self._loaded: dict[str, Dataset] = {}

    def close(self) -> None:
        self._shelf.clear()

    def of(self, config: Config) -> Dataset:
        beside = f"{config.split.group} {config.split.time} {config.fit.sample_weight}"
        beside += f" {config.dataset.type == 'images' and bool(config.preprocess.image_encoder)}"
        unread = _COLUMN_CHOICES if config.dataset.type == "table" else set()
        reading = config.dataset.model_dump_json(exclude=unread) + beside
        if (whole := config.dataset.model_dump_json() + beside) not in self._checked:
            loaded = replace(load_dataset(config, self._progress), shelf=self._shelf)
            self._loaded.setdefault(reading, loaded)
            self._checked.add(whole)
        return self._loaded[reading]


@dataclass(frozen=True)
class Task:
    """What all the trials of a sweep have in common."""

    name: str
    targets: list[str]
    is_one_loss: bool
    notes: list[str]


def survey(
    variants: Sequence[Variant], datasets: Datasets, probe: Callable[[Sketch], Traits], out: Path
) -> Task:
    """Prepares and plans each variant that differs by more than plain numbers."""
    distinct = {json.dumps(_without_numbers(each.settings)): each for each in variants}
    problems, tasks, resolved, notes = Problems(), set(), [], []
    for variant in distinct.values():
        config = variant.repeats[0][0]
        with problems.gathering():
            config = with_start(config, out)
            prepared = prepare(config, dataset := datasets.of(config), probe=probe)
            resolved.append(settings_of(make_plan(prepared, cores=1, only_check=True).config))
            tasks.add(
                (
                    prepared.preprocessor.head.task,
                    tuple(dataset.targets),
                    getattr(config.forecast, "horizon", 0),
                )
            )
            notes += [note.message for note in prepared.notes]
            if not prepared.is_validated:
                message = "Trials are ranked on validation rows. Hold some out, such as 0.2."
                problems.add(config.place("split.validation"), message)
    problems.raise_any()
    if len(tasks) > 1:
        raise refusal(
            config.place("dataset.target"),
            "These trials predict different things, so no score can rank them. Sweep each target "
            "and horizon on its own, or train them with `nnrun batch`.",
        )
    ((task, targets, _),) = tasks
    return Task(task, list(targets), share_a_loss(resolved), [*dict.fromkeys(notes)])


def worth_building(variants: Sequence[Variant]) -> Iterator[Variant]:
    """The first variant, and each that gives the model or its fit a value not seen before."""
    seen: set[str] = set()
    for position, variant in enumerate(variants):
        settings = _without_numbers(variant.settings).items()
        values = {
            json.dumps(pair) for pair in settings if not pair[0].startswith(_BEFORE_THE_MODEL)
        }
        if position == 0 or values - seen:
            seen |= values
            yield variant


def _without_numbers(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in settings.items()
        if key not in _PLAIN_NUMBERS or not isinstance(value, int | float)
    }
