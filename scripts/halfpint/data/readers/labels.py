"""Which two of a file's labels, such as `EN-GB`, `German` or `target_text`, are the two sides."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError
from langcodes import tag_is_valid

from halfpint.data.readers import Pair, Reading, Unit
from halfpint.data.stored import Stored
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, fitting_code, script_of

SOURCE, TARGET = "source", "target"  # Also the labels of sides whose language a file leaves open.
ROLES = {
    word: role
    for role, words in {
        SOURCE: "source src original input msgid ausgangstext quelltext origen 原文",
        TARGET: "target tgt trg translation translated output msgstr zieltext übersetzung "
        "traduction traducción 译文 訳文",
    }.items()
    for word in words.split()
}
FILLERS = ("text", "texts", "sentence", "sentences", "segment", "string", "phrase")
# Headings name languages in these, or in the run's own.
WIDELY_READ = "ar cs da fi hu sv tr ko ja zh uk ru pl nl it pt es fr de en".split()  # noqa: SIM905
MAX_LABEL_CHARACTERS = 50
MAX_LISTED = 20
NOTABLE_SHARE = 0.2  # Of entries that were passed over.


class NoSidesError(HalfpintError):
    """A file does not hold the two languages, as far as its labels tell."""


@lru_cache(maxsize=1 << 12)
def language_of(label: str, own: Sequence[str] = ()) -> str | None:
    """The code of the language that a label names, if it names nothing else."""
    words = [word for word in _words(label) if word not in ROLES]
    if not words or len(label) > MAX_LABEL_CHARACTERS:
        return None
    names, code = _codes_by_name(own), "-".join(words)
    unqualified = " ".join(_words(label.partition("(")[0]))  # Of `English (United States)`.
    # Most three letters are some language's code, as `key` and `ref` are.
    known = base_language(code) in {*names.values(), *map(base_language, own)}
    if code in ("-".join(_words(wanted)) for wanted in own) or (known and tag_is_valid(code)):
        return code
    return names.get(" ".join(words)) or names.get(unqualified)


def role_of(label: str) -> str | None:
    roles = {ROLES.get(word) for word in _words(label)}
    return roles.pop() if len(roles) == 1 else None


@lru_cache(maxsize=1 << 12)
def choose_sides(labels: Sequence[str], languages: Pair) -> Pair | None:
    """By language. A side whose language no label names goes by its role, or is what remains."""
    codes = [language_of(label, languages) for label in labels]
    unnamed = [label for label, code in zip(labels, codes, strict=True) if not code]

    def named(language: str) -> list[str]:
        best = fitting_code(language, set(filter(None, codes)))
        return [label for label, code in zip(labels, codes, strict=True) if best and code == best]

    def playing(role: str) -> list[str]:
        return [label for label in unnamed if role_of(label) == role]

    match [named(language) for language in languages]:
        case [], []:
            sides = playing(SOURCE), playing(TARGET)
        case sources, targets:
            sides = (
                sources or playing(SOURCE) or playing(TARGET) or unnamed,
                targets or playing(TARGET) or playing(SOURCE) or unnamed,
            )
    match sides:
        case [source], [target] if source != target:
            return source, target
    return None


def find_given(labels: Sequence[str], given: Sequence[str | int]) -> Pair | None:
    """The labels that `columns` means. A nested key may go by its last part."""
    by_name = {_plain(label.rpartition(".")[2]): label for label in labels}
    by_name |= {_plain(label): label for label in labels}
    by_name |= {str(number): label for number, label in enumerate(labels, start=1)}
    source, target = (by_name.get(_plain(str(wanted))) for wanted in given)
    return (source, target) if source and target else None


def pairs_of_units(units: Iterable[Unit], file: Stored, reading: Reading) -> Iterator[Pair]:
    """Units that lack either side are passed over. An unfinished one has an empty target."""
    given, chosen = reading.settings.columns, dict[Sequence[str], Pair | None]()
    count = taken = 0
    for unit in units:
        if (labels := tuple(unit)) not in chosen:
            chosen[labels] = (
                find_given(labels, given) if given else choose_sides(labels, reading.languages)
            )
        count += 1
        if (sides := chosen[labels]) and unit[sides[0]] and unit[sides[1]]:
            taken += 1
            yield unit[sides[0]], unit[sides[1]]
    used = list(dict.fromkeys(filter(None, chosen.values())))
    if not taken:
        raise no_sides(file, reading, () if used else (own for labels in chosen for own in labels))
    reading.choices += map(" and ".join, used)
    if taken < (1 - NOTABLE_SHARE) * count:
        reading.warnings.append(
            f"{file}: {count - taken:,} of {count:,} entries are unfinished, or lack a language."
        )
    for side in map(dict.fromkeys, zip(*used, strict=True)):
        if len({script_of(code) for label in side if (code := language_of(label))}) > 1:
            reading.warnings.append(
                f"{file}: {' and '.join(side)} were read as one language, though their scripts "
                "differ. Name one of them under `languages`."
            )


def no_sides(file: object, reading: Reading, labels: Iterable[str]) -> NoSidesError:
    found = [repr(label[:MAX_LABEL_CHARACTERS]) for label in dict.fromkeys(labels)]
    if not found:
        return NoSidesError(f"{file} holds no finished translations.")
    wanted = " and ".join(map(str, reading.settings.columns or reading.languages))
    return NoSidesError(
        f"{file}: cannot tell which texts are {wanted}. It has {', '.join(found[:MAX_LISTED])}. "
        "Check `languages`, or name the two with `columns: [SOURCE, TARGET]`, by label or number."
    )


def _plain(label: str) -> str:
    return " ".join(label.casefold().split())


def _words(label: str) -> list[str]:
    return [
        word
        for word in re.split(r"[\s._:()\[\]@-]+", label.casefold())
        if word not in ("", *FILLERS)
    ]


@cache
def _codes_by_name(own: Sequence[str]) -> dict[str, str]:
    codes = {}
    for reader in (*WIDELY_READ, *map(base_language, own)):
        with suppress(UnknownLocaleError, ValueError):
            for code, name in Locale.parse(reader).languages.items():
                # Chinese has two words for a language.
                for form in (name, name.replace("语", "文")):
                    codes[" ".join(_words(form))] = code.replace("_", "-").lower()
    return codes
