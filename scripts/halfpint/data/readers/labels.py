"""Choose the source and target among a file's labels.

A label is the language tag, column heading or key of a text: `EN-GB`, `German` or `target_text`.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError
from langcodes import tag_is_valid

from halfpint.data.readers import Pair, ReadContext
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, fitting_code

SOURCE, TARGET = "source", "target"  # The two roles. They label a side of unknown language.
_SOURCE_WORDS = "source src original input msgid ausgangstext quelltext origen 原文"
_TARGET_WORDS = """target tgt trg translation translated output msgstr zieltext übersetzung
    traduction traducción 译文 訳文"""
ROLES = dict.fromkeys(_SOURCE_WORDS.split(), SOURCE) | dict.fromkeys(_TARGET_WORDS.split(), TARGET)
STOP_WORDS = """text texts sentence sentences sent sents segment string phrase word words""".split()  # noqa: SIM905
# A column with one of these in its heading says something about a text, and translates none.
NOTE_WORDS = """comment comments note notes description context domain category topic genre label
    url author speaker""".split()  # noqa: SIM905
# These are the codes of Indonesian, Norwegian and Maltese, but more often an id or a draft.
AMBIGUOUS_CODES = ("id", "no", "mt")
# Language names are recognized in these languages, and in the run's two.
NAME_LOCALES = "ar cs da fi hu sv tr ko ja zh uk ru pl nl it pt es fr de en".split()  # noqa: SIM905
SCRIPT_MODIFIERS = {"latin": "latn", "cyrillic": "cyrl"}  # As in gettext's `sr@latin`.
MAX_LABEL_CHARACTERS = 50
MAX_LISTED_LABELS = 20
WORD = re.compile(r"[^\W\d_]+")


class MissingSidesError(HalfpintError):
    """A file's labels do not identify a source and a target in the run's languages."""


@lru_cache(maxsize=1 << 12)
def language_of(label: str, languages: Sequence[str] = ()) -> str | None:
    """Return the language code that a label spells or names, or None. `languages` are the run's."""
    words = [word for word in _words(label) if word not in ROLES]
    words = [SCRIPT_MODIFIERS.get(word, word) if "@" in label else word for word in words]
    if not words or len(label) > MAX_LABEL_CHARACTERS:
        return None
    names, code = _codes_by_name(languages), "-".join(words)
    unqualified = " ".join(_words(label.partition("(")[0]))  # For `English (United States)`.
    # Most three-letter words, such as `key` and `ref`, are the code of some rare language.
    is_known = base_language(code) in {*names.values(), *map(base_language, languages)}
    if code in ("-".join(_words(side)) for side in languages) or (is_known and tag_is_valid(code)):
        return code
    return names.get(" ".join(words)) or names.get(unqualified)


def role_of(label: str) -> str | None:
    """Return SOURCE or TARGET if all of the label's words mean that role, and otherwise None."""
    roles = {ROLES.get(word) for word in _words(label)}
    return roles.pop() if len(roles) == 1 else None


def is_note(label: str) -> bool:
    return 0 < len(words := _words(label)) <= 2 and any(word in NOTE_WORDS for word in words)


@lru_cache(maxsize=1 << 12)
def choose_sides(labels: Sequence[str], languages: Pair) -> Pair | None:
    """Return the source and target label, by language, then role, then elimination, or None."""
    codes = {label: language_of(label, languages) for label in labels}
    best_codes = [fitting_code(side, set(filter(None, codes.values()))) for side in languages]
    sources, targets = (
        [label for label in labels if best and codes[label] == best] for best in best_codes
    )
    others = [label for label in labels if not (codes[label] or is_note(label))]
    by_role = {
        role: [label for label in others if role_of(label) == role] for role in (SOURCE, TARGET)
    }
    is_ambiguous = all(_fold(label) in AMBIGUOUS_CODES for label in sources + targets)
    if is_ambiguous and not (sources and targets) and all(by_role.values()):
        sources = targets = []
    if not (sources or targets or by_role[SOURCE]):  # As in `text` and `translation`.
        by_role[SOURCE] = [label for label in others if _fold(label) in STOP_WORDS]
    if sources or targets:
        sources = sources or by_role[SOURCE] or by_role[TARGET] or others
        targets = targets or by_role[TARGET] or by_role[SOURCE] or others
    else:
        sources, targets = by_role[SOURCE], by_role[TARGET]
    is_unambiguous = len(sources) == len(targets) == 1 and sources != targets
    return (sources[0], targets[0]) if is_unambiguous else None


def match_columns(labels: Sequence[str], columns: Sequence[str | int]) -> Pair | None:
    """Return the two labels that `columns` gives by name, number or last part of a nested key."""
    by_name = {_fold(label.rpartition(".")[2]): label for label in labels}
    by_name |= {_fold(label): label for label in labels}
    by_name |= {str(number): label for number, label in enumerate(labels, start=1)}
    source, target = (by_name.get(_fold(str(column))) for column in columns)
    return (source, target) if source and target else None


def missing_sides_error(file: object, context: ReadContext, labels: Iterable[str]) -> HalfpintError:
    quoted = [repr(label[:MAX_LABEL_CHARACTERS]) for label in dict.fromkeys(labels)]
    if not (listed := ", ".join(quoted[:MAX_LISTED_LABELS])):
        return MissingSidesError(f"{file} holds no finished translations.")
    sides = " and ".join(map(str, context.settings.columns or context.languages))
    return MissingSidesError(
        f"{file}: cannot tell which texts are {sides}. It has {listed}. "
        "Check `languages`, or name the two with `columns: [SOURCE, TARGET]`, by label or number."
    )


def _fold(label: str) -> str:
    return " ".join(label.casefold().split())


def _words(label: str) -> list[str]:
    words = re.split(r"[\s._:/()\[\]@-]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label).casefold())
    return [word for word in words if word and word not in STOP_WORDS]


@cache
def _codes_by_name(languages: Sequence[str]) -> dict[str, str]:
    locales = (*NAME_LOCALES, *map(base_language, languages))
    return {name: code for locale in locales for name, code in _language_names(locale).items()}


@cache
def _language_names(locale: str) -> dict[str, str]:
    """Return the code of every language by its name in `locale`, or {} for an unknown locale."""
    codes = {}
    with suppress(UnknownLocaleError, ValueError):
        for code, name in Locale.parse(locale).languages.items():
            for form in (name, name.replace("语", "文")):  # Both mean "language" in Chinese.
                codes[" ".join(_words(form))] = code.replace("_", "-").lower()
    return codes
