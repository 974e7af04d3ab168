"""`POST /predict`, `POST /evaluate` and `GET /health` for one predictor."""

import io
import json
import logging
from asyncio import CancelledError
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from nnrun import limits
from nnrun.data.examples import Examples
from nnrun.data.photos import Photos
from nnrun.data.pixels import Upload
from nnrun.errors import InputError, Problem, RunError, refusal
from nnrun.inference import evaluation
from nnrun.inference.given_rows import given_examples, photo_examples
from nnrun.inference.options import Adviser, Options
from nnrun.inference.predict import dumps
from nnrun.inference.predictor import Predictor
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.server.openapi import evaluate_operation, predict_operation
from nnrun.server.query import EVALUATING, PREDICTING, options_in
from nnrun.tables.writing import write_tables

# Handing so little work to a thread would take longer than doing it.
_INLINE_BYTES = 4096


def create_app(adviser: Adviser, defaults: Options, name: str) -> FastAPI:
    """A request's query may change the `defaults`."""
    # The interactive pages would load scripts from another host.
    app = FastAPI(title=f"nnrun: {name}", version=version("nnrun"), docs_url=None, redoc_url=None)
    usual = adviser.predictor(defaults)
    preprocessor = usual.preprocessor

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "model": name}

    async def respond(
        request: Request, work: Callable[[Examples | None], bytes], keeps_all: bool, is_light: bool
    ) -> Response:
        try:
            body = await _bounded_body(request)
        except CancelledError:  # the server is stopping, and has waited long enough
            return Response(status_code=503)
        read: Callable[[], Examples | None]
        if request.headers.get("content-type", "").startswith("multipart/"):
            read = partial(_form_examples, preprocessor, *await _form(request, body), keeps_all)
        else:
            read = partial(_json_examples, preprocessor, body, Photos(), keeps_all)

        def answer() -> Response:
            return Response(work(read()), media_type="application/json")

        is_light &= len(body) <= _INLINE_BYTES and not preprocessor.models
        return answer() if is_light else await run_in_threadpool(answer)

    @app.post("/predict", openapi_extra=predict_operation(preprocessor))
    async def predict(request: Request) -> Response:
        options, _ = options_in(request.query_params, PREDICTING, defaults)
        predictor = usual if options == defaults else adviser.predictor(options)
        work = partial(_predictions, predictor)
        return await respond(request, work, bool(options.keep), not options.explain)

    @app.post("/evaluate", openapi_extra=evaluate_operation(preprocessor))
    async def evaluate(request: Request) -> Response:
        deciding = Options(defaults.threshold, defaults.cost)
        options, by = options_in(request.query_params, EVALUATING, deciding)
        work = partial(_scores, adviser.predictor(options), options, by)
        return await respond(request, work, bool(by), is_light=False)

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        detail = [
            {
                "place": each.place,
                "message": _for_a_client(each),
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


def _for_a_client(problem: Problem) -> str:
    """A client can change a value, but no setting."""
    if not (remedy := problem.remedy):
        return problem.message
    advice = "Write it as the training data does." if remedy.setting else remedy.text
    return f"{problem.message} {advice}"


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


async def _form(request: Request, body: bytes) -> tuple[dict[str, str], list[tuple[str, Upload]]]:
    """Its plain fields, and its files with the field of each."""

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    bounds = {"max_files": limits.REQUEST_ROWS, "max_part_size": limits.REQUEST_BYTES}
    async with Request(request.scope, receive).form(**bounds) as form:
        files = [
            (key, Upload(item.filename or "", await item.read()))
            for key, item in form.multi_items()
            if isinstance(item, UploadFile)
        ]
        fields = {key: item for key, item in form.items() if isinstance(item, str)}
    # A form sends a file input that is left empty as a file without content.
    blanks = {key: "" for key, upload in files if not (upload.name or upload.getvalue())}
    return blanks | fields, [(key, upload) for key, upload in files if key not in blanks]


def _form_examples(
    preprocessor: Preprocessor,
    fields: dict[str, str],
    files: list[tuple[str, Upload]],
    keeps_all: bool,
) -> Examples | None:
    """Lone photos; or `rows` that name the attached files; or the fields as one row."""
    names, uploads = [each.name or "upload" for _, each in files], [each for _, each in files]
    if not (preprocessor.image or "image" in preprocessor.media.values()):
        raise refusal("body", "This model takes a JSON list of rows, not files.")
    has_rows = "rows" in fields and "rows" not in preprocessor.required
    if preprocessor.image or (preprocessor.photo_column and not has_rows):
        if not files:
            raise refusal("body", "Attach at least one image file.")
        return photo_examples(preprocessor, names, uploads)
    cells, photos = Photos.of(names, uploads)
    keys = names if has_rows else [key for key, _ in files]
    if len({*keys}) < len(keys):
        twice = max(keys, key=keys.count)
        raise refusal(
            "body",
            f'Two files go by "{twice}". Give each its own name, and list several rows in `rows`.',
        )
    if has_rows:
        return _json_examples(preprocessor, fields["rows"], photos, keeps_all)
    return given_examples(
        preprocessor, [fields | dict(zip(keys, cells, strict=True))], "body", photos, keeps_all
    )


def _json_examples(
    preprocessor: Preprocessor, body: bytes | str, photos: Photos, keeps_all: bool
) -> Examples | None:
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise refusal("body", f"This is not JSON ({error}). Send a list of rows.") from error
    if not isinstance(rows, list):
        raise refusal("body", "Send a JSON list of rows, also for one row: [{...}].")
    if len(rows) > limits.REQUEST_ROWS:
        raise _too_large(f"{limits.REQUEST_ROWS:,} rows")
    return given_examples(preprocessor, rows, "body", photos, keeps_all) if rows else None


def _predictions(predictor: Predictor, examples: Examples | None) -> bytes:
    lines = io.BytesIO()
    if examples:
        write_tables(dumps(predictor, [examples]), lines, ".jsonl")
    return b"[" + lines.getvalue().rstrip().replace(b"\n", b",\n") + b"]"


def _scores(
    predictor: Predictor, options: Options, by: list[str], examples: Examples | None
) -> bytes:
    if not examples:
        raise refusal("body", "There are no rows. Send at least one.")
    answers = evaluation.answer(predictor, [examples], by)
    found = evaluation.evaluate(predictor.preprocessor, answers, by, options.costs)
    result = {"rows": len(answers.truth), "scores": found.scores, "segments": found.segment_rows()}
    return json.dumps(result).encode()
