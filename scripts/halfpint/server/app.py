"""Define the routes. Each reads its own body, as LibreTranslate takes both JSON and forms."""

import re
import traceback
from collections.abc import Awaitable, Callable
from functools import wraps
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from halfpint import __version__, documents
from halfpint.documents.encoding import decode
from halfpint.server.batching import Lane
from halfpint.server.catalogue import Catalogue, Direction
from halfpint.server.downloads import Downloads
from halfpint.server.errors import RequestError
from halfpint.server.requests import (
    MAX_ALTERNATIVES,
    MAX_TEXTS,
    ApiKeys,
    DetectFields,
    FileFields,
    TranslateFields,
    read_values,
    validate,
)
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info

MAX_CHARACTERS = 500_000
MAX_SHORT_CHARACTERS = 2_000  # A longer request waits in another lane, and holds up no short one.
SPAN_CHARACTERS = 30  # A span may take further passes, so it counts as this much text.
MAX_SHORT_WAITING, MAX_LONG_WAITING = 1_000, 16
BATCH_SIZE = 32
FILE_SUFFIXES = [".txt", *(suffix for group in documents.SUFFIXES.values() for suffix in group)]

_SPAN_HINT = re.compile(r"[^A-Za-z\s.,'\"\xc0-\u1fff\u3000-\ud7ff]+")

Handler = Callable[..., Awaitable[Any]]


class _Task(NamedTuple):
    direction: Direction
    format: str
    alternatives: int = 0


def _translate(task: _Task, texts: list[str]) -> list[list[str]]:
    """Return each text's translation, followed by its alternatives."""
    (translator, to), beam = task.direction, task.alternatives + 1
    if beam == 1 or task.format != "text":
        return [[text] for text in translator.translate(texts, BATCH_SIZE, 1, to, task.format)]
    n_bests = translator.translate_n_best(texts, BATCH_SIZE, beam, to)
    return [[translation.text for translation in n_best] for n_best in n_bests]


def _is_short(task: _Task, texts: list[str]) -> bool:
    work = sum(map(len, texts)) + len(texts)
    if work <= MAX_SHORT_CHARACTERS:
        work += SPAN_CHARACTERS * sum(len(_SPAN_HINT.findall(text)) for text in texts)
    return work * (task.alternatives + 1) <= MAX_SHORT_CHARACTERS


def create_app(catalogue: Catalogue, keys: ApiKeys) -> FastAPI:
    app = FastAPI(
        title="halfpint", summary="LibreTranslate's API", version=__version__, redoc_url=None
    )
    app.exception_handler(HTTPException)(lambda _, error: _error(error.status_code, error.detail))
    short_lane = Lane(_translate, MAX_SHORT_WAITING, max_batch_characters=4 * MAX_SHORT_CHARACTERS)
    long_lane = Lane(_translate, MAX_LONG_WAITING, max_batch_characters=0)
    downloads = Downloads()

    async def read(request: Request) -> dict[str, Any]:
        values = await read_values(request)
        keys.check(values.get("api_key"))
        return values

    async def translate_texts(
        texts: list[str], fields: FileFields, text_format: str, alternatives: int = 0
    ) -> tuple[list[list[str]], dict[str, Any] | None]:
        """Return the n-best lists, and the detected language if the source is `auto`."""
        characters = sum(map(len, texts))
        if characters > MAX_CHARACTERS or len(texts) > MAX_TEXTS:
            limits = f"{MAX_CHARACTERS:,} characters or {MAX_TEXTS:,} texts"
            raise RequestError(413, f"The request has over {limits}. Split it.")
        target = catalogue.resolve(fields.target)
        detected = (
            catalogue.detect_source(" ".join(texts), target) if fields.source == "auto" else None
        )
        source = detected["language"] if detected else catalogue.resolve(fields.source)
        if source == target:
            return [[text] for text in texts], detected
        task = _Task(catalogue.direction(source, target), text_format, alternatives)
        return await (short_lane if _is_short(task, texts) else long_lane).submit(
            task, texts
        ), detected

    @app.post("/translate/", include_in_schema=False)
    @app.post("/translate", openapi_extra=_body(TranslateFields))
    @_answering
    async def translate(request: Request) -> Any:
        """Translate a text or a list of texts, into `translatedText`."""
        fields = validate(TranslateFields, await read(request))
        texts = [fields.q] if isinstance(fields.q, str) else fields.q
        alternatives = min(fields.alternatives or 0, MAX_ALTERNATIVES)
        n_bests, detected = await translate_texts(
            texts, fields, fields.format or "text", alternatives
        )
        answer: dict[str, list[Any]] = {"translatedText": [n_best[0] for n_best in n_bests]}
        if detected:
            answer["detectedLanguage"] = [detected] * len(texts)
        if alternatives:
            answer["alternatives"] = [n_best[1:] for n_best in n_bests]
        is_single = isinstance(fields.q, str)
        return {key: values[0] if is_single else values for key, values in answer.items()}

    @app.post("/translate_file", openapi_extra=_body(FileFields, has_file=True))
    @_answering
    async def translate_file(request: Request) -> Any:
        """Translate a file. It can be fetched from `translatedFileUrl` for ten minutes."""
        fields = validate(FileFields, values := await read(request))
        if not isinstance(values.get("file"), tuple):
            raise RequestError(400, "Invalid request: missing file parameter")
        name = PurePosixPath(PurePosixPath(values["file"][0]).name[-200:])
        if name.suffix.lower() not in FILE_SUFFIXES:
            raise RequestError(400, f"Invalid request: give one of {', '.join(FILE_SUFFIXES)}")
        decoded = decode(values["file"][1], file_format := documents.format_of(name), name)
        try:
            ((translation,),), _ = await translate_texts([decoded.text], fields, file_format)
        except RequestError as error:
            raise RequestError(error.status, error.message.replace("lines[0]", str(name))) from None
        suffix = ".po" if file_format == "po" else name.suffix  # A template has become a catalogue.
        new_name = f"{name.stem}.{catalogue.resolve(fields.target)}{suffix}"
        token = downloads.add(new_name, decoded.encode(translation))
        return {"translatedFileUrl": f"{request.base_url}download_file/{token}/{quote(new_name)}"}

    @app.get("/download_file/{token}/{name}")
    @_answering
    async def download_file(token: str, name: str) -> Any:
        """Fetch a translated file."""
        download = downloads.get(token)
        disposition = f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"
        headers = {"Content-Disposition": disposition, "X-Content-Type-Options": "nosniff"}
        return Response(download.content, media_type="application/octet-stream", headers=headers)

    @app.post("/detect/", include_in_schema=False)
    @app.post("/detect", openapi_extra=_body(DetectFields))
    @_answering
    async def detect(request: Request) -> Any:
        """Rank the served languages by how likely the text is to be in each."""
        return catalogue.detect(validate(DetectFields, await read(request)).q)

    @app.get("/languages")
    @app.post("/languages", include_in_schema=False)
    async def languages() -> list[dict[str, Any]]:
        """List the languages, each with its targets."""
        return catalogue.languages()

    @app.get("/frontend/settings")
    async def settings() -> dict[str, Any]:
        """Tell a client the limits."""
        return {
            "apiKeys": keys.are_required,
            "keyRequired": keys.are_required,
            "charLimit": MAX_CHARACTERS,
            "filesTranslation": True,
            "supportedFilesFormat": FILE_SUFFIXES,
            "suggestions": False,
        }

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(files(__package__).joinpath("page.html").read_bytes())

    return app


def _answering(handler: Handler) -> Handler:
    """Make a route answer in JSON, also when it fails. No user's text reaches the log."""

    @wraps(handler)
    async def answer(**arguments: Any) -> Response:
        try:
            result = await handler(**arguments)
            return result if isinstance(result, Response) else JSONResponse(result)
        except RequestError as error:
            return _error(error.status, error.message)
        except (HalfpintError, ClientDisconnect, UnicodeEncodeError) as error:
            return _error(
                400, str(error) if isinstance(error, HalfpintError) else "Invalid request"
            )
        except HTTPException:
            raise
        except Exception as error:  # Its message might quote the text.
            place = traceback.extract_tb(error.__traceback__)[-1]
            info(f"error: {type(error).__name__} at {place.filename}:{place.lineno}")
            return _error(500, "Cannot translate text")

    return answer


def _error(status: int, message: str) -> JSONResponse:
    headers = {"Retry-After": "1"} if status == 429 else None
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)


def _body(fields: type[BaseModel], *, has_file: bool = False) -> dict[str, Any]:
    """Return the OpenAPI description of a request's body."""
    schema = fields.model_json_schema()
    media_types = ["application/json", "application/x-www-form-urlencoded"]
    if has_file:
        schema["properties"]["file"] = {"type": "string", "format": "binary"}
        schema["required"].append("file")
        media_types = ["multipart/form-data"]
    content = {media_type: {"schema": schema} for media_type in media_types}
    errors = {
        "400": "Invalid",
        "403": "A wrong key",
        "413": "Too large",
        "429": "The queue is full",
    }
    responses = {
        code: {"description": f'{cause}: `{{"error": …}}`'} for code, cause in errors.items()
    }
    return {"requestBody": {"required": True, "content": content}, "responses": responses}
