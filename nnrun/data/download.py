"""Fetches a file once, whole or not at all, however many processes ask for it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from nnrun.data.examples import DownloadProgress
from nnrun.errors import refusal
from nnrun.files import replacing, writing

_CONNECT_SECONDS, _SILENCE_SECONDS = 5, 15


def download(
    url: str,
    path: Path,
    place: str,
    progress: DownloadProgress,
    fault_in: Callable[[Path], str | None],
) -> None:
    """`fault_in` says why what arrived is not the file, such as a page that asks for a login."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if path.exists():
                return
            with replacing(path) as partial:
                fault = _fetch(url, partial, lambda done, total: progress(path.name, done, total))
                if fault := fault or fault_in(partial):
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

    def note(answer: requests.Response, **_: object) -> None:
        answers.append(answer)
        if not answer.headers.get("Content-Length", "0").isdecimal():  # pooch would stumble
            del answer.headers["Content-Length"]

    fetch = pooch.HTTPDownloader(
        progressbar=_Meter(progress),
        chunk_size=1 << 16,
        timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS),
        hooks={"response": note},
        headers={"Accept-Encoding": "identity"},  # a compressed stream can end early unnoticed
    )
    try:
        with suppress(requests.HTTPError):
            fetch(url, path, None)
    except requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError:
        return "the download was cut short"
    except requests.exceptions.SSLError:
        return "the server's certificate was not accepted"
    except requests.RequestException:
        return "the server cannot be reached, or stopped answering"
    answer = answers[-1]  # after any redirects
    if answer.status_code != HTTPStatus.OK:  # 202, 206 and 300 are no errors, and not the file
        return f"the server answered {answer.status_code} {answer.reason}"
    return None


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
