"""The part of cleaning that needs one record at a time, and so runs in shards.

For each stream, a shard's folder gets a line of text and a mark for every record.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from halfpint.config.data import Cleaning, Data, Languages
from halfpint.data.filters import REASONS, Filters, Record, sentence_hash, unescape
from halfpint.data.sharding import STREAMS, Stream, in_hands

EXAMPLE_CHARACTERS = 300  # A dropped record keeps so many of each side, for the report.
KEPT = 255  # A verdict is this, or an index of REASONS.
MARK = np.dtype([("verdict", "u1"), ("unescaped", "?"), ("whole", "<u8"), ("sides", "<u8", 2)])
_VERDICTS = {None: KEPT} | {reason: index for index, reason in enumerate(REASONS)}


def screen(
    records_of: Callable[[Stream], Iterator[Record]],
    data: Data,
    languages: Languages | None,
    place: Path,
) -> None:
    for stream in STREAMS:
        filters = Filters(data.clean, expected_languages(data, languages, stream))
        with (place / stream).open("wb") as text, marks_file(place, stream).open("wb") as marks:
            for hand in in_hands(records_of(stream)):
                lines, own = zip(*(_judge(raw, filters, data.clean) for raw in hand), strict=True)
                text.write(b"\n".join([*lines, b""]))
                marks.write(np.array(list(own), MARK).tobytes())


def marks_file(place: Path, stream: Stream) -> Path:
    return place / f"{stream}.marks"


def _judge(raw: Record, filters: Filters, settings: Cleaning) -> tuple[bytes, tuple[object, ...]]:
    record = tuple(map(unescape, raw)) if settings.unescape_entities else raw
    if reason := filters.fault(record):
        example = "\t".join(side[:EXAMPLE_CHARACTERS] for side in record).encode(errors="replace")
        return example, (_VERDICTS[reason], record != raw, 0, (0, 0))
    line, sides = "\t".join(record).encode(), list(map(sentence_hash, record))
    return line, (KEPT, record != raw, xxh3_64_intdigest(line), (sides[0], sides[-1]))


def expected_languages(data: Data, languages: Languages | None, stream: Stream) -> list[str]:
    if not (languages and data.clean.language_filter):
        return []
    if stream == "train":
        return [languages.source, languages.target] if data.clean.language_filter is True else []
    return [getattr(languages, stream)] if getattr(data.mono, stream) else []
