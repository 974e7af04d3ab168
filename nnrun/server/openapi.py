"""The request and response of `POST /predict`, in terms of one model's own columns."""

from collections.abc import Mapping
from typing import Any

from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.server.query import EVALUATING, PREDICTING

Schema = dict[str, Any]

_JSON_TYPES = {"number": "number", "boolean": "boolean"}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _row(preprocessor: Preprocessor) -> Schema:
    columns: dict[str, Schema] = {
        name: {"type": ["string", "number"], "description": "Copied into the answer."}
        for name in preprocessor.ids
    }
    for name, column in preprocessor.required.items():
        columns[name] = {"type": [_JSON_TYPES.get(column.kind, "string"), "null"]}
    for encoder in preprocessor.encoders:
        for name in encoder.choices.keys() & columns.keys():
            columns[name]["examples"] = [label for label in encoder.choices[name] if label]
    return {"type": "object", "properties": columns, "required": [*preprocessor.required]}


def _array(shape: tuple[int, ...]) -> Schema:
    if not shape:
        return {"type": "number"}
    return _list_of(_array(shape[1:])) | {"minItems": shape[0], "maxItems": shape[0]}


def _request(preprocessor: Preprocessor) -> Schema:
    files = _list_of({"type": "string", "format": "binary"})
    form: Schema = {"type": "object", "properties": {"files": files}, "required": ["files"]}
    if "image" in preprocessor.media.values():
        rows = {"type": "string", "contentMediaType": "application/json"}
        form["properties"]["rows"] = rows | {"contentSchema": _list_of(_row(preprocessor))}
        return {"multipart/form-data": {"schema": form}}
    if not preprocessor.arrays:
        return {"application/json": {"schema": _list_of(_row(preprocessor))}}
    arrays = {name: _array(shape) for name, shape in preprocessor.shapes.items()}
    row = {"type": "object", "properties": arrays, "required": [*arrays]}
    row = row if len(arrays) > 1 else arrays.popitem()[1]
    content: Schema = {"application/json": {"schema": _list_of(row)}}
    if preprocessor.image:
        content = {"multipart/form-data": {"schema": form}} | content
    return content


def _answer(preprocessor: Preprocessor) -> Schema:
    head, number = preprocessor.head, {"type": "number"}
    fields: dict[str, Schema] = {"row": {"type": "integer"}}
    if window := preprocessor.window:
        fields = {name: {"type": "string"} for name in (*window.series, window.clock.name)}
        fields["step"] = {"type": "integer"}
    fields |= {name: {"type": ["string", "null"]} for name in preprocessor.ids}
    if head.labels:
        fields["prediction"] = {"type": "string", "enum": head.labels}
    fields |= dict.fromkeys(head.predicted_columns, number)
    return {"type": "object", "properties": fields | {"flags": {"type": "string"}}}


def _query(kinds: Mapping[str, type]) -> list[Schema]:
    types = {float: "number", int: "integer"}
    return [
        {"name": name, "in": "query", "schema": {"type": types.get(kind, "string")}}
        for name, kind in kinds.items()
    ]


def evaluate_operation(preprocessor: Preprocessor) -> Schema:
    operation = predict_operation(preprocessor)
    scores = {"description": "`rows`, `scores` and `segments`, for rows that have their target."}
    responses = operation["responses"] | {"200": scores}
    return operation | {"parameters": _query(EVALUATING), "responses": responses}


def predict_operation(preprocessor: Preprocessor) -> Schema:
    answers = {"application/json": {"schema": _list_of(_answer(preprocessor))}}
    return {
        "parameters": _query(PREDICTING),
        "requestBody": {"required": True, "content": _request(preprocessor)},
        "responses": {
            "200": {"description": "An answer for each row, in order.", "content": answers},
            "413": {"description": "The request is too large."},
            "422": {"description": "`detail` lists each problem's place, column and message."},
        },
    }
