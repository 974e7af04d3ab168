"""`POST /predict` and `GET /health` for one predictor."""

from __future__ import annotations

import io
import json
import logging
from asyncio import CancelledError
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from nnrun import limits
from nnrun.data.examples import Examples
from nnrun.errors import InputError, RunError, refusal
from nnrun.inference.predict import dumps
from nnrun.inference.predictor import Predictor
from nnrun.inference.sources import given_examples, uploaded_examples
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.server.openapi import predict_operation
from nnrun.tables.writing import write_tables

# Handing so little work to a thread would take longer than doing it.
_INLINE_BYTES = 4096


def create_app(predictor: Predictor, name: str) -> FastAPI:
    # The interactive pages would load scripts from another host.
    app = FastAPI(title=f"nnrun: {name}", docs_url=None, redoc_url=None)
    preprocessor = predictor.preprocessor

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "model": name}

    @app.post("/predict", openapi_extra=predict_operation(preprocessor))
    async def predict(request: Request) -> Response:
        try:
            body = await _bounded_body(request)
        except CancelledError:  # the server is stopping, and has waited long enough
            return Response(status_code=503)
        read: Callable[[], Examples | None]
        if request.headers.get("content-type", "").startswith("multipart/"):
            read = partial(uploaded_examples, preprocessor, await _uploads(request, body))
        else:
            read = partial(_json_examples, preprocessor, body)
        if len(body) <= _INLINE_BYTES:
            return _answer(predictor, read)
        return await run_in_threadpool(_answer, predictor, read)

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        detail = [
            {
                "place": each.place,
                "message": f"{each.message} {each.remedy.text}" if each.remedy else each.message,
                "column": each.column,
            }
            for each in error.problems
        ]
        return Response(json.dumps({"detail": detail}), 422, media_type="application/json")

    @app.exception_handler(RunError)
    async def fail(_: Request, error: RunError) -> Response:
        return JSONResponse({"detail": str(error)}, 500)

    @app.exception_handler(ClientDisconnect)
    async def drop(*_: object) -> Response:
        logging.getLogger("uvicorn.error").warning("A client left before its request was whole.")
        return Response(status_code=400)

    return app


def _too_large(limit: str) -> HTTPException:
    return HTTPException(413, f"A request may hold {limit} at most. Send the rows in several.")


async def _bounded_body(request: Request) -> bytes:
    declared, body = request.headers.get("content-length", ""), bytearray()
    if not (declared.isdecimal() and int(declared) > limits.REQUEST_BYTES):
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.REQUEST_BYTES:
                break
        else:
            return bytes(body)
    raise _too_large(f"{limits.REQUEST_BYTES // 10**6} MB")


async def _uploads(request: Request, body: bytes) -> list[tuple[str, bytes]]:
    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, receive).form(max_files=limits.REQUEST_ROWS) as form:
        files = (item for _, item in form.multi_items() if isinstance(item, UploadFile))
        return [(file.filename or "upload", await file.read()) for file in files]


def _json_examples(preprocessor: Preprocessor, body: bytes) -> Examples | None:
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise refusal("body", f"This is not JSON ({error}). Send a list of rows.") from error
    if not isinstance(rows, list):
        raise refusal("body", "Send a JSON list of rows, also for one row: [{...}].")
    if len(rows) > limits.REQUEST_ROWS:
        raise _too_large(f"{limits.REQUEST_ROWS:,} rows")
    return given_examples(preprocessor, rows, "body") if rows else None


def _answer(predictor: Predictor, read: Callable[[], Examples | None]) -> Response:
    lines = io.BytesIO()
    if examples := read():
        write_tables(dumps(predictor, [examples]), lines, ".jsonl")
    content = b"[" + lines.getvalue().rstrip().replace(b"\n", b",\n") + b"]"
    return Response(content, media_type="application/json")
