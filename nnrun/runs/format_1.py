"""What a folder of format 1 means in today's terms. Its files are never rewritten for this.

It has no `rows.npz` or `network.json`, nor a `preprocess.json` before it is complete. What they
would hold is worked out again, and checked against the fingerprints in `run.json`.
"""

from typing import Any

_TYPE_FIELDS = ("kind", "decimal", "date_order", "unit")


def column_type(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a column's type, format 1 knew these fields, and it took stored numbers literally."""
    return {name: fields[name] for name in _TYPE_FIELDS} | {
        "is_literal": fields["kind"] == "number"
    }


def preprocessing(content: dict[str, Any]) -> dict[str, Any]:
    """The content of `preprocess.json`, which had one input without a name."""
    encoder, head = content["inputs"], content["target"]
    name, target_array = content["array_names"]
    types = [feature["type"] for feature in encoder.get("features", []) if "type" in feature]
    for fields in types + head.get("types", []):
        fields |= column_type(fields)
    if encoder["form"] == "table":
        name = "table"
    elif encoder.pop("are_pixels"):
        encoder |= {"form": "pixels", "scaling": encoder.pop("scalings")[0]}
    else:
        encoder["form"] = "sequence"
    return {
        "encoders": [encoder | {"name": name}],
        "head": head,
        "ids": content["ids"],
        "reading": content["reading"],
        "target_array": target_array,
        "tokens": {name: content["tokens"]} if content.get("tokens") else {},
    }
