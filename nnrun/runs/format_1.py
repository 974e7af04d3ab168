"""What a folder of format 1 means in today's terms. Its files are never rewritten for this."""

from __future__ import annotations

from typing import Any

_TYPE_FIELDS = ("kind", "decimal", "date_order", "unit")


def column_type(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a column's type, format 1 knew these fields, and it took stored numbers literally."""
    return {name: fields[name] for name in _TYPE_FIELDS} | {
        "is_literal": fields["kind"] == "number"
    }


def preprocessing(content: dict[str, Any]) -> dict[str, Any]:
    """The content of `preprocess.json`."""
    features = content["inputs"].get("features", [])
    for fields in [
        *(f["type"] for f in features if "type" in f),
        *content["target"].get("types", []),
    ]:
        fields |= column_type(fields)
    return content
