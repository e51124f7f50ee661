"""Compare the languages in plain-text files' names with the config's, to catch swapped files."""

import re
from functools import cache
from pathlib import PurePath

from halfpint.config.corpora import ParallelFiles, TextFile
from halfpint.config.data import Data, Languages
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language
from halfpint.utils.logging import warn

_WORD = re.compile(r"[^\W\d_]+")


def check_file_names(data: Data, languages: Languages) -> None:
    """Raise if a file's name says that it is in the language of the other side."""
    source, target = expected = base_language(languages.source), base_language(languages.target)
    if source == target:
        return
    pair = f"`languages` go from {languages.source} to {languages.target}"
    for key, corpus in data.corpora.items():
        if not isinstance(corpus, ParallelFiles):
            continue
        if not (named := languages_in_names(corpus.source, corpus.target)):
            continue
        files = f"the source is {_shown(corpus.source)} and the target {_shown(corpus.target)}"
        if named[0] == target or named[1] == source:
            raise HalfpintError(
                f"{key}: {files}, but {pair}. Swap the two files or the two languages, or, if "
                "their names mislead, rename them."
            )
        if named != expected and (named[0] == source or named[1] == target):
            warn(f"{key}: {files}, but {pair}. Check that these are the right files.")
    for (side, mono_files), other in zip(data.mono, (target, source), strict=True):
        for file in (text for text in mono_files if isinstance(text, TextFile)):
            if {*filter(None, map(_language, _WORD.findall(file.name)[1:]))} == {other}:
                raise HalfpintError(
                    f"data.mono.{side}: {_shown(file)} is named for the other language, as {pair}. "
                    "Move it to the other side, or, if its name misleads, rename it."
                )


def languages_in_names(first: TextFile, second: TextFile) -> tuple[str, str] | None:
    """Return the languages by which two paths differ, as `a.de-en.en` and `a.de-en.de` do."""
    words = [_WORD.findall(_shown(file))[::-1] for file in (first, second)]
    differing = [(_language(a), _language(b)) for a, b in zip(*words, strict=False) if a != b]
    if len(words[0]) != len(words[1]):
        differing = differing[:1]  # Further from the end, the words no longer line up.
    pairs = [(source, target) for source, target in differing if source and target]
    # In `pt_BR` and `de_DE`, the languages come before the regions.
    return pairs[-1 if _has_regions(first) else 0] if pairs else None


def _has_regions(file: TextFile) -> bool:
    return bool(re.search(r"(?<![A-Za-z])[a-z]{2}[-_][A-Z]{2}\b", file.name))


def _shown(file: TextFile) -> str:
    return str(PurePath(file.path.parent.name, file.name)) if file.path else file.name


def _language(word: str) -> str | None:
    """Return the code of a language that a word abbreviates, or names in English."""
    codes_by_name = _english_names()
    code = base_language(word.lower()) if len(word) <= 3 else codes_by_name.get(word.lower())
    return code if code in codes_by_name.values() else None


@cache
def _english_names() -> dict[str, str]:
    from babel import Locale

    return {name.lower(): code for code, name in Locale("en").languages.items()}
