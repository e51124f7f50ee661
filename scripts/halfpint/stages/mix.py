"""One student's training data: references and teachers' output, mixed, augmented and encoded."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from random import Random

from halfpint.config import defaults
from halfpint.config.stages import MixSettings
from halfpint.data.augmentation import Augmenter
from halfpint.data.dataset import write_encoded
from halfpint.data.filters import Record
from halfpint.data.weights import each_weight, read_weight_runs
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_tsv, write_bytes, write_json
from halfpint.utils.iterables import reservoir_sample
from halfpint.utils.logging import info

LEXICON_PAIRS = 50_000


def mix_corpus(settings: MixSettings, vocabulary: Vocabulary, folder: Path, output: Path) -> None:
    files = {"references": folder / layout.TRAIN_PAIRS}
    runs = {"references": read_weight_runs(folder / layout.CLEANING)}
    for role in settings.roles:
        files[role] = folder / layout.distilled(role)
        runs[role] = read_weight_runs(folder / layout.distilled_counts(role))
    sizes = {part: sum(size * weight for size, weight in own) for part, own in runs.items()}
    repeats = repeats_for(sizes, settings.shares)
    random, counts = Random(f"mix {settings.seed}"), Counter(dict.fromkeys(files, 0))

    def one_copy() -> Iterator[tuple[str, Record]]:
        for part, times in repeats.items():
            for pair, weight in zip(read_tsv(files[part]), each_weight(runs[part]), strict=True):
                for _ in range(int(times * weight + random.random())):
                    yield part, pair

    augmenter, copies = None, 1
    if settings.augment:
        examples = reservoir_sample((pair for _, pair in one_copy()), LEXICON_PAIRS, settings.seed)
        augmenter = Augmenter(settings.augment, vocabulary, examples, settings.seed)
        pairs = sum(times * sizes[part] for part, times in repeats.items())
        copies = settings.augment.copies or defaults.copies(pairs)
    varied = bytearray()

    def encoded() -> Iterator[tuple[list[int], list[int]]]:
        for part, pair in (entry for _ in range(copies) for entry in one_copy()):
            text = augmenter.vary_text(pair) if augmenter else pair
            source, target = map(vocabulary.encode, text)
            pieces = augmenter.vary_pieces(source) if augmenter else source
            counts[part] += 1
            varied.append(text != pair or pieces != source)
            yield pieces, target

    write_encoded(output, encoded())
    write_bytes(output / layout.AUGMENTED, bytes(varied))
    write_json(output / layout.MIX, {"copies": copies, "pairs": counts})
    parts = ", ".join(f"{part} {count:,}" for part, count in counts.items())
    info(f"encoded {len(varied):,} pairs ({parts}); copies: {copies}; augmented: {sum(varied):,}")


def repeats_for(sizes: Mapping[str, float], shares: Mapping[str, float]) -> dict[str, float]:
    """How often each part's pairs occur: once, unless the part was given a share of the whole."""
    sizes = {part: size for part, size in sizes.items() if size and shares.get(part) != 0}
    if not sizes:
        raise HalfpintError(
            "no pairs are left to train on: every translation was dropped, and "
            "distill.references is 0. Look at the teacher's output, or raise that share."
        )
    shares = {part: share for part, share in shares.items() if part in sizes}
    free, claimed = sum(sizes[part] for part in sizes.keys() - shares), sum(shares.values())
    if free and claimed < 1:
        total = free / (1 - claimed)
    else:  # No part keeps its own size, so the shares divide what there is.
        sizes = {part: sizes[part] for part in shares}
        total = sum(sizes.values()) / claimed
    return {
        part: shares[part] * total / size if part in shares else 1 for part, size in sizes.items()
    }
