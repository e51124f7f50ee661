from itertools import groupby, pairwise
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halfpint.data.noise import SpanCorruption, TextInfilling, starts_word
from halfpint.data.vocabulary import learn_vocabulary

MASK, SENTINELS = -1, range(-1, -101, -1)
SEEDED = settings(derandomize=True, deadline=None, max_examples=200)
noise_settings = given(st.integers(1, 300), st.floats(0.01, 0.99), st.floats(1, 100), st.randoms())


def masked_spans(source, length):
    """Return the spans that were taken out of the ids 0, 1, 2, …, each for one mask."""
    kept = [-1, *(token for token in source if token != MASK), length]
    spans = [range(before + 1, after) for before, after in pairwise(kept) if after > before + 1]
    assert source.count(MASK) == len(spans)
    return spans


@SEEDED
@noise_settings
def test_infilling_masks_its_share_of_whole_words(length, ratio, span_length, random):
    word_starts = [token % 3 == 0 for token in range(length + 1)]
    noise, ids = TextInfilling(word_starts, MASK, ratio, span_length), list(range(length))
    source, target = noise(ids, Random(random.random()))
    spans = masked_spans(source, length)
    assert target == list(range(length))
    assert all(word_starts[s.start] and (word_starts[s.stop] or s.stop == length) for s in spans)
    masked_words = sum(word_starts[token] for span in spans for token in span)
    assert abs(masked_words - ratio * sum(word_starts[:length])) <= 1


def test_spans_have_their_mean_length_and_fall_anywhere():
    noise, random = TextInfilling([True] * 400, MASK, 0.3, 3.5), Random(0)
    spans = [x for _ in range(200) for x in masked_spans(noise([*range(400)], random)[0], 400)]
    assert fmean(map(len, spans)) == pytest.approx(3.6, abs=0.15)  # No span has length 0.
    by_quarter = np.bincount([token // 100 for span in spans for token in span])
    assert by_quarter / 200 / 100 == pytest.approx([0.3] * 4, abs=0.02)


def test_sentences_are_shuffled_whole_and_the_target_keeps_their_order():
    noise = TextInfilling([True] * 9, MASK, 1e-9, 3, sentence_ends={2, 4})
    pairs = [noise([1, 2, 3, 4, 5], Random(seed)) for seed in range(50)]
    assert {tuple(target) for _, target in pairs} == {(1, 2, 3, 4, 5)}
    orders = {"".join(map(str, source)) for source, _ in pairs}
    assert orders == {"12345", "12534", "34125", "34512", "51234", "53412"}


@pytest.mark.parametrize("distance", [1, 2, 5])
def test_whole_words_are_shuffled_by_at_most_their_distance(distance):
    word_starts = [token % 2 == 0 for token in range(40)]
    noise = TextInfilling(word_starts, MASK, 1e-9, 3, shuffle_distance=distance)
    moves = set()
    for seed in range(200):
        source, target = noise([*range(40)], Random(seed))
        assert sorted(source) == target == [*range(40)]
        assert source[1::2] == [token + 1 for token in source[::2]]
        moves |= {abs(token // 2 - at) for at, token in enumerate(source[::2])}
    assert {0, 1, (distance + 1) // 2} <= moves <= {*range(distance + 1)}


@SEEDED
@noise_settings
def test_t5s_source_and_target_make_up_the_sentence(length, ratio, span_length, random):
    noise, ids = SpanCorruption(SENTINELS, ratio, span_length), list(range(length))
    source, target = noise(ids, Random(random.random()))
    groups = [list(group) for _, group in groupby(target, key=lambda token: token < 0)]
    spans = {sentinel: span for (sentinel,), span in zip(groups[::2], groups[1::2], strict=True)}
    assert [x for token in source for x in spans.get(token, [token])] == ids
    assert [token for token in source if token < 0] == list(SENTINELS[: len(spans)]) == [*spans]
    assert not any(first < 0 and second < 0 for first, second in pairwise(source))
    assert noise.target_lengths(np.array([1, length]))[1] == len(target)


@pytest.mark.parametrize(
    "script", ["的一是不了人我在有他这中大来上国", "กขคงจฉชซญดตถทนบป", "あいうえおかきくけこ"]
)
def test_a_script_without_spaces_is_masked_in_part(script):
    random = Random(0)
    lines = ["".join(random.choices(script, k=30)) for _ in range(100)]
    vocabulary = learn_vocabulary(lines, 320)
    noise = TextInfilling(list(map(starts_word, vocabulary.pieces())), MASK, 0.35, 3.5)
    for ids in vocabulary.encode_batch([*lines, "龍龜鬱鑫犇淼焱垚" * 3]):  # The last is in bytes.
        source, _ = noise(ids, random)
        kept = [token for token in source if token != MASK]
        assert 0.45 < len(kept) / len(ids) < 0.85
        assert "\ufffd" not in vocabulary.decode(kept)
