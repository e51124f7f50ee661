"""Wrap the joint SentencePiece vocabulary, which has Marian's ids for the special pieces."""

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
_SPECIAL = "\uffff"  # Marks a byte or control piece, which only SentencePiece can decode.


class _PieceTexts(dict[int, str]):
    """This cache maps ids to text. It fills lazily, so the first translation need not wait."""

    def __init__(self, processor: SentencePieceProcessor) -> None:
        self._processor = processor

    def __missing__(self, piece_id: int) -> str:
        piece = self._processor.id_to_piece(piece_id)
        self[piece_id] = _SPECIAL if piece.startswith("<") else piece.replace("▁", " ")
        return self[piece_id]


class Vocabulary:
    """A `Vocabulary` converts between text and token ids, with a serialized SentencePiece model."""

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._processor = SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(serialized)  # The constructor accepts b"".
        self._known_characters = {" "}
        self._piece_texts = _PieceTexts(self._processor)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.serialized).hexdigest()

    @property
    def has_marian_ids(self) -> bool:
        return (self._processor.eos_id(), self._processor.unk_id()) == (EOS, UNKNOWN)

    @cached_property
    def has_placeholders(self) -> bool:
        return self._processor.piece_to_id(PLACEHOLDERS[-1]) != UNKNOWN

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def encode(self, text: str) -> list[int]:
        """Return the token ids of `text`, without EOS."""
        return list(self._processor.encode(text))

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        """Encode several texts, in about half the time of one `encode` call each."""
        return list(self._processor.encode(texts, num_threads=1))

    def decode(self, ids: Sequence[int]) -> str:
        """Detokenize `ids`. Joining cached strings is four times as fast as SentencePiece."""
        text = "".join(map(self._piece_texts.__getitem__, ids))
        return str(self._processor.decode(list(ids))) if _SPECIAL in text else text.lstrip(" ")

    def piece(self, piece_id: int) -> str:
        return self._processor.id_to_piece(piece_id)

    def pieces(self) -> list[str]:
        return list(map(self.piece, range(len(self))))

    def log_likelihood(self, text: str) -> float:
        """Return the unigram model's log-probability: how common `text` was in the corpus."""
        ids = self.encode(text)
        return sum(map(self._processor.get_score, ids)) if self.all_known(ids) else -math.inf

    def unknown_characters(self, text: str) -> set[str]:
        """Return the characters of `text` that the corpus had too seldom to learn, or never."""
        if self._known_characters.issuperset(text):
            return set()
        self._known_characters.update(filter(self._is_known, set(text) - self._known_characters))
        return set(text) - self._known_characters

    def all_known(self, ids: list[int]) -> bool:
        """Return whether `ids` holds neither <unk> nor a byte-fallback piece."""
        return not any(token == UNKNOWN or self._processor.is_byte(token) for token in ids)

    def _is_known(self, character: str) -> bool:
        """Return whether `character` has a piece, or is in a large script that the corpus had."""
        samples = LARGE_SCRIPTS.get(unicodedata.name(character, "").partition(" ")[0], "")
        ids = self.encode(character)
        # An imported vocabulary may rewrite `²` as `2`, which loses it, or `，` as `,`.
        if unicodedata.category(character) in ("No", "So") and self.decode(ids) != character:
            return False
        return any(self.all_known(self.encode(char)) for char in character + samples)
