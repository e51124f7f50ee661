"""Choose the source and target among a file's labels.

A label is the language tag, column heading or key of a text: `EN-GB`, `German` or `target_text`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, pairwise
from pathlib import PurePath

from babel import Locale, UnknownLocaleError
from langcodes import tag_is_valid

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair, ReadContext, Unit
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, fitting_code, script_of

SOURCE, TARGET = "source", "target"  # The two roles. They label a side of unknown language.
_SOURCE_WORDS = "source src original input msgid ausgangstext quelltext origen 原文"
_TARGET_WORDS = """target tgt trg translation translated output msgstr zieltext übersetzung
    traduction traducción 译文 訳文"""
ROLES = dict.fromkeys(_SOURCE_WORDS.split(), SOURCE) | dict.fromkeys(_TARGET_WORDS.split(), TARGET)
STOP_WORDS = ("text", "texts", "sentence", "sentences", "segment", "string", "phrase")
# Language names are recognized in these languages, and in the run's two.
NAME_LOCALES = "ar cs da fi hu sv tr ko ja zh uk ru pl nl it pt es fr de en".split()  # noqa: SIM905
MAX_LABEL_CHARACTERS = 50
MAX_LISTED_LABELS = 20
MAX_SKIPPED_SHARE = 0.2  # Skipping more of a file's units gives a warning.
WORD = re.compile(r"[^\W\d_]+")


class MissingSidesError(HalfpintError):
    """A file's labels do not identify a source and a target in the run's languages."""


@lru_cache(maxsize=1 << 12)
def language_of(label: str, languages: Sequence[str] = ()) -> str | None:
    """Return the language code that a label spells or names, or None. `languages` are the run's."""
    words = [word for word in _words(label) if word not in ROLES]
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


@lru_cache(maxsize=1 << 12)
def choose_sides(labels: Sequence[str], languages: Pair) -> Pair | None:
    """Return the source and target label, by language, then role, then elimination, or None."""
    codes = {label: language_of(label, languages) for label in labels}
    best_codes = [fitting_code(side, set(filter(None, codes.values()))) for side in languages]
    sources, targets = (
        [label for label in labels if best and codes[label] == best] for best in best_codes
    )
    others = [label for label in labels if not codes[label]]
    by_role = {
        role: [label for label in others if role_of(label) == role] for role in (SOURCE, TARGET)
    }
    if not (sources and targets) and all(by_role.values()):
        sources = targets = []  # Beside `source` and `target`, a lone `id` or `mt` is no language.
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


def pairs_from_units(
    units: Iterable[Unit], file: InputFile, context: ReadContext
) -> Iterator[Pair]:
    """Yield each unit's source and target. Skip a unit if either is missing or empty."""
    columns, languages = context.settings.columns, context.languages
    sides_by_labels: dict[Sequence[str], Pair | None] = {}
    unit_count = kept_count = 0
    context.drafts.clear()
    for unit in units:
        if (labels := tuple(unit)) not in sides_by_labels:
            sides = match_columns(labels, columns) if columns else choose_sides(labels, languages)
            sides_by_labels[labels] = sides
        unit_count += 1
        if (sides := sides_by_labels[labels]) and unit[sides[0]] and unit[sides[1]]:
            kept_count += 1
            yield unit[sides[0]], unit[sides[1]]
    chosen = list(dict.fromkeys(filter(None, sides_by_labels.values())))
    counts = ", ".join(f"{count:,} {reason}" for reason, count in context.drafts.most_common())
    advice = f"Drafts were left out ({counts}). To take them too, set `drafts: true`."
    if not kept_count and chosen and counts:
        raise MissingSidesError(f"{file} holds no finished translations. {advice}")
    if not kept_count:
        raise missing_sides_error(file, context, () if chosen else chain(*sides_by_labels))
    context.selected_columns += map(" and ".join, chosen)
    if kept_count < (1 - MAX_SKIPPED_SHARE) * unit_count:
        skipped = f"{unit_count - kept_count:,} of {unit_count:,}"
        warning = f"{file}: {skipped} entries are unfinished, or lack a language."
        context.warnings.append(f"{warning} {advice}" if counts else warning)
    for side in map(dict.fromkeys, zip(*chosen, strict=True)):
        if len({script_of(code) for label in side if (code := language_of(label))}) > 1:
            context.warnings.append(
                f"{file}: {' and '.join(side)} were read as one language, though their scripts "
                "differ. Name one of them under `languages`."
            )


def missing_sides_error(file: object, context: ReadContext, labels: Iterable[str]) -> HalfpintError:
    quoted = [repr(label[:MAX_LABEL_CHARACTERS]) for label in dict.fromkeys(labels)]
    if not (listed := ", ".join(quoted[:MAX_LISTED_LABELS])):
        return MissingSidesError(f"{file} holds no finished translations.")
    sides = " and ".join(map(str, context.settings.columns or context.languages))
    return MissingSidesError(
        f"{file}: cannot tell which texts are {sides}. It has {listed}. "
        "Check `languages`, or name the two with `columns: [SOURCE, TARGET]`, by label or number."
    )


def language_pair_in_name(name: str, languages: Sequence[str] = ()) -> Pair | None:
    """Return the languages in `news.de-en.tsv` or `German-English.csv`. `pt-BR` is no pair."""
    for first, second in pairwise(WORD.finditer(name)):
        are_joined = name[first.end() : second.start()] in ("-", "_", "2")
        is_region = second[0].isupper() and not first[0].isupper()
        source, target = language_of(first[0], languages), language_of(second[0], languages)
        if are_joined and source and target and not is_region:
            return (source, target) if base_language(source) != base_language(target) else None
    return None


def locale_in_path(file: InputFile) -> str | None:
    """Return the locale in a path such as `fr.po`, `messages.fr.xlf` or `fr/LC_MESSAGES/app.po`."""
    folders = PurePath(file.path.absolute(), file.member or "").parent.parts
    locale_folder = folders[-2:-1] if folders[-1:] == ("LC_MESSAGES",) else ()
    return next(filter(language_of, (*locale_folder, file.name.stem.rpartition(".")[2])), None)


def _fold(label: str) -> str:
    return " ".join(label.casefold().split())


def _words(label: str) -> list[str]:
    words = re.split(r"[\s._:()\[\]@-]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label).casefold())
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
