"""How each family of models wants to be told its languages."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NamedTuple

from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, matching_code, near_codes

T5_FAMILY = ("t5", "mt5", "umt5", "longt5")


class Direction(NamedTuple):
    prefix: str = ""  # Before each source.
    generation: dict[str, int] = {}  # For `generate`.
    codes: str = ""  # Those that the tokenizer was given.
    language_ids: frozenset[int] = frozenset()  # M2M100's tokenizer would leave them in the text.

    @property
    def label(self) -> str | None:
        return f"{self.prefix}{self.codes}" or None


def set_direction(
    config: HuggingFaceTeacher, languages: Languages, tokenizer: Any, model_config: Any
) -> Direction:
    """Tell the tokenizer what it must know, and return the rest."""
    codes = _Codes(config, config.languages or languages)
    family = type(tokenizer).__name__.removesuffix("Fast").removesuffix("Tokenizer")
    if family in ("Nllb", "M2M100", "MBart", "MBart50"):
        return _language_pieces(codes, tokenizer, family)
    if config.prefix is not None:
        return Direction(config.prefix)
    if family == "Marian":
        return Direction(_marian_prefix(codes, tokenizer))
    if model_config.model_type in T5_FAMILY:
        return Direction(_t5_prefix(codes, tokenizer, model_config, tuned=bool(config.train)))
    return Direction()


class _Codes(NamedTuple):
    config: HuggingFaceTeacher
    wanted: Languages

    def among(self, side: str, offered: Collection[str]) -> str:
        wanted = getattr(self.wanted, side)
        if code := matching_code(wanted, offered):
            return code
        raise HalfpintError(
            f"{self.config.name} has no {side} language that {wanted!r} singles out. The nearest "
            f"codes are {', '.join(near_codes(wanted, offered))}. Choose another model, or give "
            "its own codes beside its name, as languages: {source: …, target: …}."
        )


def _language_pieces(codes: _Codes, tokenizer: Any, family: str) -> Direction:
    if family == "Nllb":
        ids = _pieces_like(r"([a-z]{3}_[A-Z][a-z]{3})", tokenizer)
    else:
        ids = tokenizer.lang_code_to_id
    tokenizer.src_lang, tokenizer.tgt_lang = codes.among("source", ids), codes.among("target", ids)
    # The first mBART starts its decoder from the language. The others write it first.
    key = "decoder_start_token_id" if family == "MBart" else "forced_bos_token_id"
    return Direction(
        prefix=codes.config.prefix or "",
        generation={key: ids[tokenizer.tgt_lang]},
        codes=f"{tokenizer.src_lang} to {tokenizer.tgt_lang}",
        language_ids=frozenset(ids.values()),
    )


def _marian_prefix(codes: _Codes, tokenizer: Any) -> str:
    targets = _pieces_like(r">>(\w+)<<", tokenizer)
    stated = {"source": tokenizer.source_lang, "target": None if targets else tokenizer.target_lang}
    for side, code in stated.items():
        # A longer name may stand for a group, such as `gmw` or `ROMANCE`, whose members it omits.
        if code and len(base_language(code)) == 2:
            codes.among(side, [code])
    return f">>{codes.among('target', targets)}<< " if targets else ""


def _t5_prefix(codes: _Codes, tokenizer: Any, model_config: Any, *, tuned: bool) -> str:
    if targets := _pieces_like(r"<2(\w+)>", tokenizer):  # MADLAD-400.
        return f"<2{codes.among('target', targets)}> "
    prefixes = {
        task.removeprefix("translation_").replace("_", " "): str(settings["prefix"])
        for task, settings in (getattr(model_config, "task_specific_params", None) or {}).items()
        if task.startswith("translation_") and "prefix" in settings
    }
    wanted = f"{base_language(codes.wanted.source)} to {base_language(codes.wanted.target)}"
    if wanted in prefixes:
        return prefixes[wanted]
    if tuned:
        return f"translate {wanted}: "
    near = ", ".join(get_close_matches(wanted, prefixes, cutoff=0)) or "none"
    raise HalfpintError(
        f"{codes.config.name} does not list the direction {wanted}. The nearest are: {near}. "
        "Choose another model, fine-tune it with train, or give the words that it needs as prefix."
    )


def _pieces_like(pattern: str, tokenizer: Any) -> dict[str, int]:
    """Ids, by the code inside the piece."""
    matches = (
        (re.fullmatch(pattern, piece), index) for piece, index in tokenizer.get_vocab().items()
    )
    return {match[1]: index for match, index in matches if match}
