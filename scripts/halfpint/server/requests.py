"""Read and check a request. Clients send JSON, a form or a query string, with the same fields."""

import hashlib
import hmac
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.types import Message

from halfpint.server.errors import RequestError
from halfpint.utils.errors import HalfpintError

MAX_BODY_BYTES = 2_000_000
MAX_TEXTS = 10_000
MAX_ALTERNATIVES = 7

Code = Annotated[str, Field(min_length=1, max_length=35)]


class DetectFields(BaseModel):
    q: str = Field(min_length=1, description="The text.")
    api_key: str | None = None


class FileFields(BaseModel):
    source: Code = Field(description="The source language, or `auto`.")
    target: Code
    api_key: str | None = None


class TranslateFields(FileFields):
    q: str | list[str] = Field(description="A text, or a list of texts.")
    format: Literal["text", "html", "markdown"] | None = "text"
    alternatives: int | None = Field(0, ge=0, description="For plain text.")


Fields = TypeVar("Fields", bound=BaseModel)


class ApiKeys:
    """`ApiKeys` holds the digests of the keys, which all have one length, and so hide theirs."""

    def __init__(self, keys: Sequence[str] = ()) -> None:
        self._digests = list(map(_digest, keys))

    @classmethod
    def read(cls, path: Path) -> "ApiKeys":
        try:
            lines = map(str.strip, path.read_text("utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise HalfpintError(f"{path} is not valid UTF-8. Save it in that encoding.") from None
        if not (keys := [line for line in lines if line and not line.startswith("#")]):
            raise HalfpintError(f"{path} holds no key. Write one key a line.")
        return cls(keys)

    @property
    def are_required(self) -> bool:
        return bool(self._digests)

    def check(self, key: object) -> None:
        if self._digests:
            digest = _digest(key if isinstance(key, str) else "")
            if not sum(hmac.compare_digest(digest, known) for known in self._digests):
                raise RequestError(403, "Invalid API key")


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


async def read_values(request: Request) -> dict[str, Any]:
    """Return a request's values by name. An uploaded file is a pair of its name and its bytes."""
    too_large = RequestError(413, f"The request is over {MAX_BODY_BYTES:,} bytes. Split it.")
    if int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large

    media_type = request.headers.get("content-type", "").lower()
    query = dict(request.query_params) if request.scope["query_string"] else {}
    if media_type.startswith("multipart/form-data"):
        return query | await _parse_multipart(request, bytes(body))
    try:
        if "json" not in media_type and not body.lstrip().startswith(b"{"):
            return query | dict(parse_qsl(body.decode(), True, errors="strict", max_num_fields=100))
        values = json.loads(body)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise RequestError(400, "Invalid request: give a JSON object or a form, in UTF-8")
    return query | values


async def _parse_multipart(request: Request, body: bytes) -> dict[str, Any]:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    limits = {"max_files": 1, "max_fields": 100, "max_part_size": MAX_BODY_BYTES}
    try:
        async with Request(request.scope, receive).form(**limits) as form:
            return {
                name: value
                if isinstance(value, str)
                else (value.filename or "", await value.read())
                for name, value in form.items()
            }
    except ValueError:
        raise RequestError(400, "Invalid request: the multipart form is malformed") from None


def validate(fields: type[Fields], values: dict[str, Any]) -> Fields:
    try:
        return fields.model_validate({k: v for k, v in values.items() if v != "" or k == "q"})
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0]
        if problem["type"] == "missing":
            raise RequestError(400, f"Invalid request: missing {name} parameter") from None
        raise RequestError(400, f"Invalid request: {name}: {problem['msg']}") from None
