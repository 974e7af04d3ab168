"""Runs the lines of a batch on a pool, and passes on what each of them prints."""

import io
import json
import shlex
import textwrap
import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import typer

from nnrun.cli.session import BAD_INPUT, FAILED, INTERRUPTED, Session
from nnrun.engine.client import Engine
from nnrun.errors import suggest
from nnrun.studies.pool import Pool
from nnrun.wording import counted, listed

_NEVER_BATCHED = {"batch": "Put its lines here instead.", "serve": "It would never end."}
_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_NUMBERS_SHOWN = 20


@dataclass
class _Line:
    number: int
    text: str
    out: io.TextIOWrapper = field(
        default_factory=lambda: io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
    )
    err: io.StringIO = field(default_factory=io.StringIO)
    status: int | None = None


class Batch:
    """Messages appear as soon as a line ends. Results keep the order of the lines."""

    def __init__(
        self,
        ctx: typer.Context,
        pool: Pool,
        source: str,
        as_json: bool,
        fail_fast: bool,
        allow_code: bool,
    ) -> None:
        self._session: Session = ctx.obj
        self._commands: dict[str, Any] = vars(ctx.find_root().command)["commands"]
        self._pool, self._source = pool, source
        self._as_json, self._fail_fast = as_json, fail_fast
        self._allow_code = allow_code
        self._cores = pool.cores_for_each(self._session.cores)
        self._change = threading.Condition()
        self._unprinted: deque[_Line] = deque()
        self._under_way = 0
        self._failures: dict[int, int] = {}
        self._output_error: OSError | None = None

    def run(self, texts: Iterable[str]) -> int:
        """The highest exit status of any line."""
        count = 0
        for number, text in enumerate(texts, 1):
            line = _Line(number, text.strip())
            if not line.text or line.text.startswith("#"):
                continue
            self._wait_until_fewer_than(self._pool.jobs)
            if self._fail_fast and self._failures:
                break
            count += 1
            self._start(line)
        self._wait_until_fewer_than(1)
        self._session.say(self._tally(count))
        return max(self._failures.values(), default=0)

    def _wait_until_fewer_than(self, count: int) -> None:
        with self._change:
            self._change.wait_for(lambda: self._under_way < count)
        if self._output_error:
            raise self._output_error

    def _start(self, line: _Line) -> None:
        with self._change:
            self._under_way += 1
            self._unprinted.append(line)
        try:
            parsed = self._parsed(split_words(line.text))
        except (ValueError, typer.TyperException) as error:
            explain = getattr(error, "format_message", error.__str__)
            line.err.write(explain())
            self._end(line, BAD_INPUT)
            return
        future = self._pool.submit(partial(self._run_line, line, parsed))
        future.add_done_callback(partial(self._on_done, line))

    def _parsed(self, words: list[str]) -> typer.Context:
        name, *arguments = (words[1:] if words[0] == "nnrun" else words) or [""]
        if name in _NEVER_BATCHED:
            raise ValueError(f"`{name}` cannot be part of a batch. {_NEVER_BATCHED[name]}")
        if name not in self._commands:
            raise ValueError(f'There is no command "{name}". {suggest(name, self._commands)}')
        if operator := next((word for word in arguments if word in _SHELL_OPERATORS), None):
            raise ValueError(
                f"No shell reads these lines, so `{operator}` means nothing. Remove it."
            )
        parsed = self._commands[name].make_context(name, arguments, help_option_names=[])
        for option, is_given in (("as_json", self._as_json), ("allow_code", self._allow_code)):
            if is_given and option in parsed.params:
                parsed.params[option] = True
        parsed.params["debug"] |= self._session.debug
        return parsed

    def _run_line(self, line: _Line, parsed: typer.Context, engine: Engine) -> int:
        tracker = self._session.tracker
        parsed.obj = Session(
            line.out, line.err, engine, is_batched=True, cores=self._cores, tracker=tracker
        )
        try:
            parsed.command.invoke(parsed)
        except typer.Exit as ending:
            return ending.exit_code
        return 0

    def _on_done(self, line: _Line, future: Future[int]) -> None:
        if future.cancelled():
            self._end(line, INTERRUPTED)
        elif error := future.exception():
            line.err.write(str(error))
            self._end(line, FAILED)
        else:
            self._end(line, future.result())

    def _end(self, line: _Line, status: int) -> None:
        with self._change:
            try:
                line.status = status
                if status:
                    self._failures[line.number] = status
                ending = {0: "", INTERRUPTED: " stopped"}.get(status, " failed")
                heading = f"{self._source}, line {line.number}{ending}"
                messages = textwrap.indent(line.err.getvalue().strip(), "  ")
                self._session.say(f"{heading}: {line.text}\n{messages}".rstrip())
                while self._unprinted and self._unprinted[0].status is not None:
                    self._print_results(self._unprinted.popleft())
            except OSError as error:
                self._output_error = error
            finally:
                self._under_way -= 1
                self._change.notify()

    def _print_results(self, line: _Line) -> None:
        line.out.seek(0)
        results = line.out.buffer.read()
        if not self._as_json:
            self._session.out.buffer.write(results)
            self._session.out.flush()
            return
        for result in str(results, "utf-8").split("\n"):
            if result.startswith("{"):
                self._session.json({"line": line.number} | json.loads(result))
            elif result:
                self._session.say(result)

    def _tally(self, count: int) -> str:
        if not self._failures:
            return f"Ran {counted(count, 'line')}."
        numbers = listed(sorted(self._failures), _NUMBERS_SHOWN)
        return f"{len(self._failures):,} of {counted(count, 'line')} failed: line {numbers}."


def split_words(text: str) -> list[str]:
    """As a shell would, without expanding anything. Only a word that opens with # is a comment."""
    lexer = shlex.shlex(stream := io.StringIO(text), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    try:
        for word in lexer:
            words.append(word)
            if text[stream.tell() :].lstrip().startswith("#"):
                break
    except ValueError as error:
        raise ValueError(f"{error}. Close each quote, and keep a command on one line.") from error
    return words
