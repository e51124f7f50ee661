"""Tell a multilingual model which language pair to translate. Each family has its own way."""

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
    """A direction holds what a model's input and search need to get the right language pair."""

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
    matcher = _CodeMatcher(config, config.languages or languages)
    family = type(tokenizer).__name__.removesuffix("Fast").removesuffix("Tokenizer")
    if family in ("Nllb", "M2M100", "MBart", "MBart50"):
        return _set_language_tokens(matcher, tokenizer, family)
    if config.prefix is not None:
        return Direction(config.prefix)
    if family == "Marian":
        return Direction(_marian_prefix(matcher, tokenizer))
    if model_config.model_type in T5_FAMILY:
        return Direction(_t5_prefix(matcher, tokenizer, model_config, finetuned=bool(config.train)))
    return Direction()


class _CodeMatcher(NamedTuple):
    config: HuggingFaceTeacher
    languages: Languages

    def match(self, side: str, model_codes: Collection[str]) -> str:
        """Return the model's code for the source or the target language, or raise."""
        language = getattr(self.languages, side)
        if code := matching_code(language, model_codes):
            return code
        nearest = ", ".join(near_codes(language, model_codes))
        raise HalfpintError(
            f"{self.config.name} has no {side} language that matches {language!r}. The nearest "
            f"codes are {nearest}. Choose another model, or give its codes beside its name, as "
            "languages: {source: …, target: …}."
        )


def _set_language_tokens(matcher: _CodeMatcher, tokenizer: Any, family: str) -> Direction:
    if family == "Nllb":
        ids = _language_token_ids(r"([a-z]{3}_[A-Z][a-z]{3})", tokenizer)
    else:
        ids = tokenizer.lang_code_to_id
    tokenizer.src_lang, tokenizer.tgt_lang = (
        matcher.match("source", ids),
        matcher.match("target", ids),
    )
    # The first mBART starts its decoder from the language. The others write it first.
    key = "decoder_start_token_id" if family == "MBart" else "forced_bos_token_id"
    return Direction(
        prefix=matcher.config.prefix or "",
        generate_options={key: ids[tokenizer.tgt_lang]},
        codes=f"{tokenizer.src_lang} to {tokenizer.tgt_lang}",
        language_ids=frozenset(ids.values()),
    )


def _marian_prefix(matcher: _CodeMatcher, tokenizer: Any) -> str:
    """Check the languages that the model declares. Return `>>deu<< ` if it has several targets."""
    targets = _language_token_ids(r">>(\w+)<<", tokenizer)
    declared = {
        "source": tokenizer.source_lang,
        "target": None if targets else tokenizer.target_lang,
    }
    for side, code in declared.items():
        # A longer name may stand for a group, such as `gmw` or `ROMANCE`, whose members it omits.
        if code and len(base_language(code)) == 2:
            matcher.match(side, [code])
    return f">>{matcher.match('target', targets)}<< " if targets else ""


def _t5_prefix(matcher: _CodeMatcher, tokenizer: Any, model_config: Any, *, finetuned: bool) -> str:
    """Return the task prefix, as in "translate English to German: "."""
    if targets := _language_token_ids(r"<2(\w+)>", tokenizer):  # MADLAD-400.
        return f"<2{matcher.match('target', targets)}> "
    prefixes = {
        task.removeprefix("translation_").replace("_", " "): str(settings["prefix"])
        for task, settings in (getattr(model_config, "task_specific_params", None) or {}).items()
        if task.startswith("translation_") and "prefix" in settings
    }
    pair = f"{base_language(matcher.languages.source)} to {base_language(matcher.languages.target)}"
    if pair in prefixes:
        return prefixes[pair]
    if finetuned:
        return f"translate {pair}: "
    nearest = ", ".join(get_close_matches(pair, prefixes, cutoff=0)) or "none"
    raise HalfpintError(
        f"{matcher.config.name} does not list the direction {pair}. The nearest are: {nearest}. "
        "Choose another model, fine-tune it with train, or give the words that it needs as prefix."
    )


def _language_token_ids(pattern: str, tokenizer: Any) -> dict[str, int]:
    """Return the id of each piece that matches `pattern`, by the language code inside it."""
    matches = (
        (re.fullmatch(pattern, piece), index) for piece, index in tokenizer.get_vocab().items()
    )
    return {match[1]: index for match, index in matches if match}
