"""Tell a multilingual model which language pair to translate. Each family has its own way."""

import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.teachers.huggingface.language_codes import add_codes, new_code
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, matching_code, near_codes, script_of
from halfpint.utils.logging import warn

T5_FAMILY = ("t5", "mt5", "umt5", "longt5")
MBART_FAMILY = ("MBart", "MBart50")
NLLB_CODE = r"([a-z]{3}_[A-Z][a-z]{3})"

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
    if family in MBART_FAMILY:
        return _set_mbart_languages(config, languages, tokenizer, family)
    if config.new_languages:
        raise HalfpintError(
            f"only mBART takes new_languages, and {config.name} is none. Remove it."
        )
    if family in ("Nllb", "M2M100"):
        is_nllb = family == "Nllb"
        ids = _language_token_ids(NLLB_CODE, tokenizer) if is_nllb else tokenizer.lang_code_to_id
        codes = match_code("source", ids), match_code("target", ids)
        return _set_languages(codes, ids, tokenizer, family, config.prefix or "")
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


def _set_mbart_languages(
    config: HuggingFaceTeacher, languages: Languages, tokenizer: Any, family: str
) -> Direction:
    """Set the tokenizer's languages, after it has got a code for each of the new ones."""
    known = tokenizer.lang_code_to_id
    for language, related in config.new_languages.items():
        if language not in (languages.source, languages.target):
            pair = f"{languages.source} nor {languages.target}"
            raise HalfpintError(
                f"new_languages has {language!r}, which is neither {pair}. Correct it."
            )
        if new_code(language) in known:
            raise HalfpintError(f"{config.name} knows {language!r}. Remove it from new_languages.")
        if related not in known:
            raise HalfpintError(
                f"{config.name} has no code {related!r} for new_languages to start from. Take one "
                f"such as {', '.join(_related_codes(language, known))}."
            )
    add_codes(tokenizer, config.new_languages)

    def code_of(side: str) -> str:
        if (language := getattr(languages, side)) in config.new_languages:
            return new_code(language)
        if matching_code(language, known):
            return _match_code(config.name, languages, side, known)
        related = _related_codes(language, known)
        borrowing = languages.model_dump(include={"source", "target"}) | {side: related[0]}
        raise HalfpintError(
            f"{config.name} has no {side} language that matches {language!r}. Related codes may be "
            f"{', '.join(related)}. Beside its name, either borrow one, as languages: {{source: "
            f"{borrowing['source']}, target: {borrowing['target']}}}, or add a new code that "
            f"starts from one, as new_languages: {{{language}: {related[0]}}}."
        )

    codes = code_of("source"), code_of("target")
    ids = {code: tokenizer.convert_tokens_to_ids(code) for code in (*known, *codes)}
    return _set_languages(codes, ids, tokenizer, family, config.prefix or "")


def _related_codes(language: str, codes: Collection[str]) -> list[str]:
    """Return codes to suggest. Those of the same script share the most pieces with it."""
    same_script = [code for code in codes if script_of(code) == script_of(language)]
    return near_codes(language, same_script or codes)


def _set_languages(
    codes: tuple[str, str], ids: Mapping[str, int], tokenizer: Any, family: str, prefix: str
) -> Direction:
    tokenizer.src_lang, tokenizer.tgt_lang = codes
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
