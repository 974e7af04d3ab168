"""`model.weights`: finds the earlier run, and gives the config what it inherits."""

import json
import re
import tempfile
from functools import lru_cache
from pathlib import Path

from nnrun.config.datasets import Images
from nnrun.config.dumping import dump_yaml
from nnrun.config.loading import load_config
from nnrun.config.schema import ENCODER_KEYS, START, Config, Model
from nnrun.errors import InputError, Problem, Problems, RunError, refusal
from nnrun.inference.networks import load_preprocessor
from nnrun.preprocess.origin import Facts, Origin
from nnrun.preprocess.seen import Seen
from nnrun.runs import folder
from nnrun.runs.decisions import Decisions
from nnrun.runs.finding import find_run
from nnrun.runs.folder import RunFolder
from nnrun.training.describe import seen_rows
from nnrun.training.plan import make_plan
from nnrun.training.reload import prepare_again, reload_experiment


def with_start(config: Config, out: Path) -> Config:
    """The config with all that it takes from that run, so that the run may then be deleted."""
    if not (config.model and (path := config.model.weights)):
        return config
    place = config.place("model.weights")
    try:
        if path.is_file() and path.suffix == ".zip":
            archive = path.read_bytes()
        else:
            is_name = not path.exists() and (out / path.stem).is_dir()
            run = find_run(path.name if is_name else path, out)
            run.require_complete()
            archive = _archive(run.path.resolve(), run.record.created)
    except InputError as error:
        raise InputError(
            *(Problem(place, f"{p.place}: {p.message}") for p in error.problems)
        ) from error
    config = config.with_files({START: archive})
    origin = Origin.of(config)
    assert origin
    if config.forecast or origin.facts.preprocessor.window:
        raise refusal(
            place, "A forecast cannot use `model.weights`, nor be named in it. Remove it."
        )
    origin.require_allowed(config)
    return _inherit(config, origin)


@lru_cache(maxsize=1)  # for the trials of a sweep
def _archive(path: Path, created: str) -> bytes:
    run = RunFolder(path)
    record, design, seen = run.record, Decisions.of(run).design, None
    if folder.SEEN in record.checksums:
        seen = Seen.read(run.verified(folder.SEEN))
    else:  # format 1 stored neither
        try:
            prepared, earlier = prepare_again(run, *reload_experiment(run, allow_code=True))
            decisions = make_plan(prepared, 1, earlier).decisions
            design, seen = decisions.design, seen_rows(prepared, decisions.folds)
        except (InputError, RunError) as error:
            if "model" not in record.settings:
                message = f"Its default model can only be built again from its data.\n{error}"
                raise refusal(path, message) from error
    facts = Facts(
        run=f"{record.name}/{path.name}",
        settings=record.settings,
        data=record.data,
        preprocessor=load_preprocessor(run),
        design=design,
    )
    network = json.dumps(record.settings.get("model"), ensure_ascii=False)
    code = {
        name: text
        for name, text in run.code().items()
        if re.search(f'"{re.escape(name)}:', network)
    }
    return Origin(facts, run.verified(folder.MODEL), code, seen).archive()


def _inherit(config: Config, origin: Origin) -> Config:
    earlier, problems = _validated(config, origin), Problems()
    assert config.model
    if earlier.model and not (config.model.layers or config.model.python):
        if clash := [n for n, text in earlier.code.items() if config.code.get(n, text) != text]:
            message = f"That run's network is in another {clash[0]}. Rename yours."
            problems.add(config.place("model.weights"), message)
        network = {
            name: getattr(earlier.model, name) for name in {*Model.model_fields} - {"weights"}
        }
        config = config.changed("model", **network).with_files(earlier.code)

    inherited = {name: value for name, value in earlier.preprocess if name != "scale_target"}
    models = origin.facts.preprocessor.models
    inherited |= {key: models[key].name if key in models else None for key in ENCODER_KEYS}
    theirs = {"preprocess": inherited}
    if isinstance(config.dataset, Images) and (image := origin.facts.preprocessor.image):
        colour = "rgb" if image.shape[2:] == (3,) else "grayscale"
        theirs["dataset"] = {"size": image.shape[:2], "color_mode": colour}
    for name, settings in theirs.items():
        section = getattr(config, name)
        for key in settings.keys() & section.model_fields_set:
            if getattr(section, key) not in (settings[key], None):
                message = f"This comes from `model.weights`, which has {settings[key]}. Remove it."
                problems.add(config.place(f"{name}.{key}"), message)
        config = config.changed(name, **settings)
    problems.raise_any()
    return config


def _validated(config: Config, origin: Origin) -> Config:
    """The run may be a stranger's, so its settings are checked like any others."""
    settings = {name: origin.facts.settings.get(name) for name in ("model", "preprocess")}
    names = [encoder.name for encoder in origin.facts.preprocessor.encoders]
    dataset = {"type": "arrays", "path": "-", "inputs": names, "target": ""}
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in origin.code.items():
            (Path(scratch) / Path(name).name).write_bytes(content)
        (file := Path(scratch) / folder.CONFIG).write_text(
            dump_yaml(settings | {"dataset": dataset}), "utf-8"
        )
        try:
            return load_config(file, allow_code=config.allows_code)
        except InputError as error:
            message = f"That run's settings are not sound: {error.problems[0].message}"
            raise refusal(config.place("model.weights"), message) from error
