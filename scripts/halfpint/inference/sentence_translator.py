"""Translate normalized sentences: tokenize, search, detokenize, and remove repetitions.

This serves the PyTorch engine, and is the reference for the native engine's `SentenceTranslator`.
"""

import re
from collections.abc import Callable, Sequence
from operator import eq
from typing import NamedTuple

from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.inference.decoding import Decoding
from halfpint.inference.engine import Engine, Hypothesis, Ids, Trace, search_n_best
from halfpint.inference.translation import Candidate, NBest
from halfpint.text.normalize import normalize
from halfpint.text.repetition import has_repeated_tokens, is_very_short, remove_repetitions
from halfpint.text.sentences import short_language_code

_MERGED_PIECE = re.compile(r"▁[^\W\d]{2,}|[^\W\d]{4,}")


class SearchOptions(NamedTuple):
    batch_size: int
    beam: int
    scores: bool  # Whether greedy search computes scores.


def translate_sentences(
    engine: Engine, texts: Sequence[str], model: ModelFile, options: SearchOptions
) -> list[NBest]:
    """Run greedy or beam search, and return each text's post-processed n-best list."""
    sources = list(map(model.vocabulary.encode_source, texts))
    n_bests = search_n_best(engine, sources, **options._asdict())
    return [
        [Candidate(postprocess(ids, text, model), score) for ids, score in n_best]
        for text, n_best in zip(texts, n_bests, strict=True)
    ]


def trace_sentences(
    engine: Engine,
    texts: Sequence[str],
    model: ModelFile,
    options: SearchOptions,
    detokenize: Callable[[Ids, str, ModelFile], str],
) -> list[NBest]:
    """Do as `translate_sentences` does, and give each candidate its `decoding`.

    `detokenize` is `postprocess`, or the native engine's faster equal.
    """
    sources = list(map(model.vocabulary.encode_source, texts))
    n_bests = engine.traced_n_best(sources, **options._asdict())

    def to_candidate(source: str, hypothesis: Hypothesis, trace: Trace) -> Candidate:
        text = detokenize(hypothesis.ids, source, model)
        decoding = Decoding(source, text, hypothesis.ids, trace, model.vocabulary)
        return Candidate(text, hypothesis.score, decoding=decoding)

    return [
        [to_candidate(text, *traced) for traced in n_best]
        for text, n_best in zip(texts, n_bests, strict=True)
    ]


def postprocess(ids: Ids, source: str, model: ModelFile) -> str:
    """Detokenize, normalize and remove repetitions. If no text is left, return the source."""
    if model.architecture.family.merges_repeats and any(map(eq, ids, ids[1:])):
        ids = _merge_repeats(ids, source, model.vocabulary)
    # Byte pieces can spell a newline, or half a character, which decodes as U+FFFD.
    text = normalize(model.vocabulary.target.decode(ids).replace("\ufffd", ""))
    if is_very_short(source) or has_repeated_tokens(ids):
        text = remove_repetitions(text, source, short_language_code(model.target_language))
    return text or source


def _merge_repeats(ids: Ids, source: str, vocabulary: Vocabulary) -> Ids:
    """Drop each piece of a word that equals the one before it, unless the source has one too.

    Digits, bytes and short pieces within a word stay, as `100` and `schwerer` are no mistakes.
    """

    def repeats(ids: Ids, side: Vocabulary) -> set[int]:
        pieces = {i: side.piece(ids[i]) for i in range(1, len(ids)) if ids[i] == ids[i - 1]}
        return {i for i, piece in pieces.items() if _MERGED_PIECE.fullmatch(piece)}

    if repeats(vocabulary.encode(source), vocabulary):
        return ids
    dropped = repeats(ids, vocabulary.target)
    return [piece for i, piece in enumerate(ids) if i not in dropped]
