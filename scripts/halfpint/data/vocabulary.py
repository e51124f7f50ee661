"""The vocabulary stage: learning joint SentencePiece pieces."""

import io
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

from sentencepiece import SentencePieceTrainer

from halfpint.config import defaults
from halfpint.config.data import Vocab
from halfpint.formats import layout
from halfpint.formats.vocabulary import EOS, PLACEHOLDERS, UNKNOWN, Vocabulary
from halfpint.utils.files import read_json, read_lines, read_tsv, write_bytes
from halfpint.utils.iterables import reservoir_sample
from halfpint.utils.logging import info, warn

RESERVED_PIECES = 2 + 256 + len(PLACEHOLDERS)  # End-of-sentence, unknown, and one for each byte.
SIZE_MULTIPLE = 8  # Bergamot's int8 products need it.
CHARACTER_SHARE = 0.75
MAX_LINE_CHARACTERS = 1_000
# SentencePiece needs some 25 bytes a character. Above this, it gets every word, but less often.
MAX_RUNNING_CHARACTERS = 30_000_000


def build_vocabulary(settings: Vocab, seed: int, folder: Path) -> None:
    lines = _lines(folder, settings.upper_case, seed)
    size = settings.size or defaults.vocab_size(read_json(folder / layout.CLEANING)["kept"])
    vocabulary = learn_vocabulary(reservoir_sample(lines, settings.sample_lines, seed), size)
    if len(vocabulary) <= size - SIZE_MULTIPLE:
        warn(
            f"the corpus is too small for {size:,} pieces: "
            f"the vocabulary shrinks to {len(vocabulary):,}."
        )
    write_bytes(folder / layout.VOCABULARY, vocabulary.serialized)
    info(f"the vocabulary has {len(vocabulary):,} pieces")


def _lines(folder: Path, upper_case: float, seed: int) -> Iterator[str]:
    random = Random(f"upper case {seed}")
    for path in (layout.TRAIN_PAIRS, layout.MONOLINGUAL["source"]):
        for source, *target in read_tsv(folder / path):
            yield source.upper() if random.random() < upper_case else source
            yield from target
    yield from read_lines(folder / layout.MONOLINGUAL["target"])


def learn_vocabulary(lines: list[str], size: int, *, fill: bool = False) -> Vocabulary:
    """At most `size` pieces, and a multiple of 8. With `fill`, exactly."""
    size -= size % SIZE_MULTIPLE
    lines = [line[:MAX_LINE_CHARACTERS] for line in lines]
    lines = _without_rare_characters(lines, keep=int((size - RESERVED_PIECES) * CHARACTER_SHARE))
    if (share := MAX_RUNNING_CHARACTERS / max(1, sum(map(len, lines)))) < 1:
        words = Counter(chain.from_iterable(map(str.split, lines)))
        lines = [f"{word}\t{max(1, round(share * count))}" for word, count in words.items()]
    vocabulary = _train(lines, size, spare=0, counted=share < 1)
    # A small corpus gives fewer pieces than were asked for. Unused ones round the number up.
    if spare := size - len(vocabulary) if fill else -len(vocabulary) % SIZE_MULTIPLE:
        vocabulary = _train(lines, size, spare, counted=share < 1)
    return vocabulary


def _without_rare_characters(lines: list[str], keep: int) -> list[str]:
    """SentencePiece wants a piece for nearly every character it sees. The rest can use bytes."""
    counts = Counter(chain.from_iterable(lines))
    rare = {ord(character): " " for character, _ in counts.most_common()[keep:]}
    return [line.translate(rare) for line in lines] if rare else lines


def _train(lines: list[str], size: int, spare: int, *, counted: bool) -> Vocabulary:
    # The model stores its paths and thread count, so it is given no paths, and one thread.
    model = io.BytesIO()
    layout_of_lines: dict[str, Any] = {"input_format": "tsv"} if counted else {}
    SentencePieceTrainer.Train(
        sentence_iterator=iter(lines),
        model_writer=model,
        num_threads=1,
        vocab_size=size,
        hard_vocab_limit=False,
        byte_fallback=True,
        character_coverage=0.9999,
        split_digits=True,
        normalization_rule_name="identity",
        user_defined_symbols=PLACEHOLDERS + [f"⟦spare{number}⟧" for number in range(spare)],
        eos_id=EOS,
        unk_id=UNKNOWN,
        bos_id=-1,
        minloglevel=2,
        **layout_of_lines,
    )
    return Vocabulary(model.getvalue())
