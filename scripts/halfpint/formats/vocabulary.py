"""Wrap a model's SentencePiece vocabulary, which has Marian's ids for the special pieces."""

import hashlib
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Self
from zipfile import BadZipFile, ZipFile, ZipInfo

from sentencepiece import SentencePieceProcessor

EOS = 0
UNKNOWN = 1
PLACEHOLDERS = [f"⟦{number}⟧" for number in range(8)]
# These scripts have more characters than a vocabulary has room for, so models learn their bytes.
LARGE_SCRIPTS = {"CJK": "一人中", "HANGUL": "이다는", "ETHIOPIC": "ንትው"}
_SPECIAL = "\uffff"  # Marks a byte or control piece, which only SentencePiece can decode.
_TAG = re.compile(r">>([\w.-]+)<<")


def target_tag(language: str) -> str:
    """Return the piece that asks a model for this target language, as OPUS-MT spells it."""
    return f">>{language}<<"


class _PieceTexts(dict[int, str]):
    """This cache maps ids to text. It fills lazily, so the first translation need not wait."""

    def __init__(self, processor: SentencePieceProcessor) -> None:
        self._processor = processor

    def __missing__(self, piece_id: int) -> str:
        piece = self._processor.id_to_piece(piece_id)
        self[piece_id] = _SPECIAL if piece.startswith("<") else piece.replace("▁", " ")
        return self[piece_id]


class Vocabulary:
    """A `Vocabulary` converts between text and token ids. Its methods are the source side's.

    `target` is the target side, which is this very object if the vocabulary is joint. Such a one is
    serialized as a SentencePiece model. An imported one may have a model for each side, of equal
    size, and a tag that starts every source. It is then serialized as a zip file.
    """

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        parts = _unzip(serialized) if self.is_composite else {"source.spm": serialized}
        self.sentencepiece_model = parts["source.spm"]
        self._processor = SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(parts["source.spm"])  # The constructor accepts b"".
        self.target = Vocabulary(parts["target.spm"]) if "target.spm" in parts else self
        self.tag = parts.get("tag", b"").decode()  # Such as `>>deu<<`, which names the target.
        self.source_prefix = [self._processor.piece_to_id(self.tag)] if self.tag else []
        if len(self.target) != len(self) or UNKNOWN in self.source_prefix:
            raise ValueError("the parts of its vocabulary do not fit each other")
        self._known_characters, self._unknown_characters = {" "}, set[str]()
        self._piece_texts = _PieceTexts(self._processor)

    @classmethod
    def from_parts(cls, source: bytes, target: bytes, tag: str = "") -> Self:
        """Return the vocabulary with these SentencePiece models, and this target tag."""
        own_target = b"" if target == source else target
        parts = {"source.spm": source, "target.spm": own_target, "tag": tag.encode()}
        if not (parts["target.spm"] or tag):
            return cls(source)
        with ZipFile(content := io.BytesIO(), "w") as archive:
            for name in filter(parts.get, parts):
                archive.writestr(ZipInfo(name), parts[name])  # A `ZipInfo` has a fixed date.
        return cls(content.getvalue())

    def with_tag(self, tag: str) -> Self:
        return self.from_parts(self.sentencepiece_model, self.target.sentencepiece_model, tag)

    @property
    def is_composite(self) -> bool:
        return self.serialized.startswith(b"PK")

    @property
    def is_joint(self) -> bool:
        return self.target is self

    def target_tags(self) -> dict[str, str]:
        """Return the pieces such as `>>deu<<`, by their language code."""
        return {match[1]: match[0] for match in map(_TAG.fullmatch, self.pieces()) if match}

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

    def encode_source(self, text: str) -> list[int]:
        """Return what the encoder reads: any target tag, the token ids of `text`, and EOS."""
        return [*self.source_prefix, *self._processor.encode(text), EOS]

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        """Encode several texts, in about half the time of one `encode` call each."""
        return list(self._processor.encode(texts, num_threads=1))

    def encode_pairs(self, pairs: Sequence[Sequence[str]]) -> list[tuple[list[int], list[int]]]:
        """Return the ids of each source, with any target tag, and of its target, without EOS."""
        sources = self.encode_batch([source for source, _ in pairs])
        targets = self.target.encode_batch([target for _, target in pairs])
        if self.source_prefix:
            sources = [self.source_prefix + ids for ids in sources]
        return list(zip(sources, targets, strict=True))

    def decode(self, ids: Sequence[int]) -> str:
        """Detokenize `ids`. Joining cached strings is four times as fast as SentencePiece."""
        text = "".join(map(self._piece_texts.__getitem__, ids))
        return str(self._processor.decode(list(ids))) if _SPECIAL in text else text.lstrip(" ")

    def encode_offsets(self, text: str) -> list[tuple[int, int]]:
        """Return the range in `text` of each of its tokens, which includes the space before it."""
        return list(self._processor.encode(text, return_type="offset_mapping")["offsets"])

    def decode_offsets(self, ids: Sequence[int]) -> tuple[str, list[tuple[int, int]]]:
        """Return the text of `ids`, and the range in it of each token."""
        mapping = self._processor.decode(list(ids), return_type="offset_mapping")
        return mapping["text"], mapping["offsets"]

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
        for character in set(text) - self._known_characters - self._unknown_characters:
            is_known = self._is_known(character)
            (self._known_characters if is_known else self._unknown_characters).add(character)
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


def _unzip(content: bytes) -> dict[str, bytes]:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if any(member.compress_type for member in archive.infolist()):
                raise BadZipFile  # It could unpack to any size.
            return {name: archive.read(name) for name in archive.namelist()}
    except (BadZipFile, EOFError, OSError):
        raise ValueError("its vocabulary is unreadable") from None
