"""A live bar on a terminal, and plain lines in a pipe."""

import time
from typing import TYPE_CHECKING, Self

from nnrun.cli.session import Session, printable

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 5.0


class Bar:
    """Stays out of sight for `delay` seconds, so that quick work shows nothing."""

    def __init__(self, session: Session, delay: float = 0.0) -> None:
        self._session = session
        self._live: Progress | None = None
        self._is_terminal = session.err.isatty()
        self._visible_at = time.monotonic() + delay
        self._next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(self, label: str, done: float, total: float | None, detail: str = "") -> None:
        if (now := time.monotonic()) < self._visible_at:
            return
        if self._is_terminal:
            live = self._live or self._start()
            fields = {"description": printable(label), "detail": printable(detail)}
            live.update(live.task_ids[0], completed=done, total=total, **fields)  # type: ignore[arg-type]
        elif now >= self._next_line_at:
            self.say(f"{label}  {f'{done / total:.0%}' if total else ''}  {detail}".rstrip())

    def say(self, line: str) -> None:
        """A lasting line, above the bar."""
        self._next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES
        if self._live:
            self._live.console.print(printable(line), soft_wrap=True)
        else:
            self._session.say(line)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _start(self) -> Progress:
        from rich import progress

        self._live = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            console=self._session.console(self._session.err),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=5,
        )
        self._live.add_task("", detail="")
        self._live.start()
        return self._live
