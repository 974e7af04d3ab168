"""The user's own Python files, which a config names as `mine.py:Gate`. They are only read here."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from nnrun import limits
from nnrun.errors import InputError, refusal

REFERENCE = re.compile(r"(.+\.py):([^\W\d]\w*)")


def not_allowed(place: object, files: str) -> InputError:
    return refusal(
        place,
        f"This would run the code in {files}. Read that first, and if you trust it, add "
        "--allow-code (in Python, allow_code=True).",
    )


@dataclass
class CodeFiles:
    is_allowed: bool
    found: dict[str, bytes] = field(default_factory=dict)
    """By bare name, under which a run keeps each beside its config."""

    def add(self, reference: str, folder: Path, place: str) -> str:
        """Read the file, and return the reference by its bare name."""
        if not (match := REFERENCE.fullmatch(reference)):
            raise refusal(place, "Name the file and what to take from it, like mine.py:build.")
        path = folder / Path(match[1]).expanduser()
        if not path.is_file():
            raise refusal(place, f"There is no file {path}. The path is relative to this config.")
        if not self.is_allowed:
            raise not_allowed(place, str(path))
        try:
            with path.open("rb") as file:
                content = file.read(limits.CODE_BYTES + 1)
        except OSError as error:
            raise refusal(place, f"Cannot read {path}: {error.strerror}.") from error
        if len(content) > limits.CODE_BYTES:
            limit = f"{limits.CODE_BYTES // 1000:,} kB"
            raise refusal(place, f"{path} may hold {limit} at most. Install it as a package.")
        if self.found.setdefault(path.name, content) != content:
            raise refusal(place, f"This config names another {path.name} too. Rename one.")
        return f"{path.name}:{match[2]}"


def is_own(kind: str) -> bool:
    """Whether a spec's `type` is the user's own code."""
    return ":" in kind
