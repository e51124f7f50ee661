"""Records with keys: JSON Lines, a JSON list, and Parquet."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from halfpint.data.readers import Unit
from halfpint.data.readers.labels import SOURCE, TARGET, role_of
from halfpint.data.reading import checked_rows
from halfpint.data.stored import Stored
from halfpint.text.lines import UNDECODABLE
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra

MAX_DOCUMENT_BYTES = 200e6
BATCH_ROWS = 2_000

_LANGUAGE_KEY = re.compile(r"(.+?)[_.-]?lang(?:uage)?", re.I)


def json_units(file: Stored, *, strict: bool) -> Iterator[Unit]:
    opening = next(file.text()).lstrip()
    if opening.startswith("[") and opening[1:].lstrip().startswith(("{", "[")):
        return map(_unit, _parsed(file, _document(file), 1))
    lines = enumerate(checked_rows(file, strict=strict), start=1)
    return (_unit(_parsed(file, line, number)) for number, line in lines if line.strip())


def parquet_units(file: Stored) -> Iterator[Unit]:
    require_extra(str(file), "pyarrow", "parquet")
    from pyarrow import ArrowException, parquet

    with file.unpacked(math.inf) as path:
        try:
            batches = parquet.ParquetFile(path).iter_batches(BATCH_ROWS)
            yield from map(_unit, chain.from_iterable(batch.to_pylist() for batch in batches))
        except (ArrowException, OSError, ValueError) as error:
            raise file.unreadable(str(error).splitlines()[0].rstrip(".")) from None


def _document(file: Stored) -> str:
    chunks, size = [], 0
    for chunk in file.text():
        chunks.append(chunk)
        file.require_within(size := size + len(chunk), MAX_DOCUMENT_BYTES)
    sound, fault, _ = "".join(chunks).partition(UNDECODABLE)
    if fault:
        line = sound.count("\n") + 1
        raise file.wrongly_encoded(f"line {line}")
    return sound


def _parsed(file: Stored, text: str, line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise HalfpintError(
            f"{file}, line {line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Give one object a line, or one list of objects."
        ) from None


def _unit(record: Any) -> Unit:
    """Its strings, and those one level down, by key."""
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
            texts |= {f"{key}.{inner}": own for inner, own in value.items() if isinstance(own, str)}
    # As in {"source": …, "source_lang": "de"}.
    stated = {
        role_of(own[1]): code
        for key, code in texts.items()
        if (own := _LANGUAGE_KEY.fullmatch(key))
    }
    if stated.keys() >= {SOURCE, TARGET}:
        return {stated[role]: text for key, text in texts.items() if (role := role_of(key))}
    return texts
