"""The request and response of `POST /predict`, in terms of one model's own columns."""

from __future__ import annotations

from typing import Any

from nnrun.preprocess.features import CategoryFeature
from nnrun.preprocess.inputs import TableInputs
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.targets import ClassTarget

Schema = dict[str, Any]

_JSON_TYPES = {"number": "number", "boolean": "boolean"}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _row(preprocessor: Preprocessor, inputs: TableInputs) -> Schema:
    columns: dict[str, Schema] = {
        name: {"type": ["string", "number"], "description": "Copied into the answer."}
        for name in preprocessor.ids
    }
    for name, column in inputs.required.items():
        columns[name] = {"type": [_JSON_TYPES.get(column.kind, "string"), "null"]}
    for feature in inputs.features:
        if isinstance(feature, CategoryFeature) and feature.name in columns:
            columns[feature.name]["examples"] = [label for label in feature.labels if label]
    return {"type": "object", "properties": columns, "required": [*inputs.required]}


def _request(preprocessor: Preprocessor) -> Schema:
    inputs = preprocessor.inputs
    if isinstance(inputs, TableInputs):
        return {"application/json": {"schema": _list_of(_row(preprocessor, inputs))}}
    row: Schema = {"type": "number"}
    for length in reversed(inputs.shape):
        row = _list_of(row) | {"minItems": length, "maxItems": length}
    content: Schema = {"application/json": {"schema": _list_of(row)}}
    if inputs.are_pixels:
        files = _list_of({"type": "string", "format": "binary"})
        form = {"type": "object", "properties": {"files": files}, "required": ["files"]}
        content = {"multipart/form-data": {"schema": form}} | content
    return content


def _answer(preprocessor: Preprocessor) -> Schema:
    target, number = preprocessor.target, {"type": "number"}
    fields: dict[str, Schema] = {"row": {"type": "integer"}}
    fields |= {name: {"type": ["string", "null"]} for name in preprocessor.ids}
    if isinstance(target, ClassTarget):
        fields["prediction"] = {"type": "string", "enum": target.classes}
        fields |= {f"p_{label}": number for label in target.classes}
    elif len(target.names) > 1:
        fields |= {f"prediction_{name}": number for name in target.names}
    else:
        fields["prediction"] = number
    return {"type": "object", "properties": fields | {"flags": {"type": "string"}}}


def predict_operation(preprocessor: Preprocessor) -> Schema:
    answers = {"application/json": {"schema": _list_of(_answer(preprocessor))}}
    return {
        "requestBody": {"required": True, "content": _request(preprocessor)},
        "responses": {
            "200": {"description": "An answer for each row, in order.", "content": answers},
            "413": {"description": "The request is too large."},
            "422": {"description": "`detail` lists each problem's place, column and message."},
        },
    }
