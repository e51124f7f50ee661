"""Read records with keys: JSON Lines, a JSON list, and Parquet."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Unit
from halfpint.data.readers.labels import SOURCE, TARGET, role_of
from halfpint.text.lines import UNDECODABLE
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra

MAX_DOCUMENT_BYTES = 200e6
BATCH_ROWS = 2_000

_LANGUAGE_KEY = re.compile(r"(.+?)[_.-]?lang(?:uage)?", re.I)


def read_json_units(file: InputFile, *, strict: bool) -> Iterator[Unit]:
    """Return a unit for each line of JSON Lines, or for each element of one JSON list."""
    head = next(file.text_chunks()).lstrip()
    if head.startswith("[") and head[1:].lstrip().startswith(("{", "[")):
        return map(_to_unit, _parse_json(file, _read_whole(file), 1))
    lines = enumerate(file.check_encoding(file.rows(), strict=strict), start=1)
    return (_to_unit(_parse_json(file, line, number)) for number, line in lines if line.strip())


def read_parquet_units(file: InputFile) -> Iterator[Unit]:
    require_extra(str(file), "pyarrow", "parquet")
    from pyarrow import ArrowException, parquet

    with file.as_plain_file(math.inf) as path:
        try:
            batches = parquet.ParquetFile(path).iter_batches(BATCH_ROWS)
            yield from map(_to_unit, chain.from_iterable(batch.to_pylist() for batch in batches))
        except (ArrowException, OSError, ValueError) as error:
            raise file.read_error(str(error).splitlines()[0].rstrip(".")) from None


def _read_whole(file: InputFile) -> str:
    chunks, size = [], 0
    for chunk in file.text_chunks():
        chunks.append(chunk)
        file.check_size(size := size + len(chunk), MAX_DOCUMENT_BYTES)
    text, invalid, _ = "".join(chunks).partition(UNDECODABLE)
    if invalid:
        raise file.encoding_error(text.count("\n") + 1)
    return text


def _parse_json(file: InputFile, text: str, line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise HalfpintError(
            f"{file}, line {line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Give one object a line, or one list of objects."
        ) from None


def _to_unit(record: Any) -> Unit:
    """Return a record's strings by key, with those nested one level deep as `outer.inner`."""
    if isinstance(record, list):
        record = dict(zip((SOURCE, TARGET), record, strict=False))
    if not isinstance(record, dict):
        return {}
    # Beside Hugging Face's `translation`, an `id` is not Indonesian.
    if isinstance(record.get("translation"), dict):
        record = record["translation"]
    if all(isinstance(record.get(key), list) for key in ("language", "translation")):
        record = dict(zip(map(str, record["language"]), record["translation"], strict=False))
    texts = {}
    for key, value in record.items():
        if isinstance(value, str):
            texts[key] = value
        elif isinstance(value, dict):
            texts |= {f"{key}.{k}": text for k, text in value.items() if isinstance(text, str)}
    # Other keys may give each side's language, as in {"source": …, "source_lang": "de"}.
    matches = filter(None, map(_LANGUAGE_KEY.fullmatch, texts))
    languages = {role_of(match[1]): texts[match[0]] for match in matches}
    if languages.keys() >= {SOURCE, TARGET}:
        return {languages[role]: text for key, text in texts.items() if (role := role_of(key))}
    return texts
