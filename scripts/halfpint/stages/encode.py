"""The encoding stage: the references alone, in the run's vocabulary, which most trainings share."""

import shutil
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from halfpint.data.blocks import BLOCK_LINES, read_blocks
from halfpint.data.dataset import EncodedCorpus, write_encoded
from halfpint.data.sharding import in_hands
from halfpint.data.weights import read_weight_runs, repeat_by_weight
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.files import atomic_folder, atomic_write, read_json, read_lines
from halfpint.utils.logging import info


def encode_corpus(folder: Path) -> None:
    _encode(folder, read_lines(folder / layout.TRAIN_PAIRS), 0, folder / layout.ENCODED)
    _announce(folder)


def encode_shard(folder: Path, shard: int, shards: int) -> None:
    offsets = read_json(folder / layout.CLEANING)["block_offsets"]
    first, end = ((len(offsets) - 1) * number // shards for number in (shard - 1, shard))
    lines = read_blocks(folder / layout.TRAIN_PAIRS, offsets[first : end + 1])
    with atomic_folder(folder / layout.encoded_shard(shard)) as place:
        _encode(folder, lines, first * BLOCK_LINES, place)


def join_encoded(folder: Path, shards: int) -> None:
    for name in (layout.IDS, layout.LENGTHS):
        with atomic_write(folder / layout.ENCODED / name) as whole:
            for shard in range(1, shards + 1):
                with (folder / layout.encoded_shard(shard) / name).open("rb") as part:
                    shutil.copyfileobj(part, whole)
    _announce(folder)


def _encode(folder: Path, lines: Iterable[str], first: int, output: Path) -> None:
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    hands = in_hands(tuple(line.split("\t")) for line in lines)
    sides = chain.from_iterable(vocabulary.encode_all(list(chain(*hand))) for hand in hands)
    pairs = zip(sides, sides, strict=True)
    write_encoded(
        output, repeat_by_weight(pairs, read_weight_runs(folder / layout.CLEANING), first)
    )


def _announce(folder: Path) -> None:
    corpus = EncodedCorpus.open(folder / layout.ENCODED)
    info(f"encoded {len(corpus):,} pairs, with {corpus.target_tokens:,} target tokens")
