"""Rows that tend to be right or wrong together, and so count as one piece of evidence."""

from dataclasses import dataclass

import numpy as np

from nnrun.preprocess.prepared import Prepared
from nnrun.scoring.uncertainty import blocks
from nnrun.tables.categories import parse_categories


@dataclass(frozen=True, eq=False)
class Units:
    codes: np.ndarray
    noun: str
    are_blocks: bool = False


def units_of(prepared: Prepared, part: str) -> Units | None:
    """None where each row is its own."""
    part = part if part in prepared.parts else "train"
    split, table = prepared.config.split, prepared.parts[part].examples.table
    splitter, rows = prepared.splitter, getattr(prepared.split, part)
    if origins := prepared.parts[part].origins:
        return Units(origins.blocks(), "consecutive block", are_blocks=True)
    if split.group and (name := table.find(split.group)):
        groups = splitter.groups[rows] if len(rows) and splitter.groups is not None else None
        codes = parse_categories(table, name).codes if groups is None else groups
        return Units(np.unique(codes, return_inverse=True)[1], "group")
    if split.time or (split.is_ordered and len(rows)):
        times = splitter.times if len(rows) else None
        moments = np.arange(len(table)) if times is None else times[rows]
        return Units(blocks(moments), "consecutive block", are_blocks=True)
    if splitter.copies is not None and len(rows):
        return Units(np.unique(splitter.copies[rows], return_inverse=True)[1], "distinct row")
    return None
