"""Fetches a file once, whole or not at all, however many processes ask for it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from nnrun.datasets.examples import DownloadProgress
from nnrun.errors import refusal
from nnrun.files import replacing, writing

_CONNECT_SECONDS, _SILENCE_SECONDS = 5, 15


def download(
    url: str,
    path: Path,
    place: str,
    progress: DownloadProgress,
    is_intact: Callable[[Path], bool] = lambda _: True,
) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if path.exists():
                return
            with replacing(path) as partial:
                fault = _fetch(url, partial, lambda done, total: progress(path.name, done, total))
                if not fault and not is_intact(partial):
                    fault = "what arrived has the wrong checksum"
                if fault:
                    raise refusal(
                        place,
                        f"Cannot download {url}: {fault}.\nFetch the file yourself and save it as "
                        f"{path}, or name a copy with --set dataset.path=...",
                    )


def _fetch(url: str, path: Path, progress: Callable[[int, int | None], None]) -> str | None:
    """What went wrong, if anything did."""
    import requests

    try:
        response = requests.get(url, stream=True, timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS))
        with response, path.open("wb") as file:
            if not response.ok:
                return f"the server answered {response.status_code} {response.reason}"
            length = response.headers.get("Content-Length", "")
            for chunk in response.iter_content(1 << 16):
                if not file.tell() and chunk.lstrip().lower().startswith((b"<!doc", b"<html")):
                    return "the server sent a web page instead of the file"
                file.write(chunk)
                progress(file.tell(), int(length) if length.isdecimal() else None)
            return None if file.tell() else "the server sent an empty file"
    except requests.exceptions.ChunkedEncodingError:
        return "the download was cut short"
    except requests.exceptions.SSLError:
        return "the server's certificate was not accepted"
    except requests.RequestException:
        return "the server cannot be reached, or stopped answering"
