"""Give a SentencePiece model the ids that a network was trained with.

OPUS-MT's SentencePiece models only cut text into pieces. A separate list gives each piece its id,
and has both sides' pieces. Renumbering the models by that list makes it unnecessary.
"""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2

from halfpint.converters.safe_reading import UnsupportedError, open_untrusted
from halfpint.formats.vocabulary import Vocabulary

MAX_BYTES = 64 << 20
EOS_PIECE, UNKNOWN_PIECE, PAD_PIECE = "</s>", "<unk>", "<pad>"

SentencePieceModel: Any = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
Piece = SentencePieceModel.SentencePiece


def read_sentencepiece(path: Path) -> bytes:
    """Return a file's content, or raise unless it is a SentencePiece model."""
    with open_untrusted(path, MAX_BYTES) as stream:
        try:
            SentencePieceModel.FromString(content := stream.read())
            Vocabulary(content).pieces()
        except (RuntimeError, UnicodeDecodeError, DecodeError):
            raise ValueError("it is not a SentencePiece model") from None
        return content


def pieces_by_id(entries: Iterable[tuple[str, object]]) -> list[str]:
    """Return the pieces in the order of their ids, or raise if those have gaps."""
    numbered = sorted((int(str(number)), piece) for piece, number in entries)
    if [number for number, _ in numbered] != list(range(len(numbered))):
        raise ValueError(f"its ids are not those from 0 to {len(numbered) - 1:,}, once each")
    return [piece for _, piece in numbered]


def _special_pieces_first(pieces: Sequence[str]) -> list[int]:
    """Return the old ids in their new order: end of sentence, unknown, and the rest but padding."""
    special = EOS_PIECE, UNKNOWN_PIECE
    if missing := [piece for piece in special if piece not in pieces]:
        raise UnsupportedError(f"its vocabulary has no {missing[0]}")
    others = (index for index, piece in enumerate(pieces) if piece not in (*special, PAD_PIECE))
    return [*map(pieces.index, special), *others]


def renumber(serialized: bytes, pieces: Sequence[str], size: int) -> bytes:
    """Return a SentencePiece model that cuts text as this one does, but has `pieces` as its own.

    It never chooses a piece that it did not have, except for a character that it could not spell.
    Such unused pieces also fill it up to `size`.
    """
    model = SentencePieceModel.FromString(serialized)
    own = {piece.piece: (piece.score, piece.type) for piece in model.pieces}
    lowest_score = min(score for score, _ in own.values())
    own |= {EOS_PIECE: (0, Piece.CONTROL), UNKNOWN_PIECE: (0, Piece.UNKNOWN)}
    del model.pieces[:]
    seen = {""}
    for number, piece in zip_longest(range(size), pieces, fillvalue=""):
        # SentencePiece refuses these, which no text is ever cut into.
        text = f"<unused{number}>" if piece in seen or "\0" in piece else piece
        seen.add(text)
        score, kind = own.get(
            text, (lowest_score, Piece.NORMAL if len(text) == 1 else Piece.UNUSED)
        )
        model.pieces.add(piece=text, score=score, type=kind)
    settings = model.trainer_spec
    settings.eos_id, settings.unk_id, settings.bos_id, settings.pad_id = 0, 1, -1, -1
    settings.eos_piece, settings.unk_piece, settings.vocab_size = EOS_PIECE, UNKNOWN_PIECE, size
    return bytes(model.SerializeToString(deterministic=True))


def join_sides(
    models: Sequence[bytes], piece_lists: Sequence[Sequence[str]]
) -> tuple[Vocabulary, list[list[int]]]:
    """Return the vocabulary of a source and a target model, and each side's old ids."""
    old_ids = list(map(_special_pieces_first, piece_lists))
    size = max(map(len, old_ids))
    source, target = (
        renumber(model, [pieces[index] for index in ids], size)
        for model, pieces, ids in zip(models, piece_lists, old_ids, strict=True)
    )
    try:
        return Vocabulary.from_parts(source, target), old_ids
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2].removeprefix("Internal: ")
        raise ValueError(f"its pieces do not make a SentencePiece model ({reason})") from None
