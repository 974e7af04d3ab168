"""Text as weighted counts of its words, pairs of words and runs of letters, in any script."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.seeds import sample_positions
from nnrun.tables.media import UNSPACED

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RUNS, _LONGEST_WORD, _RUN_MARK = (3, 4), 24, "#"
_ALONE = rf"[{UNSPACED}\p{{S}}!?]"
_BETWEEN = r"[^\p{L}\p{M}\p{N}\p{S}!?]+"
_CHARACTERS_TO_CHOOSE_TERMS, _CHARACTERS_AT_ONCE = 8_000_000, 2_000_000
# In longer texts, runs of letters cost much and add little.
_LONGEST_WITH_RUNS = 400


@dataclass(frozen=True)
class Terms:
    terms: list[str]
    """Words and pairs, and then the runs of letters."""
    weights: list[float]
    """The inverse document frequency of each."""

    @classmethod
    def fit(cls, texts: pa.Array, most: int) -> Self:
        length = max(1, pc.mean(pc.utf8_length(texts)).as_py() or 0)
        texts = texts.take(sample_positions(len(texts), int(_CHARACTERS_TO_CHOOSE_TERMS / length)))
        counts, terms = _counts(texts, length <= _LONGEST_WITH_RUNS)
        uses = np.bincount(counts.indices, minlength=len(terms))
        ranked = pc.sort_indices(
            pa.table({"uses": uses, "term": terms}), [("uses", "descending"), ("term", "ascending")]
        ).to_numpy()
        kept = ranked[: min(most, np.count_nonzero(uses > 1))]
        kept = kept[np.argsort(_are_runs(terms.take(kept)), kind="stable")]
        weights = 1 + np.log((1 + len(texts)) / (1 + uses[kept]))
        return cls(terms.take(kept).to_pylist(), weights.round(4).tolist())

    def encode(self, texts: pa.Array) -> csr_array:
        """Words and runs count alike, and a row has a length of 1."""
        from scipy.sparse import vstack

        ends = np.cumsum(pc.utf8_length(texts).to_numpy()) // _CHARACTERS_AT_ONCE
        pieces = np.split(np.arange(len(texts)), np.flatnonzero(np.diff(ends)) + 1)
        return vstack([self._encode(texts.take(rows)) for rows in pieces], "csr")

    def describe(self) -> dict[str, Any]:
        return {
            "words": f"Normalise to NFKC and lower case. Put spaces around each {_ALONE}, and "
            f"split at {_BETWEEN}.",
            "terms": f'Each word; each two neighbours, joined by a space; and "{_RUN_MARK}" before '
            f'each run of 3 or 4 letters in the first {_LONGEST_WORD} of "<word>".',
            "values": "(1 + ln count) * weight, for the `terms` in preprocess.json. The runs, and "
            "the others, are each scaled to a length of 1 / sqrt(the number of such kinds there).",
        }

    @cached_property
    def _known(self) -> pa.Array:
        return pa.array(self.terms, pa.string())

    def _encode(self, texts: pa.Array) -> csr_array:
        from scipy.sparse import csr_array

        is_run = _are_runs(self._known)
        counts, terms = _counts(texts, bool(is_run.any()))
        found = counts.tocoo()
        columns = pc.index_in(terms, self._known).fill_null(-1).to_numpy()[found.col]
        rows, columns, times = (each[columns >= 0] for each in (found.row, columns, found.data))
        values = (1 + np.log(times)) * np.array(self.weights)[columns]
        kinds = 2 * rows + is_run[columns]
        values /= np.sqrt((1 + is_run.any()) * np.bincount(kinds, values**2))[kinds]
        shape = len(texts), len(self.terms)
        return csr_array((values.astype(np.float32), (rows, columns)), shape)


def _are_runs(terms: pa.Array) -> np.ndarray:
    return pc.starts_with(terms, _RUN_MARK).to_numpy(zero_copy_only=False)


def _counts(texts: pa.Array, with_runs: bool) -> tuple[csr_array, pa.Array]:
    """Of each term that occurs, in each text."""
    from scipy.sparse import hstack

    text = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    text = pc.replace_substring_regex(text, f"({_ALONE})", r" \1 ")
    lists = pc.utf8_split_whitespace(pc.replace_substring_regex(text, _BETWEEN, " "))
    is_word = pc.not_equal(lists.flatten(), "")
    rows = pc.list_parent_indices(lists).filter(is_word).to_numpy()
    encoded = lists.flatten().filter(is_word).dictionary_encode()
    words, codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)

    follows = np.flatnonzero(rows[1:] == rows[:-1])
    pairs = pa.array(codes[follows] * len(words) + codes[follows + 1]).dictionary_encode()
    first, second = np.divmod(pairs.dictionary.to_numpy(), max(1, len(words)))
    terms = [words, pc.binary_join_element_wise(words.take(first), words.take(second), " ")]
    counts = [
        _tally(rows, codes, len(texts), len(words)),
        _tally(rows[follows], pairs.indices.to_numpy(), len(texts), len(first)),
    ]
    if with_runs and len(words):
        by_word, runs = _runs(words)
        counts.append(counts[0] @ by_word)
        terms.append(runs)
    return hstack(counts, "csr"), pa.concat_arrays(terms)


def _runs(words: pa.Array) -> tuple[csr_array, pa.Array]:
    marked = pc.binary_join_element_wise("<", words, ">", "")
    lengths, owners, runs = pc.utf8_length(marked).to_numpy(), [], []
    for size in _RUNS:
        for end in range(size, min(lengths.max(), _LONGEST_WORD) + 1):
            owners.append(np.flatnonzero(lengths >= end))
            runs.append(pc.utf8_slice_codeunits(marked.take(owners[-1]), end - size, end))
    found = pa.concat_arrays(runs).dictionary_encode()
    counts = _tally(
        np.concatenate(owners), found.indices.to_numpy(), len(words), len(found.dictionary)
    )
    return counts, pc.binary_join_element_wise(_RUN_MARK, found.dictionary, "")


def _tally(rows: np.ndarray, columns: np.ndarray, *shape: int) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)
