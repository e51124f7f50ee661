"""Reading each corpus once, as the run will, to count it and to see a little of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from halfpint.cli.init.grouping import Corpus
from halfpint.config.corpora import BilingualFile, ParallelFiles
from halfpint.config.data import Cleaning, Languages
from halfpint.data.bilingual import read_bilingual
from halfpint.data.filters import Filters, Record, format_drops, word_count
from halfpint.data.readers import Pair, Reading
from halfpint.data.reading import open_text, read_aligned
from halfpint.data.swaps import SwapDetector
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

SAMPLE_PAIRS = 50_000
SHOWN_PAIRS = 3


class Census(NamedTuple):
    pairs: int
    usable: int  # After cleaning. This and the words are scaled up from the first pairs.
    target_words: float
    examples: Sequence[Record]
    choices: list[str]


def take_census(corpus: Corpus, languages: Languages) -> Census:
    stated = {key: str(path) for key, path in corpus.paths.items()} | corpus.options
    strict, choices, warnings = corpus.use != "train", list[str](), list[str]()
    both = languages.source, languages.target
    pairs: Iterator[Pair]
    if "file" in stated:
        settings = BilingualFile.model_validate(stated)
        pairs = read_bilingual(Reading(settings, both, strict, warnings, choices))
    else:
        files = ParallelFiles.model_validate(stated)
        pairs = read_aligned(open_text(files.source), open_text(files.target), strict=strict)
    sample = list(islice(pairs, SAMPLE_PAIRS))
    count = len(sample) + sum(1 for _ in pairs)
    if not any(map(all, sample)):
        raise HalfpintError(f"{corpus.name}: there are no pairs in {' and '.join(both)}.")
    swaps, filters, scale = SwapDetector(languages), Filters(Cleaning()), count / len(sample)
    faults = {pair: filters.fault(pair) for pair in swaps.watch(corpus.name, sample)}
    usable = [pair for pair, fault in faults.items() if not fault]
    if len(usable) < len(sample) / 2:
        drops = Counter(filter(None, faults.values())) + Counter(
            duplicate=len(sample) - len(faults)
        )
        warnings.append(f"cleaning will drop most of {corpus.name}: {format_drops(drops)}.")
    for warning in (*warnings, *swaps.warnings()):
        warn(warning)
    return Census(
        pairs=count,
        usable=round(scale * len(usable)),
        target_words=scale * sum(word_count(target) for _, target in usable),
        examples=(usable or sample)[:SHOWN_PAIRS],
        choices=list(dict.fromkeys(choices)),
    )
