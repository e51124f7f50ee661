from collections import Counter

import numpy as np
import pytest

from halfpint.data.dataset import EncodedText
from halfpint.data.denoising import DenoisingCorpus, LanguageText
from halfpint.data.noise import SpanCorruption, TextInfilling

INFILLING = TextInfilling([True] * 2_000, 1, 0.35, 2)


def corpus_of(*sizes, noise=INFILLING, temperature=1):
    """Return a corpus whose line n starts with the id n + 10, after its language's tag."""
    lines = [list(range(n + 10, n + 25 + n % 7)) for n in range(sum(sizes))]
    languages = [LanguageText(size, [tag], [0]) for tag, size in enumerate(sizes, start=2)]
    return DenoisingCorpus(EncodedText.of(lines), languages, noise, temperature)


def test_noise_follows_the_seed_and_the_pair_and_not_the_batch():
    corpus = corpus_of(20, 20)
    together = list(corpus.noised(range(40), seed=7))
    assert together == [next(corpus.noised([pair], seed=7)) for pair in range(40)]
    again = corpus.noised(range(40), seed=8)
    assert sum(first[0] != second[0] for first, second in zip(together, again, strict=True)) > 35


@pytest.mark.parametrize("noise", [INFILLING, SpanCorruption(range(1_900, 2_000), 0.15, 3)])
def test_the_lengths_are_known_before_the_noise_is_drawn(noise):
    corpus = corpus_of(30, 4, noise=noise, temperature=3)
    source, target = corpus.read(np.arange(len(corpus)), seed=3)
    assert np.array_equal(target.lengths, corpus.target_lengths)
    assert (source.lengths <= corpus.source_lengths).all()
    assert len(target.ids) == corpus.target_tokens


@pytest.mark.parametrize(
    ("sizes", "temperature", "expected"),
    [
        ((1024, 1), 5, (1024, 256)),
        ((100, 900), 2, (300, 900)),
        ((9, 4), 1, (9, 4)),
        ((0, 5), 5, (0, 5)),
    ],
)
def test_the_smaller_language_is_repeated_evenly(sizes, temperature, expected):
    corpus = corpus_of(*sizes, temperature=temperature)
    starts = [tuple(target[:2]) for _, target in corpus.noised(range(len(corpus)), seed=0)]
    for tag, size, count in zip((2, 3), sizes, expected, strict=True):
        repeats = Counter(line for language, line in starts if language == tag)
        assert list(repeats.values()) == [count // max(1, size)] * size
