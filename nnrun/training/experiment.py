"""A config made ready to train: data prepared, network built and traced, nothing written yet."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from nnrun.config.dumping import settings_of
from nnrun.config.schema import ENCODER_KEYS, Config
from nnrun.data.examples import fingerprint
from nnrun.engine.client import Engine
from nnrun.engine.jobs import NetworkFacts, OtherThreadsNeeded, Sketch, TrainJob, Traits
from nnrun.errors import InputError
from nnrun.limits import available_cores, rows_per_batch
from nnrun.preprocess.prepared import Prepared
from nnrun.pretrained import hub
from nnrun.runs.decisions import UNDECIDED, Decisions
from nnrun.runs.record import LayerSummary, RunRecord
from nnrun.training.describe import describe_data, row_fingerprints
from nnrun.training.plan import make_plan
from nnrun.training.prepare import placed_in

_ROWS_FOR_CHECKING, _COPIES_OF_A_ROW = 20_000, 4


@dataclass(frozen=True, eq=False)
class Experiment:
    prepared: Prepared
    """Its config is fully resolved."""
    facts: NetworkFacts
    decisions: Decisions

    def record(self, **fields: Any) -> RunRecord:
        data = describe_data(self.prepared)
        data.notes += self.facts.notes
        return RunRecord(
            name=self.prepared.config.name,
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            settings=portable_settings(self.prepared.config),
            fingerprint=self.prepared.dataset.fingerprint,
            row_fingerprints=row_fingerprints(self.prepared),
            versions=versions(),
            data=data,
            layers=[LayerSummary(**vars(layer)) for layer in self.facts.layers],
            parameters=self.facts.parameters,
            values_per_row=self.facts.values_per_row,
            **fields,
        )


@cache
def versions() -> dict[str, str]:
    packages = ("nnrun", "tensorflow", "keras", "numpy")
    # Between two releases, a checkout's defaults can change under one version number.
    source = fingerprint(*sorted(Path(__file__).parents[1].rglob("*.py")))[:8]
    found = {"python": python_version()} | {name: version(name) for name in packages}
    return found | {"nnrun": f"{found['nnrun']}+{source}"}


def portable_settings(config: Config) -> dict[str, Any]:
    """The settings without where the data lies, since its fingerprint says which data it is."""
    settings = settings_of(config)
    if settings.get("model", {}).pop("weights", None) and not settings["model"]:
        del settings["model"]
    for key in ("path", "test_path", "url"):
        settings["dataset"].pop(key, None)
    for key in ENCODER_KEYS:
        if (path := Path(settings["preprocess"].get(key, ""))).is_absolute():
            settings["preprocess"][key] = path.name
            with suppress(InputError):  # told when it is needed, if ever
                settings["preprocess"][key] += "@" + hub.find(str(path), None, key).checksum()[:8]
    return settings


def prober(engine: Engine, cores: int | None = None) -> Callable[[Sketch], Traits]:
    return lambda sketch: engine.probe(replace(sketch, cores=cores or available_cores()))


def set_up(
    prepared: Prepared,
    engine: Engine,
    cores: int | None = None,
    earlier: Decisions = UNDECIDED,
    only_check: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Experiment:
    """Raises whatever is wrong with the model, and leaves the engine ready to fit.

    With `only_check` the engine gets enough rows to build the model, but not to train it.
    `meanwhile` starts background work for the time in which only the engine is busy.
    """
    plan = make_plan(prepared, cores or available_cores(), earlier, only_check)
    job = _sampled(plan.job) if only_check else plan.job
    if meanwhile:
        meanwhile()
    with placed_in(plan.config):
        try:
            facts = engine.set_up(job)
        except OtherThreadsNeeded as needed:
            engine.close()
            facts = engine.set_up(replace(job, first_threads=needed.args[0]))
    resolved = plan.config.changed("fit", threads=facts.threads)
    return Experiment(replace(prepared, config=resolved), facts, plan.decisions)


def _sampled(job: TrainJob) -> TrainJob:
    rows = min(_ROWS_FOR_CHECKING, rows_per_batch(_COPIES_OF_A_ROW * job.training.inputs.width))
    rows = max(rows, job.fit.batch_size)
    parts = {name: part.head(rows) for name, part in job.parts.items()}
    return replace(job, training=job.training.head(rows), parts=parts)
