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

PAIRS_TO_FILTER = 50_000  # The filters' effect on these first pairs is extrapolated to the rest.
PAIRS_TO_PRINT = 3


class CorpusPreview(NamedTuple):
    """A `CorpusPreview` is what `init` tells the user about a corpus, and sizes the model by."""

    pair_count: int
    usable_pair_count: int  # An estimate of how many pass the filters.
    target_word_count: float  # An estimate, for the usable pairs.
    first_pairs: Sequence[Record]
    selected_columns: list[str]  # Or language tags: `columns 2 and 3`, or `en-GB and de-DE`.


def preview_corpus(corpus: CorpusEntry, languages: Languages) -> CorpusPreview:
    """Read the whole corpus, filter its first pairs, and print any warnings."""
    entry = {key: str(path) for key, path in corpus.paths.items()} | corpus.options
    settings = (BilingualFile if "file" in entry else ParallelFiles).model_validate(entry)
    warnings: list[str] = []
    columns: list[str] = []  # The reader appends to both lists.
    strict = corpus.split != "train"
    pairs = read_pairs(settings, languages, warnings, strict=strict, selected_columns=columns)
    detector = SwapDetector(languages)
    pairs = detector.observe(corpus.name, pairs)
    sample = list(islice(pairs, PAIRS_TO_FILTER))
    pair_count = len(sample) + sum(1 for _ in pairs)
    if not any(source and target for source, target in sample):
        codes = f"{languages.source} and {languages.target}"
        raise HalfpintError(f"{corpus.name}: there are no pairs in {codes}.")
    filters = Filters(Cleaning())
    reasons = {pair: filters.drop_reason(pair) for pair in sample}
    usable = [pair for pair, reason in reasons.items() if not reason]
    if len(usable) < len(sample) / 2:
        drops = Counter(filter(None, reasons.values()))
        drops["duplicate"] = len(sample) - len(reasons)
        warnings.append(f"cleaning will drop most of {corpus.name}: {format_drops(drops)}.")
    for warning in (*warnings, *detector.warnings()):
        warn(warning)
    scale = pair_count / len(sample)
    return CorpusPreview(
        pair_count=pair_count,
        usable_pair_count=round(scale * len(usable)),
        target_word_count=scale * sum(word_count(target) for _, target in usable),
        first_pairs=(usable or sample)[:PAIRS_TO_PRINT],
        selected_columns=list(dict.fromkeys(columns)),
    )
