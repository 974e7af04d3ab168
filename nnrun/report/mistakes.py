"""The rows that the network gets most wrong, with their text and photos."""

import base64
from contextlib import suppress

from nnrun.config.datasets import Images
from nnrun.data.pixels import thumbnail
from nnrun.errors import InputError
from nnrun.preprocess.prepared import Prepared
from nnrun.report.analysis import Mistake, Shown
from nnrun.report.evidence import Scored
from nnrun.tables.media import filled_text

_ROWS, _MOST_COLUMNS, _CHARACTERS, _SIDE = 12, 4, 600, 288


def worst_mistakes(prepared: Prepared, scored: Scored) -> list[Mistake]:
    head, kinds = prepared.preprocessor.head, prepared.preprocessor.media
    kinds = {"file": "image"} if isinstance(prepared.config.dataset, Images) else kinds
    if not kinds or not len(rows := head.mistakes(scored.truth, scored.predicted)[:_ROWS]):
        return []
    examples, mistakes = prepared.rows_of(scored.part).examples.take(rows), []
    cells = {n: filled_text(examples.table, n).to_pylist() for n in [*kinds][:_MOST_COLUMNS]}

    def shown(name: str, cell: str | None) -> Shown:
        if cell and kinds[name] == "image":
            with suppress(InputError, IndexError):  # it has gone since it was read
                jpeg = base64.b64encode(
                    thumbnail(examples.photos.find(name, [cell])[cell][0], _SIDE)
                )
                return Shown(column=name, text=cell, jpeg=jpeg.decode())
        text = cell or "(empty)"
        return Shown(column=name, text=text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS))

    for at, row in enumerate(rows):
        truth, predicted = head.in_words(scored.truth[row], scored.predicted[row])
        inputs = [shown(name, each[at]) for name, each in cells.items()]
        number = int(examples.table.rows[at])
        mistakes.append(Mistake(row=number, truth=truth, predicted=predicted, inputs=inputs))
    return mistakes
