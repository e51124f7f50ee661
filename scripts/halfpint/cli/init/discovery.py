"""Work out which of a user's files belong together, their languages, and the split of each."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from halfpint.cli.init.monolingual import (
    is_named_monolingual,
    named_languages,
    side_of,
    texts_among,
)
from halfpint.config.corpora import BilingualFile
from halfpint.config.data import Languages
from halfpint.data import bilingual
from halfpint.data.archives import is_archive
from halfpint.data.bilingual import Group
from halfpint.data.file_formats import detect_format, is_sgml, refuse_unsupported
from halfpint.data.input_file import InputFile
from halfpint.data.keyed_text import RESOURCE_SUFFIXES
from halfpint.data.readers import ReadContext
from halfpint.data.readers.labels import (
    SOURCE,
    TARGET,
    WORD,
    MissingSidesError,
    language_of,
    role_of,
)
from halfpint.data.readers.path_languages import language_pair_in_name
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import size_of
from halfpint.utils.languages import base_language, fitting_code, script_of
from halfpint.utils.logging import warn

Split = Literal["train", "mono.source", "mono.target", "valid", "test"]  # Keys under `data`.
MONOLINGUAL_SPLITS: dict[str, Split] = {"source": "mono.source", "target": "mono.target"}

SAMPLE_UNITS = 2_000  # Languages are detected from this many first translation units.
FEW_FILES = 8
UNDETERMINED = ("und", "und")
GETTEXT_SOURCE = "en"  # A PO file seldom names its source language.
_SPLIT_NAMES: dict[Split, re.Pattern[str]] = {
    "test": re.compile(r"(news|dev)?test(s|set|data)?|tst"),
    "valid": re.compile(r"(news)?(dev|val|valid|validation)(set|data)?"),
}
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
_REGION = re.compile(r"(?<=[^a-z][a-z]{2})[-_][A-Z]{2}\b")  # As in `de_DE`.


class UnknownLanguagesError(HalfpintError):
    """The files do not name exactly two languages."""


class CorpusEntry(NamedTuple):
    """A `CorpusEntry` is one corpus in the config's `data` section."""

    paths: dict[str, Path]  # By config key: `file`, `path`, or `source` and `target`.
    options: dict[str, Any]
    split: Split

    @property
    def name(self) -> str:
        member = f"{self.options['member']} in " if "member" in self.options else ""
        return member + " and ".join(map(str, self.paths.values()))


def discover_corpora(
    paths: Sequence[Path],
    source: str | None,
    target: str | None,
    options: dict[str, Any],
    *,
    has_parent: bool = False,
) -> tuple[Languages, list[CorpusEntry]]:
    """Return the language pair and the corpora. Plain text takes only `encoding` of `options`.

    A file of one language that has no partner is monolingual text. For a parent, it is source text.
    """
    _check_files(paths)
    encoding = _encoding_of(options)
    files = [InputFile(path, **encoding) for path in dict.fromkeys(paths)]
    if has_parent and options == encoding:  # The other options are for tables.
        files = [text for file in files for text in _source_texts_in(file)]
    for file in files:
        if not (is_archive(file.path) or detect_format(file) or is_sgml(file)):
            refuse_unsupported(file)
    plain_files = list(filter(_is_plain_text, files))
    named_texts = list(filter(is_named_monolingual, plain_files))
    if len(named_texts) == len(files):  # With nothing else to train on, these may be the corpus.
        named_texts = []
    groups = _group_parallel_files([file for file in plain_files if file not in named_texts])
    lone_files = _ungrouped(plain_files, groups)
    if not has_parent:
        leftovers = [file for file in lone_files if file not in named_texts]
        has_corpus = len(lone_files) < len(files)
        lone_files = named_texts + (texts_among(leftovers) if has_corpus else [])
        groups += _pair_leftovers([file for file in leftovers if file not in lone_files])
    bilingual_files = [file for file in _ungrouped(files, groups) if file not in lone_files]

    to_inspect = [] if source and target else bilingual_files
    codes = [code for file in to_inspect for code in _detect_languages(file, options)]
    codes += [
        label for group in groups for label in _codes_of(group) if label not in (SOURCE, TARGET)
    ]
    languages = _choose_languages(codes, source, target)
    corpora = [entry for file in bilingual_files for entry in _entries(file, paths, options)]
    for sides in (_source_and_target(group, languages) for group in groups):
        corpora.append(CorpusEntry(sides, encoding, _split_of(sides["source"], paths)))
    if has_parent:
        _check_source_texts(lone_files, languages)
    for file in lone_files:
        if (split := _split_of(file.path, paths)) != "train":
            if not has_parent:
                raise HalfpintError(
                    f"{file} is named as data.{split}, but has no translation. Add that under "
                    "the same name, or leave it out."
                )
            warn(f"{file} has no translation, so it is trained on, and is not data.{split}.")
        corpora += monolingual_entries(
            [file.path], "source" if has_parent else side_of(file, languages), options
        )
    return languages, corpora


def monolingual_entries(
    paths: Sequence[Path], side: str, options: dict[str, Any]
) -> list[CorpusEntry]:
    """Return the entries of plain-text files in the source or in the target language."""
    _check_files(paths)
    return [
        CorpusEntry({"path": path}, _encoding_of(options), MONOLINGUAL_SPLITS[side])
        for path in paths
    ]


def _check_files(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise HalfpintError(f"{path} is not a file. Name each file, as in corpus/*.tmx.")
        if not size_of(path):
            raise HalfpintError(f"{path} is empty. Leave it out.")


def _encoding_of(options: dict[str, Any]) -> dict[str, Any]:
    return {key: options[key] for key in options.keys() & {"encoding"}}


def _check_source_texts(files: list[InputFile], languages: Languages) -> None:
    """Refuse files with no partner that may be translations, as the parent would get those too."""
    source, target = languages.source, languages.target
    named = [named_languages(file) for file in files]
    for file, codes in zip(files, named, strict=True):
        if base_language(target) in codes and base_language(source) not in codes:
            raise HalfpintError(
                f"{file} is named for {target}, and the model translates from {source}. "
                f"Add its {source} side, under the same name, or leave it out."
            )
        if (code := language_of(file.suffix)) and base_language(source) not in codes:
            warn(f"{file} is named for {code}, but is taken as text in {source}.")
    if len(files) == 2 and not all(base_language(source) in codes for codes in named):
        first, second = (sum(1 for _ in file.lines()) for file in files)
        if first == second:
            raise HalfpintError(
                f"{files[0]} and {files[1]} both have {first:,} lines, so one may translate the "
                f"other. If so, end their names in .{source} and .{target}; if not, end both in "
                f".{source}."
            )


def _source_texts_in(file: InputFile) -> list[InputFile]:
    """Return the files of a folder that holds text with no translations, and else just `file`."""
    members = file.members() if is_archive(file.path) else []
    if not members or not all(map(bilingual.is_plain_text, members)):
        return [file]
    if bilingual.group_parallel_members(members):
        return [file]
    if not file.path.is_dir():
        raise HalfpintError(f"{file} holds source text alone. Unpack it, and name the folder.")
    return [replace(file, path=file.path / member.name) for member in members]


def _is_plain_text(file: InputFile) -> bool:
    return not is_archive(file.path) and bilingual.is_plain_text(file)


def _group_parallel_files(files: list[InputFile]) -> list[Group]:
    """Group files whose paths differ only in a language or a role."""
    by_stem: dict[object, Group] = {}
    for label_of in (language_of, _role):
        for file in _ungrouped(files, by_stem.values()):
            name = _REGION.sub("", f"{file.path.parent.name}/{file.name.name}")
            for index, word in enumerate(words := _WORD_OR_NUMBER.findall(name)):
                if label := label_of(word):
                    stem = [part for part in words[:index] + words[index + 1 :] if not _role(part)]
                    by_stem.setdefault((file.path.parent.parent, *stem), {})[label] = file
    return [group for group in by_stem.values() if len(group) > 1]


def _pair_leftovers(files: list[InputFile]) -> list[Group]:
    if len(rest := [file for file in files if not detect_format(file)]) != 2:
        return []
    warn(f"the names give no language, so {rest[0]} is taken as the source of {rest[1]}.")
    return [{SOURCE: rest[0], TARGET: rest[1]}]


def _role(word: str) -> str | None:
    return TARGET if word.lower() in ("ref", "reference") else role_of(word)


def _ungrouped(files: list[InputFile], groups: Iterable[Group]) -> list[InputFile]:
    grouped = {file for group in groups if len(group) > 1 for file in group.values()}
    return [file for file in files if file not in grouped]


def _source_and_target(group: Group, languages: Languages) -> dict[str, Path]:
    sides = {side: group.get(fitting_code(code, group) or side) for side, code in languages}
    if missing := [getattr(languages, side) for side, file in sides.items() if not file]:
        names = " and ".join(map(str, group.values()))
        raise HalfpintError(f"{names} have no partner in {missing[0]}. Add it, or leave them out.")
    return {side: file.path for side, file in sides.items() if file}


def _split_of(path: PurePath, all_paths: Sequence[PurePath]) -> Split:
    """Return the split that the file's name shows, or its folder's, if the folders differ."""
    words = WORD.findall(path.name.lower())
    # Catalogues are named after programs, such as `dpkg-dev`, and among many files any word occurs.
    is_catalogue = bool({".po", ".mo"} & set(path.suffixes))
    has_train = any("train" in WORD.findall(other.name.lower()) for other in all_paths)
    if is_catalogue or (len(all_paths) > FEW_FILES and not has_train):
        words = [part.rstrip("0123456789") for part in path.name.lower().split(".")]
    if any(other.parent.name != path.parent.name for other in all_paths):
        words.append(path.parent.name.lower())
    splits = (key for word in words for key, name in _SPLIT_NAMES.items() if name.fullmatch(word))
    return next(splits, "train")


def _entries(file: InputFile, paths: Sequence[Path], options: dict[str, Any]) -> list[CorpusEntry]:
    """Return a bilingual file's entry, or one per corpus for an archive with a dev or test set."""
    names = [PurePath(member.name) for member in file.members() if member.member]
    splits = {
        f"{glob.escape(str(name.with_suffix('')))}.*": _split_of(name, names) for name in names
    }
    if "member" in options or set(splits.values()) <= {"train"}:
        return [CorpusEntry({"file": file.path}, options, _split_of(file.path, paths))]
    return [
        CorpusEntry({"file": file.path}, options | {"member": pattern}, split)
        for pattern, split in splits.items()
    ]


def _detect_languages(file: InputFile, options: dict[str, Any]) -> list[str]:
    """Return a bilingual file's language codes, the source's first if the file shows which."""
    settings = BilingualFile.model_validate({"file": str(file.path), **options})
    members = bilingual.select_members(settings)
    if groups := bilingual.group_parallel_members(members):
        return _codes_of(groups[0])
    in_columns = [code for column in settings.columns or () if (code := language_of(str(column)))]
    corpora = bilingual.corpus_files(members)
    declared: list[str] = []
    for corpus in corpora:
        with suppress(MissingSidesError):  # Reading its pairs will say so.
            declared += _declared_codes(corpus, settings)
    return in_columns or declared or list(language_pair_in_name(file.path.name) or ())


def _codes_of(group: Group) -> list[str]:
    """Return the languages of parallel files, the source's first if their names show which."""

    def rank(code: str) -> tuple[bool, bool, bool]:
        words = WORD.findall(group[code].name.name)
        # A program's strings are mostly written in English.
        is_translated = group[code].suffix in RESOURCE_SUFFIXES and base_language(code) != "en"
        # Members come in no order of the user's, so `train.en-de.de` is taken as the target.
        pair = (group[code].member and language_pair_in_name(group[code].name.stem)) or ("", "")
        return is_translated, TARGET in map(_role, words), code == pair[1]

    return sorted(group, key=rank)


def _declared_codes(file: InputFile, settings: BilingualFile) -> Iterator[str]:
    """Yield the language codes in a file's table headers, or in its first units' labels."""
    contents = bilingual.read_units_or_tables(file, ReadContext(settings, UNDETERMINED))
    if isinstance(contents, list):
        yield from (code for table in contents for code in table.declared_languages())
        return
    # A unit that lacks a language does not show which is the source, so the fullest come first.
    units = sorted(islice(contents, SAMPLE_UNITS), key=lambda unit: len(unit) < 2)
    for label in dict.fromkeys(label for unit in units for label in unit):
        if label == SOURCE and detect_format(file) in ("po", "mo"):
            yield GETTEXT_SOURCE
        elif code := language_of(label):
            yield code


def _choose_languages(codes: list[str], source: str | None, target: str | None) -> Languages:
    """Fill in a missing `source` or `target` from the files' codes, or raise if it is ambiguous."""
    by_base: dict[str, list[str]] = {}
    for code in dict.fromkeys(codes):
        by_base.setdefault(base_language(code), []).append(code)
    fixed = [base_language(code) for code in (source, target) if code]
    candidates: list[str] = []
    for base, varieties in by_base.items():
        # Varieties count as one language, unless their scripts differ or there is no other.
        scripts_differ = len(set(map(script_of, varieties))) > 1
        are_distinct = scripts_differ or (len(by_base) == 1 and len(varieties) > 1)
        if base not in fixed:
            candidates += varieties if are_distinct else [base]
    if len(fixed) < 2 and len(fixed) + len(candidates) != 2:
        listed = ", ".join(dict.fromkeys(codes))
        problem = f"have {listed}" if listed else "do not name their languages"
        raise UnknownLanguagesError(
            f"the files {problem}. Give the two, as in --source en --target de."
        )
    return Languages(source=source or candidates.pop(0), target=target or candidates.pop(0))
