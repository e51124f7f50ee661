"""Which two of a file's labels, such as `EN-GB`, `German` or `target_text`, are the two sides."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError
from langcodes import tag_is_valid

from halfpint.data.formats import Pair, Reading, Unit
from halfpint.data.stored import Stored
from halfpint.languages import base_language, fitting_code
from halfpint.messages import HalfpintError

SOURCE, TARGET = "source", "target"  # Also the labels of sides whose language a file leaves open.
ROLES = {
    **dict.fromkeys((SOURCE, "src", "original", "input", "msgid"), SOURCE),
    **dict.fromkeys(
        (TARGET, "tgt", "trg", "translation", "translated", "output", "msgstr"), TARGET
    ),
}
FILLERS = ("text", "texts", "sentence", "sentences", "segment", "string", "phrase")
# Headings name languages in these, or in the run's own.
WIDELY_READ = "ar cs da fi hu sv tr ko ja zh uk ru pl nl it pt es fr de en".split()  # noqa: SIM905
MAX_LABEL_CHARACTERS = 50
MAX_LISTED = 20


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
    """Units that lack either side are passed over: a memory may hold many languages."""
    given, chosen = reading.settings.columns, dict[Sequence[str], Pair | None]()
    for unit in units:
        if (labels := tuple(unit)) not in chosen:
            chosen[labels] = (
                find_given(labels, given) if given else choose_sides(labels, reading.languages)
            )
        if sides := chosen[labels]:
            yield unit[sides[0]], unit[sides[1]]
    if not any(chosen.values()):
        raise no_sides(file, reading, (label for labels in chosen for label in labels))
    reading.choices += (" and ".join(sides) for sides in chosen.values() if sides)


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
                codes[" ".join(_words(name))] = code.replace("_", "-").lower()
    return codes
