"""What a command runs in: its streams and its engine."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TextIO

from nnrun.engine.client import Engine

if TYPE_CHECKING:
    from rich.console import Console

    from nnrun.tracking import Tracker

# Exit statuses. The last two are what a shell shows for SIGINT and SIGPIPE.
FAILED, BAD_INPUT, INTERRUPTED, UNREAD = 1, 2, 130, 141

# Control codes and direction overrides, with which a label could rewrite the screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 200


def printable(text: object) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


@dataclass
class Session:
    """Results go to `out`; progress and messages to `err`."""

    out: TextIO
    err: TextIO
    engine: Engine = field(default_factory=Engine)
    started: float = field(default_factory=time.perf_counter)
    debug: bool = False
    is_batched: bool = False
    """One line of `nnrun batch`: the report and the ONNX copy wait until they are asked for."""
    cores: int | None = None
    tracker: Tracker | None = None

    def track(self, uri: str | None) -> None:
        if uri:
            from nnrun.tracking import Tracker

            self.tracker = Tracker(uri, self.say)

    def say(self, text: object = "", end: str = "\n") -> None:
        # Nobody reading the messages is no reason to lose a run.
        with suppress(OSError):
            print(printable(text), end=end, file=self.err, flush=True)

    def result(self, text: object = "") -> None:
        print(printable(text), file=self.out, flush=True)

    def json(self, content: Any) -> None:
        print(json.dumps(content), file=self.out, flush=True)

    def console(self, stream: TextIO) -> Console:
        """Markup is off, so that `[red]` in a label stays text."""
        from rich.console import Console

        width = None if stream.isatty() else _PIPE_WIDTH
        return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)

    def show(self, renderable: Any, is_result: bool = True) -> None:
        console = self.console(self.out if is_result else self.err)
        with console.capture() as capture:
            console.print(renderable)
        text = "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
        with suppress(*(() if is_result else (OSError,))):
            print(text, end="", file=console.file, flush=True)
