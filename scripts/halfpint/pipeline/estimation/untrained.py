"""Timing a model that is not trained yet, and so would never end a sentence where it should.

It is timed twice: made to end at once, and made never to. The truth lies on the line between.
"""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS
from halfpint.inference.engine import max_output_length
from halfpint.utils.files import read_tsv

SHORTEST = 2  # A piece, and the end.
DECISIVE_BIAS = 1_000


def sources(*, reverse: bool = False) -> list[str]:
    return [source for source, _ in read_tsv(layout.VALID_PAIRS, reverse=reverse)]


def at_natural_length(
    model: ModelFile, seconds_of: Callable[[ModelFile], float], *, reverse: bool = False
) -> float:
    """For work on the miniature's validation set."""
    pairs = [
        [[*model.vocabulary.encode(side), EOS] for side in pair]
        for pair in read_tsv(layout.VALID_PAIRS, reverse=reverse)
    ]
    natural = fmean(len(target) for _, target in pairs)
    longest = fmean(max_output_length(source) for source, _ in pairs)
    short, long = (seconds_of(_with_end_bias(model, sign * DECISIVE_BIAS)) for sign in (1, -1))
    return short + max(0, long - short) * min(1, (natural - SHORTEST) / (longest - SHORTEST))


def _with_end_bias(model: ModelFile, value: float) -> ModelFile:
    bias = model.tensors["embedding.bias"].copy()
    bias[EOS] = value
    return replace(model, tensors=model.tensors | {"embedding.bias": bias})
