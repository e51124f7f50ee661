"""Learn the joint SentencePiece vocabulary of both languages."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

from sentencepiece import SentencePieceTrainer

from halfpint.config import defaults
from halfpint.config.data import Vocab
from halfpint.data.weights import training_size
from halfpint.formats import layout
from halfpint.formats.architecture import VOCAB_SIZE_MULTIPLE
from halfpint.formats.vocabulary import EOS, PLACEHOLDERS, UNKNOWN, Vocabulary
from halfpint.utils.files import read_json, read_lines, read_tsv, write_bytes
from halfpint.utils.iterables import reservoir_sample
from halfpint.utils.logging import info, warn

RESERVED_PIECES = 2 + 256 + len(PLACEHOLDERS)  # End-of-sentence, unknown, and one for each byte.
CHARACTER_SHARE = 0.75  # At most this share of the learned pieces are single characters.
MAX_LINE_CHARACTERS = 1_000
# SentencePiece needs about 25 bytes per character. Above this, it gets scaled-down word counts.
MAX_RUNNING_CHARACTERS = 30_000_000


def build_vocabulary(settings: Vocab, seed: int, folder: Path, tags: Sequence[str] = ()) -> None:
    """Learn a vocabulary from a sample of the cleaned corpus, and write it into `folder`.

    Each of the `tags` becomes a piece.
    """
    cleaning = read_json(folder / layout.CLEANING)
    paths = text_files(has_references=bool(cleaning["kept"]))
    lines = _corpus_lines([folder / path for path in paths], settings.upper_case, seed)
    size = settings.size or defaults.vocab_size(training_size(cleaning))
    vocabulary = learn_vocabulary(
        reservoir_sample(lines, settings.sample_lines, seed), size, tags=tags
    )
    if len(vocabulary) <= size - VOCAB_SIZE_MULTIPLE:
        warn(
            f"the corpus is too small for {size:,} pieces: "
            f"the vocabulary shrinks to {len(vocabulary):,}."
        )
    write_bytes(folder / layout.VOCABULARY, vocabulary.serialized)
    info(f"the vocabulary has {len(vocabulary):,} pieces")


def text_files(*, has_references: bool) -> list[Path]:
    """Return the files that a vocabulary is learned from. The last has target text alone."""
    if has_references:
        return [layout.TRAIN_PAIRS, *layout.MONOLINGUAL.values()]
    return [layout.distilled("teacher"), layout.MONOLINGUAL["target"]]


def _corpus_lines(paths: list[Path], upper_case: float, seed: int) -> Iterator[str]:
    """Yield all parallel and monolingual sentences, uppercasing a share of the source ones."""
    random = Random(f"upper case {seed}")
    for path in paths[:-1]:
        for source, *target in read_tsv(path):
            yield source.upper() if random.random() < upper_case else source
            yield from target
    yield from read_lines(paths[-1])


def learn_vocabulary(
    lines: list[str], size: int, *, fill: bool = False, tags: Sequence[str] = ()
) -> Vocabulary:
    """Learn at most `size` pieces, a multiple of 8. With `fill`, pad up to `size` if too few."""
    size -= size % VOCAB_SIZE_MULTIPLE
    lines = [line[:MAX_LINE_CHARACTERS] for line in lines]
    lines = _without_rare_characters(lines, keep=int((size - RESERVED_PIECES) * CHARACTER_SHARE))
    if (share := MAX_RUNNING_CHARACTERS / max(1, sum(map(len, lines)))) < 1:
        words = Counter(chain.from_iterable(map(str.split, lines)))
        lines = [f"{word}\t{max(1, round(share * count))}" for word, count in words.items()]
    vocabulary = _train(lines, size, [*PLACEHOLDERS, *tags], is_tsv=share < 1)
    # A small corpus gives fewer pieces than requested. Unused pieces pad the size.
    if spare_count := size - len(vocabulary) if fill else -len(vocabulary) % VOCAB_SIZE_MULTIPLE:
        spares = [f"⟦spare{number}⟧" for number in range(spare_count)]
        vocabulary = _train(lines, size, [*PLACEHOLDERS, *tags, *spares], is_tsv=share < 1)
    return vocabulary


def _without_rare_characters(lines: list[str], keep: int) -> list[str]:
    """Blank out all but the `keep` commonest characters, so that the rest get bytes, not pieces."""
    counts = Counter(chain.from_iterable(lines))
    rare = {ord(character): " " for character, _ in counts.most_common()[keep:]}
    return [line.translate(rare) for line in lines] if rare else lines


def _train(lines: list[str], size: int, symbols: list[str], *, is_tsv: bool) -> Vocabulary:
    """Train SentencePiece with these as pieces too. A TSV line holds a word and its count."""
    # The model stores its paths and thread count, so it is given no paths, and one thread.
    model = io.BytesIO()
    input_options: dict[str, Any] = {"input_format": "tsv"} if is_tsv else {}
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
        user_defined_symbols=symbols,
        eos_id=EOS,
        unk_id=UNKNOWN,
        bos_id=-1,
        minloglevel=2,
        **input_options,
    )
    return Vocabulary(model.getvalue())
