"""A stored run's config, data and rows again, provided that none of them has changed."""

from collections.abc import Callable
from dataclasses import replace

from nnrun.config.datasets import Table
from nnrun.config.loading import load_config
from nnrun.config.schema import START, Config
from nnrun.data.examples import Dataset
from nnrun.data.loading import load_dataset
from nnrun.engine.jobs import Sketch, Traits
from nnrun.errors import refusal
from nnrun.preprocess.prepared import Prepared
from nnrun.runs import folder
from nnrun.runs.decisions import Decisions
from nnrun.runs.folder import RunFolder, damaged
from nnrun.training.describe import describe_columns, row_fingerprints
from nnrun.training.experiment import portable_settings, versions
from nnrun.training.observer import SILENT, Observer
from nnrun.training.prepare import prepare
from nnrun.wording import listed

_UPGRADED = "If an earlier nnrun misread the data (see the changelog), train the run's config anew."
_ENDS = ("time_limit", "max_steps")  # the one turns into the other as a run completes


def reload_experiment(
    run: RunFolder, observer: Observer = SILENT, allow_code: bool = False
) -> tuple[Config, Dataset]:
    """Its code is only read here, so a caller that gives the config to no engine may allow it."""
    config = load_config(run.path / folder.CONFIG, allow_code=allow_code)
    if START in run.record.checksums:
        config = config.with_files({START: run.verified(START)})
    if config.code != run.code():
        raise damaged(run.path, f"{folder.CONFIG} names other code than it was trained with")
    settings = portable_settings(config)
    for section, then in run.record.settings.items():
        now = settings.get(section)
        if isinstance(then, dict) and isinstance(now, dict):
            then = {key: value for key, value in then.items() if key not in _ENDS}
            now = {key: now.get(key) for key in then}  # a later nnrun may know more settings
        if now != then:
            raise refusal(
                config.place(section),
                "This has been edited since the run began. Undo that, or start a new run with "
                f"`nnrun train {run.path / folder.CONFIG}`.",
            )
    # The folder may be a stranger's, so nothing is downloaded on its word.
    has_url = isinstance(config.dataset, Table)
    dataset = load_dataset(config.changed("dataset", url=None) if has_url else config)
    if run.record.fingerprint == dataset.without_photos:
        dataset = replace(dataset, fingerprint=run.record.fingerprint)
    if dataset.fingerprint != run.record.fingerprint:
        raise refusal(
            config.place("dataset.path"),
            "The data has changed since the run began. Point this path at the original, or start "
            f"a new run with `nnrun train {run.path / folder.CONFIG}`. {_UPGRADED}",
        )
    if changed := [
        name for name, then in run.record.versions.items() if versions().get(name) != then
    ]:
        observer.note(f"The version of {', '.join(changed)} has changed, so numbers may differ.")
    return config, dataset


def prepare_again(
    run: RunFolder,
    config: Config,
    dataset: Dataset,
    probe: Callable[[Sketch], Traits] | None = None,
) -> tuple[Prepared, Decisions]:
    """The rows as the run had them."""
    if dataset.targets != run.record.data.targets:
        raise refusal(run.path, f"Its target is read otherwise. {_UPGRADED}")
    prepared = prepare(config, dataset, None, earlier := Decisions.of(run), probe)
    if row_fingerprints(prepared) != run.record.row_fingerprints:
        raise refusal(
            run.path,
            "Its config does not give the rows that it was trained on. If it is a fold, give its "
            f"`nnrun crossval` command again. {_UPGRADED}",
        )
    columns = zip(describe_columns(prepared), run.record.data.columns, strict=True)
    if changed := [f'"{now.name}"' for now, then in columns if now != then]:
        raise refusal(run.path, f"The cells of {listed(changed)} are read otherwise. {_UPGRADED}")
    return prepared, earlier
