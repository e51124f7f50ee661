"""Read records with keys: JSON Lines, a JSON list, and Parquet."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair, ReadContext, Unit
from halfpint.data.readers.cells import are_keys, are_labels, are_metadata
from halfpint.data.readers.json_text import parse_json
from halfpint.data.readers.labels import (
    SOURCE,
    TARGET,
    MissingSidesError,
    choose_sides,
    match_columns,
    role_of,
)
from halfpint.data.readers.row_languages import (
    known_languages,
    label_by_language,
    may_state_language,
    stated_side,
    text_keys,
)
from halfpint.utils.extras import require_extra

MAX_DOCUMENT_BYTES = 200e6
BATCH_ROWS = 2_000
SAMPLE_RECORDS = 200
TEXT_KEYS = ("text", "translation", "sentence", "string", "value", "content")


def read_json_units(file: InputFile, context: ReadContext) -> Iterator[Unit]:
    """Return a unit for each line of JSON Lines, or for each element of one JSON list."""
    head = next(file.text_chunks()).lstrip()
    if head.startswith("[") and head[1:].lstrip().startswith(("{", "[")):
        return _to_units(parse_json(file, file.read_whole(MAX_DOCUMENT_BYTES), 1), context)
    if file.suffix in (".json", ".arb") and not starts_with_record(head):
        document = parse_json(file, file.read_whole(MAX_DOCUMENT_BYTES), 1)
        return _to_units(_records_in(document, file, context), context)
    lines = enumerate(file.check_encoding(file.lines(), strict=context.strict), start=1)
    return _to_units((parse_json(file, line, n) for n, line in lines if line.strip()), context)


def read_parquet_units(file: InputFile, context: ReadContext) -> Iterator[Unit]:
    require_extra(str(file), "pyarrow", "parquet")
    from pyarrow import ArrowException, parquet

    with file.as_plain_file(math.inf) as path:
        try:
            batches = parquet.ParquetFile(path).iter_batches(BATCH_ROWS)
            yield from _to_units(chain.from_iterable(b.to_pylist() for b in batches), context)
        except (ArrowException, OSError, ValueError) as error:
            raise file.read_error(str(error).splitlines()[0].rstrip(".")) from None


def starts_with_record(head: str) -> bool:
    """Return whether the first line is a whole JSON value, and more lines follow it."""
    first, _, rest = head.replace("\r", "\n").partition("\n")
    with suppress(ValueError, RecursionError):
        return bool(rest.strip()) and json.loads(first, strict=False) is not None
    return False


def _records_in(document: Any, file: InputFile, context: ReadContext) -> Iterable[Any]:
    """Return the records that one JSON object wraps, as {"data": [...]} does, or else raise."""
    values = list(document.values()) if isinstance(document, dict) else []
    lists = [value for value in values if value and isinstance(value, list)]
    for records in ([document], *lists, values):
        if any(_has_sides(unit, context) for unit in _to_units(records[:SAMPLE_RECORDS], context)):
            return records
    raise MissingSidesError(
        f"{file} holds no records with both languages. If it has one language's strings by key, "
        "give it with its partner, as {source: en.json, target: de.json}."
    )


def _has_sides(unit: Unit, context: ReadContext) -> bool:
    columns, labels = context.settings.columns, tuple(unit)
    if context.languages[0] == context.languages[1]:  # `init` is still looking for the languages.
        return len(known_languages(unit.items(), context.languages)) > 1
    return bool(
        match_columns(labels, columns) if columns else choose_sides(labels, context.languages)
    )


def _to_units(records: Iterable[Any], context: ReadContext) -> Iterator[Unit]:
    """Yield each record's texts, without the fields that the first records show to be no text."""
    all_fields = (_fields(record, context.languages) for record in records)
    sample = list(islice(all_fields, SAMPLE_RECORDS))
    columns: dict[str, list[str]] = {}
    for fields in sample:
        for key, value in fields.items():
            columns.setdefault(key, []).append(value)
    cells = list(chain(*columns.values()))
    metadata = {
        key
        for key, values in columns.items()
        if are_metadata(values) or are_labels(values) or are_keys(key, values, cells)
    }
    if context.settings.columns or len(columns.keys() - metadata) < 2:
        metadata = set()  # The pairs are checked later, with a message that names the cause.
    for fields in chain(sample, all_fields):
        yield _to_unit(fields, metadata, context)


def _to_unit(fields: dict[str, str], metadata: set[str], context: ReadContext) -> Unit:
    columns, languages = context.settings.columns, context.languages
    if any(map(may_state_language, fields)):
        chosen = match_columns(tuple(fields), columns) if columns else None
        keys = chosen or text_keys(fields)
        if keys and (unit := label_by_language(fields, keys, languages)) is not None:
            # `columns` names the keys, so they stay. The languages only select the records.
            return unit if not chosen else fields if choose_sides(tuple(unit), languages) else {}
    return {key: text for key, text in fields.items() if key not in metadata}


def _fields(record: Any, languages: Pair) -> dict[str, str]:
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
    fields: dict[str, str] = {}
    listed: list[Pair] = []
    for key, value in record.items():
        if isinstance(value, str):
            fields[key] = value
        elif isinstance(value, dict):
            fields |= {f"{key}.{k}": text for k, text in value.items() if isinstance(text, str)}
        elif isinstance(value, list):
            listed += filter(None, map(_language_and_text, value))
    if not listed:
        return fields
    # The record is a source with a list of its translations, or it is just that list.
    source = _language_and_text(fields) or _source_in(fields)
    return dict(known_languages([*filter(None, [source]), *listed], languages))


def _language_and_text(entry: Any) -> Pair | None:
    """Return the two values of an object such as {"lang": "de", "text": "Hund"}."""
    strings = (
        {k: v for k, v in entry.items() if isinstance(v, str)} if isinstance(entry, dict) else {}
    )
    language = next((value for key, value in strings.items() if stated_side(key)), None)
    texts = (v for k, v in strings.items() if not stated_side(k) and (k in TEXT_KEYS or role_of(k)))
    return (language, text) if language and (text := next(texts, None)) is not None else None


def _source_in(fields: dict[str, str]) -> Pair | None:
    """Return the label and the text of a source that states no language beside it."""
    texts = (text for key, text in fields.items() if key in TEXT_KEYS or role_of(key) == SOURCE)
    return (SOURCE, text) if (text := next(texts, None)) else None
