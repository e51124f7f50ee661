"""Trim a model's vocabulary to the pieces that a text needs."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from halfpint.converters.embeddings import select_rows
from halfpint.converters.vocabularies import Piece, SentencePieceModel, renumber
from halfpint.data.filters import Record
from halfpint.formats.architecture import VOCAB_SIZE_MULTIPLE
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.iterables import batched

TOKENIZER_BATCH_PAIRS = 1_000

Counts = NDArray[np.int64]  # Of each id: one row for the source side, and one for the target side.


class _Candidates(NamedTuple):
    """These arrays hold, by id, what decides whether a row of an embedding table is kept."""

    is_required: NDArray[np.bool_]
    scores: NDArray[np.float64]  # SentencePiece's log-probabilities, from the parent's corpus.

    @classmethod
    def of(cls, side: Vocabulary) -> Self:
        pieces = SentencePieceModel.FromString(side.sentencepiece_model).pieces
        normal = {piece.piece for piece in pieces if piece.type == Piece.NORMAL}

        def is_required(text: str, kind: int) -> bool:
            if kind != Piece.NORMAL:  # It is special, a byte or a placeholder, unless it is unused.
                return bool(kind != Piece.UNUSED or text == side.tag)
            # A character that has no piece of its own is spelt only by the longer ones.
            return len(text) == 1 or text == side.tag or not normal.issuperset(text)

        return cls(
            np.array([is_required(piece.piece, piece.type) for piece in pieces]),
            np.array([-math.inf if p.type == Piece.UNUSED else p.score for p in pieces]),
        )

    def best_ids(self, counts: Counts, size: int) -> list[int]:
        """Return the required ids, the text's commonest, and then the parent's corpus's."""
        ranking = np.lexsort((-self.scores, -counts, ~self.is_required))
        return sorted(ranking[:size].tolist())


def _candidates_by_table(model: ModelFile) -> list[_Candidates]:
    """Return the candidates of the one tied table, or else of the source's and the target's."""
    source, target = map(_Candidates.of, (model.vocabulary, model.vocabulary.target))
    if model.architecture.source_embedding == "separate":
        return [source, target]
    is_required = source.is_required | target.is_required
    return [_Candidates(is_required, np.maximum(source.scores, target.scores))]


def min_vocab_size(model: ModelFile) -> int:
    """Return the size of the smallest vocabulary that spells all that the model's does."""
    required = max(table.is_required.sum() for table in _candidates_by_table(model))
    return min(_round_up(required), len(model.vocabulary))


def count_pieces(vocabulary: Vocabulary, pairs: Iterable[Record]) -> Counts:
    counts = np.zeros((2, len(vocabulary)), np.int64)
    for encoded in map(vocabulary.encode_pairs, batched(pairs, TOKENIZER_BATCH_PAIRS)):
        for side_counts, sentences in zip(counts, zip(*encoded, strict=True), strict=True):
            np.add.at(side_counts, np.fromiter(chain.from_iterable(sentences), np.int64), 1)
    for side_counts, side in zip(counts, (vocabulary, vocabulary.target), strict=True):
        _count_merges(side, side_counts)
    return counts


def _count_merges(side: Vocabulary, counts: Counts) -> None:
    """Add each piece's count to the pieces that BPE merges on its way there, and so needs too."""
    model = SentencePieceModel.FromString(side.sentencepiece_model)
    if model.trainer_spec.model_type != model.trainer_spec.BPE:
        return
    ids = {piece.piece: n for n, piece in enumerate(model.pieces) if piece.type == Piece.NORMAL}
    for text, count in [(text, counts[n]) for text, n in ids.items() if counts[n]]:
        parts = list(text)
        while len(parts) > 2:
            merges = {i: ids[a + b] for i, (a, b) in enumerate(pairwise(parts)) if a + b in ids}
            if not merges:
                break
            first = max(merges, key=lambda i: model.pieces[merges[i]].score)
            parts[first : first + 2] = [parts[first] + parts[first + 1]]
            counts[merges[first]] += count


def trim_vocabulary(model: ModelFile, counts: Counts, size: int | None) -> ModelFile:
    """Return the model with `size` pieces, or for None with all those that were counted.

    Every character keeps its piece, so any text that the model could spell, it still can.
    """
    tables = _candidates_by_table(model)
    by_table = list(zip(tables, counts if len(tables) == 2 else [counts.sum(axis=0)], strict=True))
    if size is None:
        size = _round_up(max((table.is_required | (n > 0)).sum() for table, n in by_table))
    size = max(
        min_vocab_size(model),
        min(size, len(model.vocabulary)) // VOCAB_SIZE_MULTIPLE * VOCAB_SIZE_MULTIPLE,
    )
    kept = [table.best_ids(table_counts, size) for table, table_counts in by_table]

    source_ids, target_ids, old = kept[0], kept[-1], model.vocabulary
    source, target = (
        renumber(side.sentencepiece_model, list(map(side.piece, ids)), size)
        for side, ids in ((old, source_ids), (old.target, target_ids))
    )
    architecture, tensors = select_rows(model.architecture, model.tensors, source_ids, target_ids)
    vocabulary = Vocabulary.from_parts(source, target, old.tag)
    return replace(
        model, architecture=architecture, vocabulary=vocabulary, tensors=tensors, shortlist=None
    )


def _round_up(size: int) -> int:
    return math.ceil(size / VOCAB_SIZE_MULTIPLE) * VOCAB_SIZE_MULTIPLE
