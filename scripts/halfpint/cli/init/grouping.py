"""Which of a user's files belong together, and what each is for, by their names."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, Literal

from halfpint.config.data import Languages
from halfpint.data.bilingual import format_of
from halfpint.data.readers.delimited import SAMPLE_LINES, find_separator
from halfpint.data.readers.labels import SOURCE, TARGET, language_of, role_of
from halfpint.data.stored import Stored
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import fitting_code
from halfpint.utils.logging import warn

Use = Literal["train", "valid", "test"]
Group = dict[str, Stored]  # Plain files, by their language or their role.

_USES: dict[Use, re.Pattern[str]] = {
    "test": re.compile(r"(news|dev)?test(s|set|data)?"),
    "valid": re.compile(r"(news)?(dev|val|valid|validation)(set|data)?"),
}
_WORD = re.compile(r"[^\W\d_]+")
_PART = re.compile(r"[^\W\d_]+|\d+")
_REGION = re.compile(r"(?<=[^a-z][a-z]{2})[-_][A-Z]{2}\b")  # As in `de_DE`.


@dataclass(frozen=True)
class Corpus:
    paths: dict[str, Path]  # By their key in the config.
    options: dict[str, Any]
    use: Use

    @property
    def name(self) -> str:
        member = f"{self.options['member']} in " if "member" in self.options else ""
        return member + " and ".join(map(str, self.paths.values()))


def is_plain(file: Stored) -> bool:
    if file.suffix == ".zip" or format_of(file):
        return False
    return not find_separator([f"{line}\n" for line in islice(file.lines(), SAMPLE_LINES)], "\t")


def in_groups(files: list[Stored]) -> list[Group]:
    """Files whose paths differ only in a language or a role. Any last two are taken in turn."""
    by_rest: dict[object, Group] = {}
    for label_of in (language_of, _role):
        for file in _ungrouped(files, by_rest):
            words = _PART.findall(_REGION.sub("", f"{file.path.parent.name}/{file.name.name}"))
            for index, word in enumerate(words):
                if label := label_of(word):
                    rest = [own for own in words[:index] + words[index + 1 :] if not _role(own)]
                    by_rest.setdefault((file.path.parent.parent, *rest), {})[label] = file
    groups = [group for group in by_rest.values() if len(group) > 1]
    if len(alone := _ungrouped(files, by_rest)) == 2:
        warn(f"their names do not tell, so {alone[0]} is taken as the source of {alone[1]}.")
        groups.append({SOURCE: alone[0], TARGET: alone[1]})
    return groups


def sides_of(group: Group, languages: Languages) -> dict[str, Path]:
    sides = {side: group.get(fitting_code(wanted, group) or side) for side, wanted in languages}
    if missing := [getattr(languages, side) for side, file in sides.items() if not file]:
        names = " and ".join(map(str, group.values()))
        raise HalfpintError(f"{names} have no partner in {missing[0]}. Add it, or leave them out.")
    return {side: file.path for side, file in sides.items() if file}


def use_of(path: PurePath, others: Sequence[PurePath]) -> Use:
    """A folder's name counts only if it sets the file apart."""
    apart = any(other.parent.name != path.parent.name for other in others)
    words = [*_WORD.findall(path.name.lower()), *[path.parent.name.lower()] * apart]
    return next(
        (use for word in words for use, own in _USES.items() if own.fullmatch(word)), "train"
    )


def split_by_use(file: Stored, use: Use, options: dict[str, Any]) -> Iterator[Corpus]:
    """An archive may hold its own test set."""
    names = [PurePath(own.name) for own in file.members() if own.member]
    uses = {f"{glob.escape(str(name.with_suffix('')))}.*": use_of(name, names) for name in names}
    if "member" in options or set(uses.values()) <= {"train"}:
        yield Corpus({"file": file.path}, options, use)
    else:
        yield from (
            Corpus({"file": file.path}, options | {"member": own}, uses[own]) for own in uses
        )


def _role(word: str) -> str | None:
    return TARGET if word.lower() in ("ref", "reference") else role_of(word)


def _ungrouped(files: list[Stored], groups: dict[object, Group]) -> list[Stored]:
    grouped = {file for group in groups.values() if len(group) > 1 for file in group.values()}
    return [file for file in files if file not in grouped]
