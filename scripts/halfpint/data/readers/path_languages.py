"""Read the languages that a corpus file's path states, for files that do not state them inside."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath

from babel.languages import get_official_languages

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair
from halfpint.data.readers.labels import WORD, MissingSidesError, language_of
from halfpint.utils.languages import base_language

_LOCALE_AT_END = re.compile(r"[-_]([a-z]{2}(?:[-_][A-Z]{2})?)$")


def language_pair_in_name(name: str, languages: Sequence[str] = ()) -> Pair | None:
    """Return the languages in `news.de-en.tsv` or `German-English.csv`. `pt-BR` is no pair.

    The run's own `languages` are also recognized in `deen`, `de.en` and `de_to_en`.
    """
    words = [word for word in WORD.finditer(name) if word[0].lower() != "to"]
    if len(own := [*dict.fromkeys(map(base_language, languages))]) == 2:
        for first, second in (own, own[::-1]):
            if re.search(rf"(?<![a-z]){first}(\.|[-_ ]to[-_ ]|To)?{second}(?![a-z])", name, re.I):
                return first, second
    for first_word, second_word in pairwise(words):
        joiner = name[first_word.end() : second_word.start()].lower()
        source = language_of(first_word[0], languages)
        target = language_of(second_word[0], languages)
        is_region = second_word[0].isupper() and not first_word[0].isupper()
        if re.fullmatch("[-_2]|[-_ ]to[-_ ]", joiner) and source and target and not is_region:
            return (source, target) if base_language(source) != base_language(target) else None
    return None


def locale_in_path(file: InputFile) -> str | None:
    """Return the locale in a path such as `fr.po`, `messages.fr.xlf` or `fr/LC_MESSAGES/app.po`.

    Among the members of an archive or a folder, `fr/app.po` and `app-fr_FR.po` count too.
    """
    folders = PurePath(file.path.absolute(), file.member or "").parent.parts
    candidates = [*(folders[-2:-1] if folders[-1:] == ("LC_MESSAGES",) else ())]
    candidates.append(file.name.stem.rpartition(".")[2])
    if file.member and not language_pair_in_name(file.name.name):
        candidates += _LOCALE_AT_END.findall(file.name.stem)
        candidates += [
            name for name in file.name.parent.parts[-1:] if not language_pair_in_name(name)
        ]
    return next(filter(language_of, candidates), None)


def check_path_languages(file: InputFile, languages: Pair, *, has_roles: bool) -> None:
    """Raise if the path of a file without languages inside contradicts the run's.

    `has_roles` says that it calls its sides source and target.
    """
    own, problem = [*map(base_language, languages)], None
    names = file.name.name, PurePath(file.member or "").parent.name
    pairs = (language_pair_in_name(name, languages) for name in names)
    if pair := next(filter(None, pairs), None):
        named = [*map(base_language, pair)]
        mentioned = {language_of(word, languages) for word in WORD.findall(names[0])}
        if named[::-1] == own and has_roles:
            problem = " to ".join(pair)
        elif _is_other_pair(named, own) and not mentioned >= {*own}:
            problem = " and ".join(pair)
    elif file.member and (locale := locale_in_path(file)):
        # Most words of three letters, such as `new`, are the code of some rare language.
        is_other = base_language(locale) not in own and len(base_language(locale)) == 2
        problem = locale if is_other else None
    if problem:
        raise MissingSidesError(
            f"{file} is named for {problem}, but `languages` go from {' to '.join(languages)}. "
            "Check them, or name its two texts with `columns: [SOURCE, TARGET]`."
        )


def _is_other_pair(named: list[str], own: list[str]) -> bool:
    """Return whether two codes are another pair of languages, and no locale such as `pt-br`."""
    official = get_official_languages(named[1].upper(), regional=True, de_facto=True)
    is_locale = named[0] in {code.partition("_")[0] for code in official}
    return len({*named} & {*own}) == 1 and max(map(len, named)) == 2 and not is_locale
