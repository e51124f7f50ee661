"""Working out what some files are: which belong together, what each is for, and their languages."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from halfpint.config.corpora import BilingualFile
from halfpint.config.data import Languages
from halfpint.data import bilingual
from halfpint.data.formats import Reading
from halfpint.data.formats.delimited import SAMPLE_LINES, find_separator
from halfpint.data.formats.labels import SOURCE, language_of, role_of
from halfpint.data.stored import Stored
from halfpint.languages import base_language, fitting_code
from halfpint.messages import HalfpintError

SAMPLE_UNITS = 2_000
UNKNOWN = ("und", "und")
GETTEXT_SOURCE = "en"

Use = Literal["train", "valid", "test"]
USES: dict[str, Use] = {
    **dict.fromkeys(("dev", "val", "valid", "validation"), "valid"),
    **dict.fromkeys(("test", "devtest"), "test"),
}
_NAME_PART = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Corpus:
    paths: dict[str, Path]  # By their key in the config.
    options: dict[str, Any]

    @property
    def use(self) -> Use:
        words = _NAME_PART.findall(next(iter(self.paths.values())).name.lower())
        return next((USES[word] for word in words if word in USES), "train")


def survey(
    paths: Sequence[Path], source: str | None, target: str | None, options: dict[str, Any]
) -> tuple[Languages, list[Corpus]]:
    """`options` are settings for every file, as far as they apply to it."""
    for path in paths:
        if not path.is_file():
            raise HalfpintError(f"{path} is not a file. Name each file, as in corpus/*.tmx.")
        if not path.stat().st_size:
            raise HalfpintError(f"{path} is empty. Leave it out.")
    encoding = {key: options[key] for key in options.keys() & {"encoding"}}
    files = [Stored(path, **encoding) for path in dict.fromkeys(paths)]
    groups = _in_groups([file for file in files if _is_plain(file)])
    whole = [file for file in files if not any(file in group.values() for group in groups)]

    found = (
        [code for file in whole for code in _languages_in(file, options)]
        if not (source and target)
        else []
    )
    found += [code for group in groups for code in group if not code.isdigit()]
    languages = _choose(found, source, target)
    corpora = [Corpus({"file": file.path}, options) for file in whole]
    return languages, corpora + [Corpus(_sides(group, languages), encoding) for group in groups]


def _is_plain(file: Stored) -> bool:
    if file.suffix == ".zip" or bilingual.format_of(file):
        return False
    lines = [f"{line}\n" for line in islice(file.lines(), SAMPLE_LINES)]
    return not find_separator(lines, "\t")


def _in_groups(files: list[Stored]) -> list[dict[str, Stored]]:
    """Files whose names differ in one language, by it. Two that name none are taken in turn."""
    groups: dict[object, dict[str, Stored]] = {}
    for file in files:
        name = file.name.name
        for part in _NAME_PART.finditer(name):
            if code := language_of(part[0]):
                key = file.path.parent, name[: part.start()], name[part.end() :]
                groups.setdefault(key, {})[code] = file
    found = [group for group in groups.values() if len(group) > 1]
    alone = [file for file in files if not any(file in group.values() for group in found)]
    if len(alone) == 2:
        found.append({"1": alone[0], "2": alone[1]})
    return found


def _sides(group: dict[str, Stored], languages: Languages) -> dict[str, Path]:
    if "1" in group:
        first, second = group.values()
        if role_of(second.suffix) == SOURCE or fitting_code(languages.source, [second.suffix[1:]]):
            first, second = second, first
        return {"source": first.path, "target": second.path}
    sides = {side: group.get(fitting_code(wanted, group) or "") for side, wanted in languages}
    if missing := [getattr(languages, side) for side, file in sides.items() if not file]:
        names = " and ".join(map(str, group.values()))
        raise HalfpintError(f"{names} have no partner in {missing[0]}. Add it, or leave them out.")
    return {side: file.path for side, file in sides.items() if file}


def _languages_in(whole: Stored, options: dict[str, Any]) -> list[str]:
    """The source's first, if the file tells."""
    settings = BilingualFile.model_validate({"file": str(whole.path), **options})
    files = bilingual.members(settings)
    if groups := bilingual.sides_by_suffix(files):
        return list(groups[0])
    found = [code for file in bilingual.corpora_among(files) for code in _stated(file, settings)]
    if settings.columns:
        found = list(filter(None, (language_of(str(own)) for own in settings.columns))) or found
    pair = re.search(r"(?<![a-z])([a-z]{2,3})[-_]([a-z]{2,3})(?![a-z])", whole.path.name.lower())
    named = list(map(language_of, pair.groups())) if pair else []
    return found or [code for code in named if code and all(named)]


def _stated(file: Stored, settings: BilingualFile) -> Iterator[str]:
    contents = bilingual.contents(file, Reading(settings, UNKNOWN))
    if isinstance(contents, list):
        for table in contents:
            named = ([*filter(None, map(language_of, own))] for own in table.possible_headers())
            yield from next((codes for codes in named if len(set(codes)) > 1), [])
        return
    labels = Counter(label for unit in islice(contents, SAMPLE_UNITS) for label in unit)
    for label in labels:
        if code := language_of(label) or (
            label == SOURCE and file.suffix == ".po" and GETTEXT_SOURCE
        ):
            yield code


def _choose(found: list[str], source: str | None, target: str | None) -> Languages:
    given = [base_language(code) for code in (source, target) if code]
    codes = list(dict.fromkeys(map(base_language, found)))
    if len(codes) == 1 and not given:  # Two varieties of one language.
        codes = list(dict.fromkeys(found))
    others = [code for code in codes if code not in given]
    if len(given) < 2 and len(given) + len(others) != 2:
        problem = f"have {', '.join(codes)}" if codes else "do not name their languages"
        raise HalfpintError(f"the files {problem}. Give the two, as in --source en --target de.")
    return Languages(source=source or others.pop(0), target=target or others.pop(0))
