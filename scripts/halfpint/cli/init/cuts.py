"""Choose how far to cut a parent down, for a limit on its size and an engine to run it."""

import json
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from halfpint.config.pruning import Prune
from halfpint.config.shortlist import ShortlistSizes
from halfpint.converters import BERGAMOT_MULTIPLES, CTRANSLATE2_POSITIONS, incompatibilities
from halfpint.formats.architecture import Architecture
from halfpint.formats.layout import ExportTarget
from halfpint.formats.model_file import ModelFile, weight_bytes
from halfpint.formats.variants import Bits
from halfpint.pruning.vocabulary import min_vocab_size, trim_vocabulary
from halfpint.utils.errors import HalfpintError

DEFAULT_COMPRESSION = 10  # With no limit, the int8 student is this much smaller than fp32.
HEADER_BYTES_PER_TENSOR = 250
EXPORT_CONFIG_BYTES = 4_000
LONGER_PIECE_BYTES = 4  # The text's own pieces may be so much longer than the parent's commonest.


class Limits(NamedTuple):
    """A student keeps at most this much of its parent."""

    vocab_size: int
    head_share: float
    feed_forward_ratio: int  # To the width.
    encoder_layers: int
    decoder_layers: int


# From mild to severe. The decoder goes first, as it sets the latency, but it keeps two layers: at
# the same size, a narrower model heals far better than one with a single decoder layer.
CUTS = [
    Limits(32_000, 1, 4, 6, 2),
    Limits(24_000, 1, 3, 6, 2),
    Limits(16_000, 1, 3, 6, 2),
    Limits(16_000, 1, 2, 6, 2),
    Limits(12_000, 1, 2, 5, 2),
    Limits(12_000, 1, 2, 4, 2),
    Limits(8_000, 1, 2, 4, 2),
    Limits(12_000, 3 / 4, 2, 6, 2),
    Limits(8_000, 3 / 4, 2, 5, 2),
    Limits(8_000, 3 / 4, 2, 4, 2),
    Limits(12_000, 1 / 2, 3, 6, 2),
    Limits(8_000, 1 / 2, 2, 6, 2),
    Limits(6_000, 1 / 2, 2, 4, 2),
    Limits(6_000, 3 / 8, 2, 4, 2),
    Limits(6_000, 1 / 4, 3, 4, 2),
    Limits(4_000, 1 / 4, 2, 3, 2),
    Limits(2_000, 1 / 4, 2, 2, 2),
    Limits(0, 1 / 4, 1, 1, 1),
]


class Cut(NamedTuple):
    prune: Prune
    bits: Bits
    bytes: int  # A bound on the size of what is shipped.


def choose_cut(parent: ModelFile, max_bytes: int | None, deploy: ExportTarget | None) -> Cut:
    """Return the mildest cut that fits, or raise if none does. Other engines have no 4 bits."""
    prunes = _runnable_cuts(parent, deploy)
    vocabulary_bytes = cache(partial(_vocabulary_bytes, parent.as_fp32()))

    def sized(prune: Prune, bits: Bits, engine: ExportTarget | None = deploy) -> Cut:
        architecture = prune.architecture(parent.architecture)
        size = _model_bytes(architecture, bits, engine)
        return Cut(prune, bits, size + vocabulary_bytes(architecture.vocab_size, engine))

    if max_bytes is None:
        limit = 4 * parent.architecture.parameters / DEFAULT_COMPRESSION
        return sized(next((p for p in prunes if sized(p, 8, None).bytes <= limit), prunes[-1]), 8)
    choices: list[tuple[Prune, Bits]] = [(prune, 8) for prune in prunes]
    if not deploy:  # Four bits cost less than a narrower model does.
        choices = [(prune, 8) for prune in prunes if not prune.heads]
        choices += ((prune, 4) for prune in prunes)
    for prune, bits in choices:
        if (cut := sized(prune, bits)).bytes <= max_bytes:
            return cut
    raise HalfpintError(
        f"--max-bytes: no cut of this model fits in {max_bytes:,} bytes"
        f"{f' for {deploy}' if deploy else ''}. The smallest, which would translate poorly, takes "
        f"{cut.bytes:,}. Raise the limit, or start from a smaller model."
    )


def _runnable_cuts(parent: ModelFile, deploy: ExportTarget | None) -> list[Prune]:
    """Return each of `CUTS` for this parent, with the nearest width that the engine runs."""
    old, smallest_vocab = parent.architecture, min_vocab_size(parent)

    def problem_of(prune: Prune) -> str | None:
        try:
            architecture = prune.architecture(old)
        except ValueError as error:
            return str(error)
        problems = incompatibilities(architecture, deploy) if deploy else ()
        return next((reason for _, reason in problems), None)

    def cut(limits: Limits, heads: int) -> Prune:
        multiple = BERGAMOT_MULTIPLES["feed_forward"] if deploy == "bergamot" else 1
        units = min(old.feed_forward, limits.feed_forward_ratio * heads * old.width // old.heads)
        return Prune(
            vocab_size=max(smallest_vocab, min(limits.vocab_size, old.vocab_size)),
            encoder_layers=min(limits.encoder_layers, old.encoder_layers),
            decoder_layers=min(limits.decoder_layers, old.decoder_layers),
            feed_forward=units - units % multiple or units,
            heads=heads if heads < old.heads else None,
            decoder=None if deploy == "ctranslate2" else "ssru",
        )

    head_counts = [n for n in range(old.heads, 0, -1) if not problem_of(cut(CUTS[0], n))]
    if not head_counts:
        raise HalfpintError(
            f"--deploy {deploy}: no cut of this model runs there, as "
            f"{problem_of(cut(CUTS[0], old.heads))}. Leave out --deploy, or take another model."
        )
    return [
        cut(limits, min(head_counts, key=lambda n: abs(n - limits.head_share * old.heads)))
        for limits in CUTS
    ]


def _model_bytes(architecture: Architecture, bits: Bits, deploy: ExportTarget | None) -> int:
    """Return a bound on all of a model but its vocabulary, in the form that the engine takes."""
    size = 4 * architecture.parameters if deploy == "marian" else weight_bytes(architecture, bits)
    if deploy == "bergamot":  # Its shortlist has an offset, and 32-bit ids, for each piece.
        size += architecture.vocab_size * (8 + 4 * ShortlistSizes().best)
    if deploy == "ctranslate2":  # It stores the positional encodings, in fp32.
        size += 4 * CTRANSLATE2_POSITIONS * architecture.width
    size += EXPORT_CONFIG_BYTES if deploy else 0
    return size + HEADER_BYTES_PER_TENSOR * len(architecture.shapes())


def _vocabulary_bytes(parent: ModelFile, size: int, deploy: ExportTarget | None) -> int:
    no_counts = np.zeros((2, len(parent.vocabulary)), np.int64)
    vocabulary = trim_vocabulary(parent, no_counts, size).vocabulary
    copies = [vocabulary.serialized]
    if deploy == "ctranslate2":  # It also lists the pieces, as JSON.
        sides = {vocabulary, vocabulary.target}
        copies += (json.dumps(side.pieces(), indent=2).encode() for side in sides)
    return sum(len(copy) + LONGER_PIECE_BYTES * size for copy in copies)
