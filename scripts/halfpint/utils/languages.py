"""Telling when two codes, such as `de`, `de-AT` and `deu_Latn`, mean one language."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from langcodes import Language, standardize_tag


def base_language(code: str) -> str:
    """The shortest code of the language alone. A code that no table lists stands for itself."""
    tag = _tag(code)
    base = tag.language if tag and tag.language else code.lower()
    return "no" if base == "nb" else base  # Models say either, and mean Bokmål.


def matching_code(wanted: str, offered: Collection[str]) -> str | None:
    """The one offered code that means `wanted`, if there is just one."""
    if wanted in offered:
        return wanted
    # Serbian in Cyrillic is no answer to `sr-Latn`.
    kin = [code for code in _kin(wanted, offered) if len(_stated_scripts(code, wanted)) < 2]
    for closer in (script_of, _tag):
        if len(kin) > 1:
            kin = [code for code in kin if closer(code) == closer(wanted)]
    return kin[0] if len(kin) == 1 else None


def fitting_code(wanted: str, offered: Collection[str]) -> str | None:
    """The closest code that says nothing against `wanted`: `de-AT` fits `de`, but not `de-CH`."""
    own = _tag(wanted)

    def fits(code: str) -> bool:
        other = _tag(code)
        if not (
            own and other and (own.script or own.territory) and (other.script or other.territory)
        ):
            return True
        regions = {own.territory, other.territory} - {None}
        return len(regions) < 2 and script_of(code) == script_of(wanted)

    def distance(code: str) -> tuple[bool, ...]:
        other = _tag(code)
        usual = own and other and own.maximize() == other.maximize()
        return (
            code.lower() != wanted.lower(),
            other != own,
            not usual,
            script_of(code) != script_of(wanted),
        )

    return min(filter(fits, _kin(wanted, offered)), key=distance, default=None)


def near_codes(wanted: str, offered: Collection[str]) -> list[str]:
    if kin := _kin(wanted, offered):
        return kin

    def distance(code: str) -> tuple[bool, float]:
        first, second = (name.lower().partition("_")[0] for name in (wanted, code))
        return code[0] != wanted[0].lower(), -SequenceMatcher(None, first, second).ratio()

    return sorted(sorted(offered), key=distance)[:5]


def _kin(wanted: str, offered: Collection[str]) -> list[str]:
    return sorted(code for code in offered if base_language(code) == base_language(wanted))


def _tag(code: str) -> Language | None:
    try:
        return Language.get(standardize_tag(code, macro=True))
    except ValueError:
        return None


def _stated_scripts(*codes: str) -> set[str]:
    return {script.lower() for code in codes for script in re.findall(r"[-_]([A-Za-z]{4})\b", code)}


def script_of(code: str) -> str | None:
    tag = _tag(code)
    return tag.maximize().script if tag else None
