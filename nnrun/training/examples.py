"""The example configs that ship with nnrun."""

import re
from pathlib import Path

from nnrun.errors import refusal, suggest
from nnrun.files import replacing, write_text, writing

_PACKAGE = Path(__file__).parent.parent
# A wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_EXAMPLES = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent


def example_names() -> list[str]:
    return sorted(path.stem for path in (_EXAMPLES / "configs").glob("*.yaml"))


def write_example(name: str, output: Path) -> list[Path]:
    """The example, and beside it the config that it extends and the table that it ships with."""
    if name not in (names := example_names()):
        advice = suggest(name, names, shown=len(names))
        raise refusal("--example", f'There is no example "{name}". {advice}')
    require_new(output)
    text = (_EXAMPLES / "configs" / f"{name}.yaml").read_text(encoding="utf-8")
    write_text(
        output, text.replace("../data/", "data/").replace(f"configs/{name}.yaml", output.name)
    )
    written = [output]
    for parent in re.findall(r"^extends: (\w+)\.yaml", text, re.MULTILINE):
        if not (path := output.with_name(f"{parent}.yaml")).exists():
            written += write_example(parent, path)
    for table in ("data/penguins.csv", "data/sales.csv"):
        if table in text and not (path := output.parent / table).exists():
            with replacing(path) as partial:
                partial.parent.mkdir(exist_ok=True)
                partial.write_bytes((_EXAMPLES / table).read_bytes())
            written.append(path)
    return written


def require_new(output: Path) -> None:
    if output.exists():
        raise refusal(output, "This file exists already. Name another with --output, or delete it.")
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
