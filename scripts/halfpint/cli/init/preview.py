"""Read each corpus once, as the run will, to count its pairs and to show a few."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from halfpint.cli.init.discovery import MONOLINGUAL_SPLITS, CorpusEntry
from halfpint.config.corpora import BilingualFile, ParallelFiles, TextFile
from halfpint.config.data import Cleaning, Languages
from halfpint.data.corpora import Stream, read_monolingual, read_pairs
from halfpint.data.filters import Filters, Record, format_drops, word_count
from halfpint.data.pretokenized import warn_if_tokenized
from halfpint.data.swap_detection import SwapDetector
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

PAIRS_TO_FILTER = 50_000  # The filters' effect on these first pairs is extrapolated to the rest.
PAIRS_TO_PRINT = 3


def preview_corpus(
    corpus: CorpusEntry, languages: Languages, *, examples: bool
) -> tuple[int, float]:
    """Print the corpus's size, any warnings, and with `examples` its first pairs.

    Monolingual text counts as pairs of one side. Return estimates of how many pairs pass the
    filters, and of how many target words those have.
    """
    warnings: list[str] = []
    # The reader adds the columns or language tags it selects: `columns 2 and 3`, `en-GB and de`.
    columns: list[str] = []
    entry = {key: str(path) for key, path in corpus.paths.items()} | corpus.options
    detector, unit, codes = SwapDetector(languages), "pairs", [languages.source, languages.target]
    if corpus.split in MONOLINGUAL_SPLITS.values():
        side: Stream = "source" if corpus.split == "mono.source" else "target"
        unit, codes = "lines", [getattr(languages, side)]
        lines = read_monolingual(TextFile.model_validate(entry), side, languages, warnings)
        pairs: Iterator[Record] = ((line,) for line in lines)
    else:
        settings = (BilingualFile if "file" in entry else ParallelFiles).model_validate(entry)
        strict = corpus.split != "train"
        pairs = read_pairs(settings, languages, warnings, strict=strict, selected_columns=columns)
        pairs = detector.observe(corpus.name, pairs)
    pairs = warn_if_tokenized(corpus.name, pairs, warnings)
    sample = list(islice(pairs, PAIRS_TO_FILTER))
    pair_count = len(sample) + sum(1 for _ in pairs)
    if not any(map(all, sample)):
        raise HalfpintError(f"{corpus.name}: there are no {unit} in {' and '.join(codes)}.")
    filters = Filters(Cleaning())
    reasons = {pair: filters.drop_reason(pair) for pair in sample}
    usable = [pair for pair, reason in reasons.items() if not reason]
    if len(usable) < len(sample) / 2:
        drops = Counter(filter(None, reasons.values()))
        drops["duplicate"] = len(sample) - len(reasons)
        warnings.append(f"cleaning will drop most of {corpus.name}: {format_drops(drops)}.")
    for warning in (*warnings, *detector.warnings()):
        warn(warning)

    first_choices = list(dict.fromkeys(columns))[:3]
    origin = f", from {'; '.join(first_choices)}" if columns else ""
    print(f"{corpus.name}: {pair_count:,} {unit} for data.{corpus.split}{origin}")
    for pair in (usable or sample)[: PAIRS_TO_PRINT * examples]:
        for code, text in zip(codes, pair, strict=True):
            print(f"  {code}: {text if len(text) < 100 else text[:99] + '…'}")
        if len(pair) > 1:
            print(flush=True)
    scale = pair_count / len(sample)
    return round(scale * len(usable)), scale * sum(word_count(pair[-1]) for pair in usable)
