"""The joint SentencePiece vocabulary, with Marian's ids for the special pieces."""

import hashlib
from collections.abc import Sequence

from sentencepiece import SentencePieceProcessor

EOS = 0
UNKNOWN = 1


class Vocabulary:
    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor()
        self._pieces.LoadFromSerializedProto(serialized)  # The constructor would let b"" pass.

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.serialized).hexdigest()

    @property
    def has_marians_ids(self) -> bool:
        return (self._pieces.eos_id(), self._pieces.unk_id()) == (EOS, UNKNOWN)

    def __len__(self) -> int:
        return int(self._pieces.get_piece_size())

    def encode(self, text: str) -> list[int]:
        """The ids of a text, with no end-of-sentence."""
        return list(self._pieces.encode(text))

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """The same, in about half the time."""
        return list(self._pieces.encode(texts, num_threads=1))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._pieces.decode(list(ids)))

    def piece(self, piece_id: int) -> str:
        return self._pieces.id_to_piece(piece_id)

    def pieces(self) -> list[str]:
        return list(map(self.piece, range(len(self))))
