"""Read a user's glossary or translation memory, in any corpus format, or a glossary in TBX."""

from collections.abc import Iterator
from pathlib import Path

from halfpint.config.corpora import BilingualFile
from halfpint.data.bilingual import is_plain_text, read_bilingual
from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_normalized
from halfpint.data.readers import Pair, ReadContext, tbx
from halfpint.text.glossary import Glossary
from halfpint.text.lines import UNDECODABLE
from halfpint.utils.errors import HalfpintError

MAX_NAMED_CONFLICTS = 5
MAX_TERM_CHARACTERS = 200


def read_glossary(path: Path, languages: Pair) -> Glossary:
    """Read a glossary. Raise if it gives a source term several target terms."""
    targets: dict[str, dict[str, None]] = {}
    for source, target in _read_pairs(path, languages, holds_terms=True):
        if max(len(source), len(target)) > MAX_TERM_CHARACTERS:
            raise HalfpintError(
                f"{path}: the entry that begins {source[:40]!r} has over {MAX_TERM_CHARACTERS} "
                "characters. Give whole sentences as a translation memory, with --memory."
            )
        targets.setdefault(source, {})[target] = None
    if conflicts := [(source, [*terms]) for source, terms in targets.items() if len(terms) > 1]:
        named = [f"{source!r} is {' and '.join(map(repr, terms))}" for source, terms in conflicts]
        others = len(named) - MAX_NAMED_CONFLICTS
        raise HalfpintError(
            f"{path} has conflicting entries: {'; '.join(named[:MAX_NAMED_CONFLICTS])}"
            f"{f'; and {others:,} more' if others > 0 else ''}. Keep one target for each term."
        )
    return Glossary((source, next(iter(terms))) for source, terms in targets.items())


def read_memory(path: Path, languages: Pair) -> dict[str, str]:
    """Return each source's approved translation, in its layout. Of several, the last wins."""
    return dict(_read_pairs(path, languages, holds_terms=False))


def _read_pairs(path: Path, languages: Pair, *, holds_terms: bool) -> Iterator[Pair]:
    if not path.exists():
        raise HalfpintError(f"{path} does not exist. Give a TSV, CSV, TMX or other corpus file.")
    if (file := InputFile(path)).suffix == ".tbx":
        pairs = tbx.read_terms(file, languages)
    elif holds_terms and file.suffix == ".txt" and is_plain_text(file):  # These stay as they are.
        pairs = ((term, term) for term in read_normalized(file, strict=True))
    else:
        settings = BilingualFile.model_validate({"file": str(path.absolute())})
        pairs = read_bilingual(
            ReadContext(
                settings,
                languages,
                strict=True,
                holds_terms=holds_terms,
                keeps_layout=not holds_terms,
            )
        )
    for source, target in pairs:
        if UNDECODABLE in (source, target):
            raise HalfpintError(f"{path} is not valid UTF-8. Save it in that encoding.")
        if source and target:
            yield source, target
