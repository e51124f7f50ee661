"""Read each corpus once, as the run will, to count its pairs and to show a few."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from halfpint.cli.init.discovery import CorpusEntry
from halfpint.config.corpora import BilingualFile, ParallelFiles
from halfpint.config.data import Cleaning, Languages
from halfpint.data.corpora import read_pairs
from halfpint.data.filters import Filters, Record, format_drops, word_count
from halfpint.data.swap_detection import SwapDetector
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

SAMPLE_PAIRS = 50_000
EXAMPLE_PAIRS = 3


class CorpusPreview(NamedTuple):
    """A `CorpusPreview` holds a corpus's size, its first pairs, and which labels were read."""

    pairs: int
    usable_pairs: int  # After filtering. This and `target_words` are extrapolated from a sample.
    target_words: float
    examples: Sequence[Record]
    chosen_sides: list[str]


def preview_corpus(corpus: CorpusEntry, languages: Languages) -> CorpusPreview:
    """Read the whole corpus, filter its first pairs, and print any warnings."""
    entry = {key: str(path) for key, path in corpus.paths.items()} | corpus.options
    settings = (BilingualFile if "file" in entry else ParallelFiles).model_validate(entry)
    strict, chosen_sides, warnings = corpus.split != "train", list[str](), list[str]()
    pairs = read_pairs(settings, languages, warnings, strict=strict, chosen_sides=chosen_sides)
    detector, filters = SwapDetector(languages), Filters(Cleaning())
    pairs = detector.observe(corpus.name, pairs)
    sample = list(islice(pairs, SAMPLE_PAIRS))
    total = len(sample) + sum(1 for _ in pairs)
    if not any(map(all, sample)):
        codes = f"{languages.source} and {languages.target}"
        raise HalfpintError(f"{corpus.name}: there are no pairs in {codes}.")
    reasons = {pair: filters.drop_reason(pair) for pair in sample}
    usable = [pair for pair, reason in reasons.items() if not reason]
    if len(usable) < len(sample) / 2:
        drops = Counter(filter(None, reasons.values()))
        drops["duplicate"] = len(sample) - len(reasons)
        warnings.append(f"cleaning will drop most of {corpus.name}: {format_drops(drops)}.")
    for warning in (*warnings, *detector.warnings()):
        warn(warning)
    scale = total / len(sample)
    return CorpusPreview(
        pairs=total,
        usable_pairs=round(scale * len(usable)),
        target_words=scale * sum(word_count(target) for _, target in usable),
        examples=(usable or sample)[:EXAMPLE_PAIRS],
        chosen_sides=list(dict.fromkeys(chosen_sides)),
    )
