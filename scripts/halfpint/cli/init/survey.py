"""Working out the languages of a user's files, and the config's entry for each."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from halfpint.cli.init.grouping import Corpus, in_groups, is_plain, sides_of, split_by_use, use_of
from halfpint.config.corpora import BilingualFile
from halfpint.config.data import Languages
from halfpint.data import bilingual
from halfpint.data.readers import Reading
from halfpint.data.readers.labels import SOURCE, TARGET, language_of
from halfpint.data.readers.names import direction_in
from halfpint.data.stored import Stored
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, script_of

SAMPLE_UNITS = 2_000
UNKNOWN = ("und", "und")
GETTEXT_SOURCE = "en"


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
    groups = in_groups(list(filter(is_plain, files)))
    whole = [file for file in files if not any(file in group.values() for group in groups)]

    found = (
        [] if source and target else [code for own in whole for code in _languages_in(own, options)]
    )
    found += [label for group in groups for label in group if label not in (SOURCE, TARGET)]
    languages = _choose(found, source, target)
    corpora = [
        own for file in whole for own in split_by_use(file, use_of(file.path, paths), options)
    ]
    for sides in (sides_of(group, languages) for group in groups):
        corpora.append(Corpus(sides, encoding, use_of(sides["source"], paths)))
    return languages, corpora


def _languages_in(whole: Stored, options: dict[str, Any]) -> list[str]:
    """The source's first, if the file tells."""
    settings = BilingualFile.model_validate({"file": str(whole.path), **options})
    files = bilingual.members(settings)
    if groups := bilingual.sides_by_suffix(files):
        return list(groups[0])
    given = [code for own in settings.columns or () if (code := language_of(str(own)))]
    stated = (code for file in bilingual.corpora_among(files) for code in _stated(file, settings))
    return given or list(stated) or list(direction_in(whole.path.name) or ())


def _stated(file: Stored, settings: BilingualFile) -> Iterator[str]:
    contents = bilingual.contents(file, Reading(settings, UNKNOWN))
    if isinstance(contents, list):
        yield from (code for table in contents for code in table.stated_languages())
        return
    for label in dict.fromkeys(label for unit in islice(contents, SAMPLE_UNITS) for label in unit):
        if label == SOURCE and bilingual.format_of(file) == "po":
            yield GETTEXT_SOURCE
        elif code := language_of(label):
            yield code


def _choose(found: list[str], source: str | None, target: str | None) -> Languages:
    varieties: dict[str, list[str]] = {}
    for code in dict.fromkeys(found):
        varieties.setdefault(base_language(code), []).append(code)
    given = [base_language(code) for code in (source, target) if code]
    others = [
        code
        for base, own in varieties.items()
        if base not in given
        # Varieties count as one, unless their scripts differ, or they are all there is.
        for code in (
            own if len({*map(script_of, own)}) > 1 or len(varieties) == 1 < len(own) else [base]
        )
    ]
    if len(given) < 2 and len(given) + len(others) != 2:
        codes = ", ".join(dict.fromkeys(found))
        problem = f"have {codes}" if codes else "do not name their languages"
        raise HalfpintError(f"the files {problem}. Give the two, as in --source en --target de.")
    return Languages(source=source or others.pop(0), target=target or others.pop(0))
