"""Reading each corpus once, as the run will, to count it and to see a little of it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from halfpint.config.corpora import BilingualFile, ParallelFiles
from halfpint.config.data import Cleaning, Languages
from halfpint.data.bilingual import read_bilingual
from halfpint.data.filters import Filters, word_count
from halfpint.data.formats import Pair, Reading
from halfpint.data.reading import open_text, read_aligned
from halfpint.messages import HalfpintError, warn
from halfpint.starting.survey import Corpus

SAMPLE_PAIRS = 50_000
SHOWN_PAIRS = 3


class Census(NamedTuple):
    pairs: int
    usable: int  # After cleaning. This and the words are scaled up from the first pairs.
    target_words: float
    examples: list[Pair]
    choices: list[str]


def take_census(corpus: Corpus, languages: Languages) -> Census:
    stated = {key: str(path) for key, path in corpus.paths.items()} | corpus.options
    strict, choices, warnings = corpus.use != "train", list[str](), list[str]()
    pairs: Iterator[Pair]
    if "file" in stated:
        both = languages.source, languages.target
        settings = BilingualFile.model_validate(stated)
        pairs = read_bilingual(Reading(settings, both, strict, warnings, choices))
    else:
        files = ParallelFiles.model_validate(stated)
        pairs = read_aligned(open_text(files.source), open_text(files.target), strict=strict)
    sample = list(islice(pairs, SAMPLE_PAIRS))
    count = len(sample) + sum(1 for _ in pairs)
    if not any(map(all, sample)):
        raise HalfpintError(f"{' and '.join(map(str, corpus.paths.values()))}: there are no pairs.")
    for warning in warnings:
        warn(warning)
    filters, scale = Filters(Cleaning()), count / len(sample)
    usable = [pair for pair in dict.fromkeys(sample) if not filters.fault(pair)]
    return Census(
        pairs=count,
        usable=round(scale * len(usable)),
        target_words=scale * sum(word_count(target) for _, target in usable),
        examples=(usable or sample)[:SHOWN_PAIRS],
        choices=list(dict.fromkeys(choices)),
    )
