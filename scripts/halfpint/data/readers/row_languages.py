"""Read the languages that a record or a row states for itself, as in `"lp": "en-fr"`."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from halfpint.data.readers import Pair, Unit
from halfpint.data.readers.labels import SOURCE, TARGET, language_of, role_of

PAIR = "pair"
_PAIR_KEY = re.compile(r"lp|(?:lang(?:uage)?s?[ _.-]?)?(?:pair|direction)|langs", re.I)
_LANGUAGE_KEY = re.compile(r"(.*?)[ _.-]?(?:lang(?:uage)?|locale)(?:[ _.-]?(?:code|id))?", re.I)
_ROLE_PREFIXES = {"from": SOURCE, "to": TARGET, "": TARGET}
# These keys may hold anything. They state languages only if both of a pair have a language's code.
_KEY_PAIRS = (("sl", "tl"), ("from", "to"), ("lang1", "lang2"), ("l1", "l2"))
_REFERENCE_KEYS = ("ref", "reference")


@lru_cache(maxsize=1 << 10)
def stated_side(key: str) -> str | None:
    """Return SOURCE, TARGET or PAIR if a key's value is that language, and otherwise None."""
    if _PAIR_KEY.fullmatch(key.strip()):
        return PAIR
    match = _LANGUAGE_KEY.fullmatch(key.strip())
    side = (role_of(match[1]) or _ROLE_PREFIXES.get(match[1].lower())) if match else None
    return side or (stated_side(key.rpartition(".")[2]) if "." in key else None)  # `meta.src_lang`


@lru_cache(maxsize=1 << 10)
def may_state_language(key: str) -> bool:
    return bool(stated_side(key)) or any(key in keys for keys in _KEY_PAIRS)


def text_keys(keys: Iterable[str]) -> Pair | None:
    """Return the keys of the source and the target text, where keys name them by their role."""
    by_role = {role_of(key): key for key in reversed(list(keys)) if not stated_side(key)}
    reference = next((key for key in keys if key.lower() in _REFERENCE_KEYS), None)
    source, target = by_role.get(SOURCE), by_role.get(TARGET) or reference
    return (source, target) if source and target else None


def label_by_language(fields: Mapping[str, str], keys: Pair, languages: Pair) -> Unit | None:
    """Return the two texts under the languages that `fields` state, or None if they state none."""
    stated = {
        side: value.strip()
        for key, value in fields.items()
        if (side := stated_side(key)) and value.strip()
    }
    if pair := split_pair(stated.pop(PAIR, ""), languages):
        stated = dict(zip((SOURCE, TARGET), pair, strict=True)) | stated
    for pair_keys in _KEY_PAIRS:
        codes = [fields.get(key, "").strip() for key in pair_keys]
        if all(language_of(code, languages) for code in codes):
            stated = dict(zip((SOURCE, TARGET), codes, strict=True)) | stated
    if not stated:
        return None
    if stated.keys() == {TARGET} and language_of(stated[TARGET], languages) == languages[0]:
        return None  # A lone `lang` may as well be the source's.
    labels = (stated.get(role, role) for role in (SOURCE, TARGET))
    return known_languages(zip(labels, map(fields.__getitem__, keys), strict=True), languages)


def known_languages(texts: Iterable[tuple[str, str]], languages: Pair) -> Unit:
    """Return texts by label, without those in a language too rare to be recognized as one.

    Its code would count as a label of no language, and be taken for the other side.
    """
    unit: dict[str, str] = {}
    for label, text in texts:
        if role_of(label) or language_of(label, languages):
            unit.setdefault(label, text)
    return unit


@lru_cache(maxsize=1 << 10)
def split_pair(value: str, languages: Pair) -> Pair | None:
    """Return the two codes in `en-de`, `en-de_DE`, `eng_Latn-deu_Latn`, `en->de` or `ende`."""
    splits = [
        (value[: match.start()], value[match.end() :])
        for match in re.finditer(r"\s*(?:->|→|>|[-_/|,2]| to )\s*", value)
    ] or [(value[:2], value[2:])]
    known = [pair for pair in splits if all(language_of(code, languages) for code in pair)]
    # `en-GB-de` is not en to GB-de, so a region in capitals starts no language.
    plausible = [pair for pair in known if value.isupper() or not pair[1][:2].isupper()]
    if plausible:
        return plausible[0]
    # One of them is a rare language, which must not pass for the other side.
    halves = (pair for pair in splits if any(language_of(code, languages) for code in pair))
    return next(filter(all, halves), None)
