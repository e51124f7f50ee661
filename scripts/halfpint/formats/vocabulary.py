"""The joint SentencePiece vocabulary, with Marian's ids for the special pieces."""

import hashlib
import math
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from sentencepiece import SentencePieceProcessor

EOS = 0
UNKNOWN = 1
PLACEHOLDERS = [f"⟦{number}⟧" for number in range(8)]
# These scripts have more characters than a vocabulary has room for, so models learn their bytes.
LARGE_SCRIPTS = {"CJK": "一人中", "HANGUL": "이다는", "ETHIOPIC": "ንትው"}
_SPECIAL = "\uffff"


class _PieceTexts(dict[int, str]):
    """Filled as they are asked for, so that the first translation need not wait."""

    def __init__(self, pieces: SentencePieceProcessor) -> None:
        self._pieces = pieces

    def __missing__(self, piece_id: int) -> str:
        piece = self._pieces.id_to_piece(piece_id)
        self[piece_id] = _SPECIAL if piece.startswith("<") else piece.replace("▁", " ")
        return self[piece_id]


class Vocabulary:
    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor()
        self._pieces.LoadFromSerializedProto(serialized)  # The constructor would let b"" pass.
        self._known, self._texts = {" "}, _PieceTexts(self._pieces)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.serialized).hexdigest()

    @property
    def has_marians_ids(self) -> bool:
        return (self._pieces.eos_id(), self._pieces.unk_id()) == (EOS, UNKNOWN)

    @cached_property
    def has_placeholders(self) -> bool:
        return self._pieces.piece_to_id(PLACEHOLDERS[-1]) != UNKNOWN

    def __len__(self) -> int:
        return int(self._pieces.get_piece_size())

    def encode(self, text: str) -> list[int]:
        """The ids of a text, with no end-of-sentence."""
        return list(self._pieces.encode(text))

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """The same, in about half the time."""
        return list(self._pieces.encode(texts, num_threads=1))

    def decode(self, ids: Sequence[int]) -> str:
        text = "".join(map(self._texts.__getitem__, ids))  # Four times as fast as SentencePiece.
        return str(self._pieces.decode(list(ids))) if _SPECIAL in text else text.lstrip(" ")

    def piece(self, piece_id: int) -> str:
        return self._pieces.id_to_piece(piece_id)

    def pieces(self) -> list[str]:
        return list(map(self.piece, range(len(self))))

    def likelihood(self, text: str) -> float:
        """The unigram model's log-probability, which says how usual the text was in the corpus."""
        ids = self.encode(text)
        return sum(map(self._pieces.get_score, ids)) if self.spells(ids) else -math.inf

    def unseen(self, text: str) -> set[str]:
        """The text's characters that the corpus had too seldom, or never."""
        if self._known.issuperset(text):
            return set()
        self._known.update(filter(self._knows, set(text) - self._known))
        return set(text) - self._known

    def spells(self, ids: list[int]) -> bool:
        """Whether they do so with no unknown piece and no bytes."""
        return not any(own == UNKNOWN or self._pieces.is_byte(own) for own in ids)

    def _knows(self, character: str) -> bool:
        common = LARGE_SCRIPTS.get(unicodedata.name(character, "").partition(" ")[0], "")
        ids = self.encode(character)
        # An imported vocabulary may rewrite `²` as `2`, which loses it, or `，` as `,`.
        lost = unicodedata.category(character) in ("No", "So") and self.decode(ids) != character
        return not lost and any(self.spells(self.encode(own)) for own in character + common)
