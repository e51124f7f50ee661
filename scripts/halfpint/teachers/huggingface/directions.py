"""Tell a multilingual model which language pair to translate. Each family has its own way."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, matching_code, near_codes, script_of
from halfpint.utils.logging import warn

T5_FAMILY = ("t5", "mt5", "umt5", "longt5")

_MatchCode = Callable[[str, Collection[str]], str]  # `_match_code`, for one model and pair.


class Direction(NamedTuple):
    """A direction is the input prefix and the search options that select one language pair."""

    prefix: str = ""  # Goes before each source sentence.
    generate_options: dict[str, int] = {}
    codes: str = ""  # The language codes that the tokenizer was set to.
    language_ids: frozenset[int] = frozenset()  # M2M100's tokenizer would leave them in the text.

    @property
    def label(self) -> str | None:
        return f"{self.prefix}{self.codes}" or None


def set_direction(
    config: HuggingFaceTeacher, languages: Languages, tokenizer: Any, model_config: Any
) -> Direction:
    """Set the tokenizer's languages if it has any, and return what else the model needs."""
    languages = config.languages or languages
    match_code = partial(_match_code, config.name, languages)
    family = type(tokenizer).__name__.removesuffix("Fast").removesuffix("Tokenizer")
    if family in ("Nllb", "M2M100", "MBart", "MBart50"):
        return _set_languages(match_code, tokenizer, family, config.prefix or "")
    if config.prefix is not None:
        return Direction(config.prefix)
    if family == "Marian":
        return Direction(_marian_prefix(match_code, tokenizer))
    if model_config.model_type in T5_FAMILY:
        if targets := _language_token_ids(r"<2(\w+)>", tokenizer):  # MADLAD-400.
            return Direction(f"<2{match_code('target', targets)}> ")
        return Direction(_t5_prefix(config, languages, model_config))
    return Direction()


def _match_code(model: str, languages: Languages, side: str, model_codes: Collection[str]) -> str:
    """Return the model's code for the source or the target language, or raise."""
    language = getattr(languages, side)
    code = matching_code(language, model_codes)
    if code and script_of(code) == script_of(language):
        return code
    if code and side == "source":  # Many such models read both scripts, and the check will tell.
        warn(f"{model} knows {language!r} only as {code}, which stands for another script.")
        return code
    nearest = ", ".join(near_codes(language, model_codes))
    nearest += f", which is written in {script_of(code)}, not {script_of(language)}" if code else ""
    raise HalfpintError(
        f"{model} has no {side} language that matches {language!r}. The nearest codes are "
        f"{nearest}. Choose another model, or give its codes beside its name, as "
        "languages: {source: …, target: …}."
    )


def _set_languages(match_code: _MatchCode, tokenizer: Any, family: str, prefix: str) -> Direction:
    if family == "Nllb":
        ids = _language_token_ids(r"([a-z]{3}_[A-Z][a-z]{3})", tokenizer)
    else:
        ids = tokenizer.lang_code_to_id
    tokenizer.src_lang, tokenizer.tgt_lang = match_code("source", ids), match_code("target", ids)
    # The first mBART starts its decoder from the language. The others write it first.
    key = "decoder_start_token_id" if family == "MBart" else "forced_bos_token_id"
    return Direction(
        prefix=prefix,
        generate_options={key: ids[tokenizer.tgt_lang]},
        codes=f"{tokenizer.src_lang} to {tokenizer.tgt_lang}",
        language_ids=frozenset(ids.values()),
    )


def _marian_prefix(match_code: _MatchCode, tokenizer: Any) -> str:
    """Check the languages that the model declares. Return `>>deu<< ` if it has several targets."""
    targets = _language_token_ids(r">>(\w+)<<", tokenizer)
    target_code = None if targets else tokenizer.target_lang
    for side, code in (("source", tokenizer.source_lang), ("target", target_code)):
        # A longer name may stand for a group, such as `gmw` or `ROMANCE`, whose members it omits.
        if code and len(base_language(code)) == 2:
            match_code(side, [code])
    return f">>{match_code('target', targets)}<< " if targets else ""


def _t5_prefix(config: HuggingFaceTeacher, languages: Languages, model_config: Any) -> str:
    """Return the task prefix, as in "translate English to German: "."""
    prefixes = {
        task.removeprefix("translation_").replace("_", " "): str(settings["prefix"])
        for task, settings in (getattr(model_config, "task_specific_params", None) or {}).items()
        if task.startswith("translation_") and "prefix" in settings
    }
    pair = f"{base_language(languages.source)} to {base_language(languages.target)}"
    if pair in prefixes:
        return prefixes[pair]
    if config.train:  # The fine-tune teaches it any prefix.
        return f"translate {pair}: "
    nearest = ", ".join(get_close_matches(pair, prefixes, cutoff=0)) or "none"
    raise HalfpintError(
        f"{config.name} does not list the direction {pair}. The nearest are: {nearest}. "
        "Choose another model, fine-tune it with train, or give the words that it needs as prefix."
    )


def _language_token_ids(pattern: str, tokenizer: Any) -> dict[str, int]:
    """Return the id of each piece that matches `pattern`, by the language code inside it."""
    pieces = tokenizer.get_vocab().items()
    return {match[1]: index for piece, index in pieces if (match := re.fullmatch(pattern, piece))}
