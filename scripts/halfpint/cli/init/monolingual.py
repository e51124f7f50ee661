"""Tell which of a user's plain-text files are monolingual, and in which of the two languages."""

from collections.abc import Sequence

from halfpint.config.data import Languages
from halfpint.data.file_formats import detect_format
from halfpint.data.input_file import InputFile
from halfpint.data.readers.labels import WORD, language_of
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language

MONOLINGUAL_WORDS = {"mono", "monolingual"}


def is_named_monolingual(file: InputFile) -> bool:
    """Return whether its name or its folder's says so. Two such files are never a corpus."""
    words = WORD.findall(f"{file.path.parent.name} {file.name.name}".lower())
    return bool(MONOLINGUAL_WORDS.intersection(words))


def texts_among(lone_files: Sequence[InputFile]) -> list[InputFile]:
    """Return those of the files with no partner by name that are taken as monolingual text."""
    texts = [file for file in lone_files if not detect_format(file)]
    # Two files may be each other's partners, unless they are named as `news.en` and `wiki.de` are.
    if len(texts) == 2 and not all(map(named_languages, texts)) and have_equal_lengths(*texts):
        return []
    return texts


def side_of(file: InputFile, languages: Languages) -> str:
    """Return `source` or `target`, as the file's name shows, or raise."""
    named = named_languages(file)
    if len(sides := [side for side, code in languages if base_language(code) in named]) > 1:
        last = language_of(file.suffix)  # As in `news.en-de.de`.
        sides = [
            side for side, code in languages if last and base_language(code) == base_language(last)
        ]
    if len(sides) != 1:
        raise HalfpintError(
            f"{file} has no translation, and its name does not say whether it is in "
            f"{languages.source} or in {languages.target}. Give it as --mono-source or "
            "--mono-target, add its translation under the same name, or leave it out."
        )
    return sides[0]


def named_languages(file: InputFile) -> set[str]:
    # A first word, as in `my-text.txt`, is seldom a code, unless it is the whole name.
    words = [file.name.stem, *WORD.findall(file.name.name)[1:]]
    return {base_language(code) for word in words if (code := language_of(word))}


def have_equal_lengths(first: InputFile, second: InputFile) -> bool:
    return sum(1 for _ in first.lines()) == sum(1 for _ in second.lines())
