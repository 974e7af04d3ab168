"""The pretrained encoders that `init` writes into a config. Nothing is downloaded here."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nnrun.config.datasets import Images
from nnrun.encoders.text import texts_of
from nnrun.preprocess.prepared import Prepared


class Suggestion(NamedTuple):
    key: str
    name: str
    about: str
    minutes: float
    """Roughly, to embed all rows on two cores."""


_ENGLISH = "sentence-transformers/all-MiniLM-L6-v2", "English; 91 MB, Apache 2.0"
_ANY_LANGUAGE = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "50 languages; 471 MB, Apache 2.0",
)
_PHOTOS = "facebook/dinov2-small", "88 MB, Apache 2.0"
_CHARACTERS_A_MINUTE, _PHOTOS_A_MINUTE, _CHARACTERS_READ = 1_500_000, 2_000, 1_000
_COMMON_ENGLISH = re.compile(r"\b(the|and|to|of|is|it|my|for|with|you|this|not|that|have|how)\b")
_COMMON_OTHERS = re.compile(
    r"\b(der|die|das|und|ist|nicht|ich|mit|el|la|los|que|por|con|una|de|le|les|est|et|pas|je|il|di"
    r"|che|non|het|een|niet|och|att|nie|jest|yang|dan|tidak|bir|ve|não|uma|na|ya|ja|ei)\b"
)


def suggestions(prepared: Prepared) -> Iterator[Suggestion]:
    kinds, table = prepared.preprocessor.media, prepared.parts["train"].examples.table
    rows = sum(len(part.truth) for part in prepared.parts.values())
    if columns := [name for name, kind in kinds.items() if kind == "text"]:
        sample = table.sample(500)
        cells = (cell for name in columns for cell in texts_of(sample, name)[0].to_pylist())
        text = " ".join(cell[:_CHARACTERS_READ] for cell in cells).lower()
        minutes = len(text) / len(sample) * rows / _CHARACTERS_A_MINUTE
        model, cost = (_ENGLISH, 1) if _is_english(text) else (_ANY_LANGUAGE, 2)
        yield Suggestion("text_encoder", *model, cost * minutes)
    if count := [*kinds.values()].count("image") or isinstance(prepared.config.dataset, Images):
        yield Suggestion("image_encoder", *_PHOTOS, count * rows / _PHOTOS_A_MINUTE)


def _is_english(text: str) -> bool:
    letters = [each.isascii() for each in text if each.isalpha()]
    english, others = (len(each.findall(text)) for each in (_COMMON_ENGLISH, _COMMON_OTHERS))
    return sum(letters) >= 0.99 * len(letters) and others <= english / 5
