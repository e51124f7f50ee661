"""Describe how BART, mBART and T5 were pre-trained: each family's noise and special tokens."""

import re
from typing import Any, NamedTuple

from halfpint.config.training import Pretraining
from halfpint.data.noise import Noise, SpanCorruption, TextInfilling, starts_word
from halfpint.utils.errors import HalfpintError


class Family(NamedTuple):
    mask_ratio: float
    span_length: float  # In words, or for T5 in tokens.


T5 = Family(0.15, 3)
FAMILIES = {"bart": Family(0.3, 3), "mbart": Family(0.35, 3.5), "t5": T5, "mt5": T5, "umt5": T5}
SENTENCE_ENDS = (".", "!", "?", "。", "।")
# Byte-level BPE writes a space as Ġ, and the first byte of a long character as one of à to ó.
_BYTE_LEVEL_WORD_START = re.compile("[Ġà-ó]")
_SENTINEL = re.compile(r"▁?<extra_id_(\d+)>")


def family_noise(name: str, settings: Pretraining, tokenizer: Any, model_config: Any) -> Noise:
    """Return the noise that the model was pre-trained with, or raise if that is unknown."""
    if not (family := FAMILIES.get(model_config.model_type)):
        raise HalfpintError(
            f"{name} is a {model_config.model_type} model, and only BART, mBART and T5 can go on "
            "with their denoising. Remove pretrain, or choose one of those."
        )
    mask_ratio = settings.mask_ratio or family.mask_ratio
    span_length = settings.span_length or family.span_length
    ids = tokenizer.get_vocab()
    if family is T5:
        if settings.shuffle_distance:
            raise HalfpintError(
                f"{name} writes only the masked spans, so it cannot put shuffled words back in "
                "order. Remove pretrain.shuffle_distance."
            )
        matches = filter(None, map(_SENTINEL.fullmatch, ids))
        if not (sentinels := {int(match[1]): ids[match[0]] for match in matches}):
            raise HalfpintError(f"{name} has no sentinel tokens to mask with. Remove pretrain.")
        return SpanCorruption([sentinels[n] for n in sorted(sentinels)], mask_ratio, span_length)

    is_start = _BYTE_LEVEL_WORD_START.match if "Ġ" in ids else starts_word
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    word_starts = [bool(is_start(piece or "")) for piece in pieces]
    ends = {ids[piece] for piece in SENTENCE_ENDS if piece in ids}
    mask, distance = tokenizer.mask_token_id, settings.shuffle_distance or 0
    return TextInfilling(word_starts, mask, mask_ratio, span_length, ends, distance)


def special_tokens(tokenizer: Any, side: str) -> tuple[list[int], list[int]]:
    """Return the ids before and after a text in the source or in the target language."""
    marker = tokenizer.unk_token
    ids = (tokenizer(marker) if side == "source" else tokenizer(text_target=marker)).input_ids
    at = ids.index(tokenizer.unk_token_id)
    return ids[:at], ids[at + 1 :]
