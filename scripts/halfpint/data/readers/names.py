"""What a file's name says of its languages, for files that say nothing themselves."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath

from halfpint.data.readers import Pair
from halfpint.data.readers.labels import language_of
from halfpint.data.stored import Stored
from halfpint.utils.languages import base_language

_WORD = re.compile(r"[^\W\d_]+")


def direction_in(name: str, own: Sequence[str] = ()) -> Pair | None:
    """As in `news.de-en.tsv`, or `German-English.csv`. `pt-BR` is one language."""
    for first, second in pairwise(_WORD.finditer(name)):
        joined = name[first.end() : second.start()] in ("-", "_", "2")
        is_region = second[0].isupper() and not first[0].isupper()
        source, target = language_of(first[0], own), language_of(second[0], own)
        if joined and source and target and not is_region:
            return (source, target) if base_language(source) != base_language(target) else None
    return None


def locale_of(file: Stored) -> str | None:
    """As in `fr.po`, `messages.fr.xlf` or `fr/LC_MESSAGES/app.po`."""
    folders = PurePath(file.member or file.path.absolute()).parent.parts
    in_tree = folders[-2:-1] if folders[-1:] == ("LC_MESSAGES",) else ()
    return next(filter(language_of, (*in_tree, file.name.stem.rpartition(".")[2])), None)
