"""Lists, filters and sorts runs. Imports nothing heavy, so that a thousand list in a moment."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nnrun.config.yaml_text import typed
from nnrun.errors import InputError, Problems, refusal, suggest
from nnrun.runs import PARTS
from nnrun.runs.finding import runs_below
from nnrun.runs.folder import RunFolder, name_of
from nnrun.runs.studies import StudyFolder, is_study
from nnrun.settings import at_key, setting_text

STATUSES = ("complete", "running", "interrupted", "failed", "pruned", "damaged")

_OPERATORS = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(rf"\s*([^!<>=]+?)\s*({'|'.join(_OPERATORS)})=?\s*(.+?)\s*")


@dataclass(frozen=True, eq=False)
class Listed:
    summary: dict[str, Any]
    """As `--json` prints a run."""
    settings: dict[str, Any]

    @cached_property
    def columns(self) -> dict[str, Any]:
        """The run's facts and scores under flat names, such as `validation.rmse`."""
        summary = self.summary
        facts = ("run", "name", "created", "status", "epochs", "parameters")
        columns = {name: summary.get(name) for name in facts}
        columns["seconds"] = summary.get("seconds", {}).get("fit")
        for part, scores in summary.get("metrics", {}).items():
            columns |= {f"{part}.{name}": value for name, value in scores.items()}
        return columns

    def value(self, key: str) -> Any:
        """A fact, a score or a dotted setting. A bare score's name means the validation score."""
        for name in (key, f"validation.{key.removeprefix('val_')}"):
            if name in self.columns:
                return self.columns[name]
        try:
            return at_key(self.settings, key)
        except LookupError:
            return self.summary.get("overrides", {}).get(key)


def runs_at(reference: str | Path, out: Path) -> list[RunFolder]:
    """The runs of a study, in a folder or of a config's name. Folds are listed only by study."""
    path = Path(reference)
    if is_study(path):
        return StudyFolder(path).runs()
    name = name_of(path)
    runs = [] if path == out else list(runs_below(out / name, 1))
    if not (runs or path.is_dir() or path == out):
        advice = suggest(name, sorted(folder.name for folder in out.glob("[!.]*/")))
        message = f"This is not a folder, nor a name in {out}/. {advice}"
        raise refusal(reference, message.rstrip())
    if runs := runs or list(runs_below(path)):
        homes = {run.path.parent for run in runs if run.path != path} - {path}
        of_folds = {home for home in homes if is_study(home.parent)}
        runs = [run for run in runs if run.path.parent not in of_folds]
    return runs


def list_runs(
    runs: Sequence[RunFolder], conditions: Sequence[str] = (), sort: str | None = None
) -> list[Listed]:
    """Oldest first, or in the order of `sort`: a score's best first, anything else rising."""
    listed = sorted(map(_read, runs), key=lambda each: each.summary.get("created") or "")
    problems, tests = Problems(), []
    for condition in conditions:
        with problems.gathering():
            tests.append(_test(condition, listed))
    with problems.gathering():
        if sort:
            _require_known(sort, f"--sort {sort}", listed)
    problems.raise_any()
    listed = [each for each in listed if all(test(each) for test in tests)]
    return _sorted(listed, sort) if sort else listed


def score_name(key: str, listed: Sequence[Listed]) -> str | None:
    """The score that a key such as `test.rmse` or `rmse` names, if it names one."""
    part, _, rest = key.partition(".")
    name = rest if part in PARTS else key.removeprefix("val_")
    return name if any(f"train.{name}" in each.columns for each in listed) else None


def _read(run: RunFolder) -> Listed:
    try:
        summary, record = run.summary(), run.record
    except InputError as error:
        cause = error.problems[0].message
        return Listed({"run": str(run.path), "status": "damaged", "error": cause}, {})
    return Listed(summary | {"name": record.name, "created": record.created}, record.settings)


def _sorted(listed: list[Listed], key: str) -> list[Listed]:
    sign = 1
    if name := score_name(key, listed):
        from nnrun.studies.ranking import sign_of

        sign = sign_of(name)

    def place(each: Listed) -> tuple[int, float, str]:
        value = each.value(key)
        if isinstance(value, int | float):
            return 0, sign * value, ""
        return 1 + (value is None), 0, setting_text(value)

    return sorted(listed, key=place)


def _test(condition: str, listed: Sequence[Listed]) -> Callable[[Listed], bool]:
    place = f"--where {condition}"
    if not (match := _CONDITION.fullmatch(condition)):
        raise refusal(place, "Write KEY=VALUE or 'KEY<VALUE', such as 'rmse<2'.")
    key, symbol, text = match.groups()
    _require_known(key, place, listed)
    holds, wanted = _OPERATORS[symbol], typed(text)

    def test(each: Listed) -> bool:
        if (value := each.value(key)) is None:
            return symbol == "!="
        if isinstance(value, int | float) and isinstance(wanted, int | float):
            return holds(value, wanted)
        if isinstance(value, dict) and "(" not in text:
            value = value.get("type", value)  # `SGD` stands for it with any arguments
        return holds(_loosely(setting_text(value)), _loosely(text))

    return test


def _loosely(text: str) -> str:
    return text.casefold().replace(" ", "").strip("[]")


def _require_known(key: str, place: str, listed: Sequence[Listed]) -> None:
    if not listed or any(key in each.columns or each.value(key) is not None for each in listed):
        return
    known = (name for each in listed for name in (*each.columns, *_keys(each.settings)))
    names = dict.fromkeys(name.removeprefix("validation.") for name in known)
    raise refusal(place, f'No run has a score or setting "{key}". {suggest(key, names)}')


def _keys(node: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(node, dict | list):
        for name, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield f"{prefix}{name}"
            yield from _keys(value, f"{prefix}{name}.")
