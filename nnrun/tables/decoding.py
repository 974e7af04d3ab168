"""Bytes to text, in blocks of whole lines."""

import io
from typing import BinaryIO

from nnrun.errors import InputError, Remedy, refusal

_UTF_16 = Remedy("For what Excel calls Unicode text:", "encoding", ("utf-16",))
_WESTERN = Remedy("For a file from Windows in a Western language:", "encoding", ("cp1252",))
_UNICODE = Remedy("For UTF-8:", "encoding", ("utf-8",))


class TextReader:
    """Decodes a stream once, turns every line end into `\\n`, and counts lines for messages."""

    def __init__(self, stream: BinaryIO, source: str, encoding: str | None) -> None:
        self.source = source
        self.lines_read = 0
        self._encoding = encoding or "utf-8-sig"
        try:
            # Bad bytes pass as surrogates, so that the line of the first can be named.
            self._text = io.TextIOWrapper(stream, self._encoding, errors="surrogateescape")
        except LookupError:
            raise refusal(
                source,
                f'`dataset.encoding` is "{encoding}", which is not a text encoding. '
                "Use a name such as utf-8, cp1252 or utf-16.",
            ) from None

    def read(self, size: int) -> bytes:
        """About `size` characters, up to the end of a line, as UTF-8. Empty at the end."""
        try:
            text = self._text.read(size) + self._text.readline()
        except UnicodeError:
            raise self._undecodable(self.source) from None
        if not self.lines_read:
            text = text.removeprefix("\ufeff")
            if "\0" in text and text.count("\0") > len(text) / 100:
                raise refusal(
                    self.source,
                    "This is binary data, or text in UTF-16. Save the table as CSV, Excel, "
                    "Parquet or JSON Lines, or set `dataset.encoding`.",
                    _UTF_16,
                )
        try:
            block = text.encode()
        except UnicodeEncodeError as error:
            line = self.lines_read + text.count("\n", 0, error.start) + 1
            raise self._undecodable(f"{self.source}:{line}") from None
        self.lines_read += block.count(b"\n")
        return block.replace(b"\0", b"")  # the padding of fixed-width exports

    def _undecodable(self, place: str) -> InputError:
        return refusal(
            place,
            f"This is not {self._encoding.removesuffix('-sig')} text. If the file is a table, set "
            "`dataset.encoding` to its encoding, or save it as UTF-8.",
            _WESTERN if self._encoding == "utf-8-sig" else _UNICODE,
        )
