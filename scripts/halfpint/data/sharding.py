"""Split a corpus round-robin into shards, and filter each shard on its own.

For each stream, a filtered shard holds a line of text and a RECORD_INFO entry for every record.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from halfpint.config.data import Cleaning, Data, Languages
from halfpint.data.corpora import STREAMS, CorpusReader, Stream, expected_languages
from halfpint.data.filters import DROP_REASONS, Filters, Record, sentence_hash, unescape
from halfpint.formats import layout
from halfpint.utils.files import atomic_folder, write_json
from halfpint.utils.iterables import batched
from halfpint.utils.logging import info

CHUNK_RECORDS = 1_000  # A shard gets this many records in each turn.
METADATA_FILE = "notes.json"
EXAMPLE_CHARACTERS = 300  # A dropped record keeps this much of each side, for the report.
KEPT = 255  # A record's status is this, or an index into DROP_REASONS.
# `hash` covers the whole record, and `sides` holds the `sentence_hash` of source and target.
RECORD_INFO = np.dtype([("status", "u1"), ("unescaped", "?"), ("hash", "<u8"), ("sides", "<u8", 2)])


def split_corpus(data: Data, shards: int, folder: Path, languages: Languages | None = None) -> None:
    """Write the unfiltered records to `shards` files per stream, round-robin in chunks."""
    reader = CorpusReader(data, languages)
    with atomic_folder(folder / layout.RAW_SHARDS) as output:
        for stream in STREAMS:
            paths = [output / f"{stream}.{shard}" for shard in range(1, shards + 1)]
            with ExitStack() as stack:
                files = [stack.enter_context(path.open("wb")) for path in paths]
                chunks = batched(reader.records(stream), CHUNK_RECORDS)
                for chunk, file in zip(chunks, cycle(files)):
                    lines = "\n".join(map("\t".join, chunk))
                    file.write(f"{lines}\n".encode(errors="surrogatepass"))
        write_json(output / METADATA_FILE, metadata := reader.metadata())
    info(f"split {sum(metadata['corpus_sizes']):,} pairs into {shards} shards")


def read_raw_shard(folder: Path, shard: int, stream: Stream) -> Iterator[Record]:
    """Yield the records that `split_corpus` wrote for one shard and stream."""
    path = folder / layout.RAW_SHARDS / f"{stream}.{shard}"
    with path.open(encoding="utf-8", errors="surrogatepass", newline="\n") as lines:
        for line in lines:
            yield tuple(line[:-1].split("\t"))


def write_filtered_shard(
    read: Callable[[Stream], Iterator[Record]], data: Data, languages: Languages | None, shard: Path
) -> None:
    """Filter the records that `read` yields for each stream, into the folder `shard`."""
    for stream in STREAMS:
        filters = Filters(data.clean, expected_languages(data, languages, stream))
        text_path, info_path = shard / stream, record_info_path(shard, stream)
        with text_path.open("wb") as text_file, info_path.open("wb") as info_file:
            for chunk in batched(read(stream), CHUNK_RECORDS):
                results = (_filter_record(raw, filters, data.clean) for raw in chunk)
                lines, entries = zip(*results, strict=True)
                text_file.write(b"\n".join([*lines, b""]))
                info_file.write(np.array(list(entries), RECORD_INFO).tobytes())


def record_info_path(shard: Path, stream: Stream) -> Path:
    return shard / f"{stream}.marks"


def _filter_record(raw: Record, filters: Filters, settings: Cleaning) -> tuple[bytes, object]:
    """Return the record's line of text, cut short if it is dropped, and its RECORD_INFO entry."""
    record = tuple(map(unescape, raw)) if settings.unescape_entities else raw
    if reason := filters.drop_reason(record):
        example = "\t".join(side[:EXAMPLE_CHARACTERS] for side in record).encode(errors="replace")
        return example, (DROP_REASONS.index(reason), record != raw, 0, (0, 0))
    line = "\t".join(record).encode()
    hashes = list(map(sentence_hash, record))
    return line, (KEPT, record != raw, xxh3_64_intdigest(line), (hashes[0], hashes[-1]))
