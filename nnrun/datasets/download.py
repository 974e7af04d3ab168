"""Fetches a file once, whole or not at all, however many processes ask for it."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from nnrun.datasets.examples import DownloadProgress
from nnrun.errors import refusal
from nnrun.files import replacing, writing

_CONNECT_SECONDS, _SILENCE_SECONDS = 5, 15
# After a BOM or spaces. A header such as <DATE>,<OPEN> has a separator after its first name.
_MARKUP = re.compile(rb"[\s\xef\xbb\xbf]*<(?![^<>]*>[,;\t|])[a-zA-Z!?]")
_TAG = re.compile(rb"</?(?:html|body|br|p|b|a|div|h1)\b", re.IGNORECASE)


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
    import pooch
    import requests

    answers: list[requests.Response] = []
    fetch = pooch.HTTPDownloader(
        progressbar=_Meter(progress),
        chunk_size=1 << 16,
        timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS),
        hooks={"response": lambda answer, **_: answers.append(answer)},
    )
    try:
        with suppress(requests.HTTPError):
            fetch(url, path, None)
    except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
        return "the download was cut short"
    except requests.exceptions.SSLError:
        return "the server's certificate was not accepted"
    except requests.RequestException:
        return "the server cannot be reached, or stopped answering"
    answer = answers[-1]  # after any redirects
    if answer.status_code != HTTPStatus.OK:  # 202, 206 and 300 are no errors, and not the file
        return f"the server answered {answer.status_code} {answer.reason}"
    with path.open("rb") as file:
        start = file.read(4096)
    # Some servers call every file HTML, so the label alone proves nothing.
    is_called_page = "html" in answer.headers.get("Content-Type", "")
    if _MARKUP.match(start) or (is_called_page and _TAG.search(start.partition(b"\n")[0])):
        return "the server sent a web page instead of the file"
    return None if start.strip() else "the server sent an empty file"


@dataclass
class _Meter:
    """A progress bar as pooch expects one."""

    report: Callable[[int, int | None], None]
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        self.report(min(self.done, self.total or self.done), self.total or None)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
