"""Writing that leaves a file or folder whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nnrun.errors import RunError

# How the names begin of what systems and archivers leave among a user's files.
HIDDEN = (".", "__MACOSX", "@eaDir")


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("NNRUN_CACHE") or user_cache_path("nnrun"))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failure to write `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise RunError(
            f"Cannot write {path}: {cause}. Free some space, or choose a folder that you can "
            "write to."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path beside `path` to write to, which becomes `path` if all goes well."""
    # The suffix is kept because Keras and matplotlib choose the format by it.
    partial = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        with writing(path):
            yield partial
            if partial.is_file():
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        if os.path.isdir(partial):  # noqa: PTH112 - unlike Path's, this never raises
            shutil.rmtree(partial, ignore_errors=True)
        elif os.path.lexists(partial):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
