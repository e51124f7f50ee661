"""Match language codes, such as `de`, `de-AT` and `deu_Latn`, that name the same language."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from langcodes import Language, standardize_tag

OPUS_CODES = {"pob": "pt-BR", "zhs": "zh-Hans", "zht": "zh-Hant"}  # ISO 639 lacks these.
SCRIPT_FAMILIES = {"Hang": "Kore", "Hira": "Jpan", "Kana": "Jpan"}


def base_language(code: str) -> str:
    """Return the shortest code, with no script or region. An unknown code is only lowercased."""
    tag = _parse(code)
    base = tag.language if tag and tag.language else code.lower()
    return "no" if base == "nb" else base  # Models use either code for Bokmål.


def matching_code(wanted: str, offered: Collection[str]) -> str | None:
    """Return the offered code that means `wanted`, or None if none or several do."""
    if wanted in offered:
        return wanted
    # Serbian in Cyrillic does not match `sr-Latn`.
    codes = [code for code in _same_language(wanted, offered) if not _scripts_clash(code, wanted)]
    if len(codes) > 1:
        codes = [code for code in codes if script_of(code) == script_of(wanted)]
    if len(codes) > 1:  # Prefer the very same variety, and else the language in general.
        tags = {code: tag for code in codes if (tag := _parse(code))}
        same = [code for code, tag in tags.items() if tag == _parse(wanted)]
        codes = same or [code for code, tag in tags.items() if not tag.territory]
    return codes[0] if len(codes) == 1 else None


def fitting_code(wanted: str, offered: Collection[str]) -> str | None:
    """Return the closest code that is compatible with `wanted`: `de-AT` fits `de`, not `de-CH`."""
    wanted_tag = _parse(wanted)

    def fits(code: str) -> bool:
        tags = [tag for tag in (wanted_tag, _parse(code)) if tag and (tag.script or tag.territory)]
        regions = {tag.territory for tag in tags} - {None}
        return len(tags) < 2 or (len(regions) < 2 and script_of(code) == script_of(wanted))

    def distance(code: str) -> tuple[bool, ...]:
        tag, same_script = _parse(code), script_of(code) == script_of(wanted)
        same_defaults = wanted_tag and tag and wanted_tag.maximize() == tag.maximize()
        return code.lower() != wanted.lower(), tag != wanted_tag, not same_defaults, not same_script

    return min(filter(fits, _same_language(wanted, offered)), key=distance, default=None)


def near_codes(wanted: str, offered: Collection[str]) -> list[str]:
    """Return codes to suggest: those of the same language, or else the five spelled most alike."""

    def distance(code: str) -> tuple[bool, float]:
        first, second = (name.lower().partition("_")[0] for name in (wanted, code))
        return code[0] != wanted[0].lower(), -SequenceMatcher(None, first, second).ratio()

    return _same_language(wanted, offered) or sorted(sorted(offered), key=distance)[:5]


def script_of(code: str) -> str | None:
    """Return the script that a code names, or else its language's usual script."""
    script = tag.maximize().script if (tag := _parse(code)) else None
    return SCRIPT_FAMILIES.get(str(script), script)


def _same_language(wanted: str, offered: Collection[str]) -> list[str]:
    return sorted(code for code in offered if base_language(code) == base_language(wanted))


def _parse(code: str) -> Language | None:
    try:
        return Language.get(standardize_tag(OPUS_CODES.get(code, code), macro=True))
    except ValueError:
        return None


def _scripts_clash(first: str, second: str) -> bool:
    """Return whether two codes explicitly name different scripts."""
    return len(set(map(str.lower, re.findall(r"[-_]([A-Za-z]{4})\b", f"{first} {second}")))) > 1
