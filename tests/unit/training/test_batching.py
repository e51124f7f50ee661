from dataclasses import replace

import numpy as np
import pytest

from halfpint import HalfpintError
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.training.batching import BatchSampler
from trainings import make_recipe


def test_an_epoch_holds_every_pair_once_within_the_budget(prepared):
    corpus = EncodedCorpus.open(prepared / layout.ENCODED)
    sampler = BatchSampler(corpus, make_recipe(batch_tokens=200), seed=1)
    updates = range(1, int(sampler.updates_per_epoch) + 1)
    seen = np.concatenate([bucket for update in updates for bucket in sampler.buckets(update)])
    assert sorted(seen) == list(range(len(corpus)))
    assert max(sampler.target_tokens(sampler.buckets(update)) for update in updates) <= 200

    late_buckets = BatchSampler(corpus, make_recipe(batch_tokens=200), seed=1).buckets(1000)
    np.testing.assert_equal(late_buckets, sampler.buckets(1000))
    assert not np.array_equal(
        late_buckets, BatchSampler(corpus, make_recipe(batch_tokens=200), seed=2).buckets(1000)
    )


def test_a_budget_below_the_longest_sentence_is_refused_and_overlong_pairs_are_left_out(prepared):
    corpus = EncodedCorpus.open(prepared / layout.ENCODED)
    with pytest.raises(HalfpintError, match="batch_tokens is 12, but it counts tokens"):
        BatchSampler(corpus, replace(make_recipe(), batch_tokens=12), seed=1)
    sampler = BatchSampler(
        corpus, replace(make_recipe(max_sentence_tokens=12), batch_tokens=12), seed=1
    )
    assert 0 < sampler.overlong_pairs < len(corpus)


@pytest.mark.parametrize(
    ("buckets", "ranks", "most_pieces"), [(4, 1, 4), (4, 2, 2), (4, 3, 2), (4, 8, 1), (3, 8, 2)]
)
def test_ranks_get_equal_parts_of_an_update_in_few_pieces(buckets, ranks, most_pieces):
    lengths = np.random.default_rng(0).integers(5, 40, 40_000, dtype=np.int32)
    corpus = EncodedCorpus(np.zeros(lengths.sum(), dtype=np.uint16), lengths)
    sampler = BatchSampler(corpus, make_recipe(batch_tokens=8_000 * buckets), seed=1)
    split = [sampler.rank_buckets(1, rank, ranks) for rank in range(ranks)]
    assert max(len(sampler.micro_batches(parts, 10**6)) for parts in split) == most_pieces
    tokens = [sampler.target_tokens(parts) for parts in split]
    assert tokens == pytest.approx([8_000 * buckets / ranks] * ranks, rel=0.02)
    pairs = np.concatenate([part for parts in split for part in parts])
    assert sorted(pairs) == sorted(np.concatenate(sampler.buckets(1)))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_micro_batch_holds_its_pairs_and_their_teacher_weights(prepared, reverse):
    corpus = EncodedCorpus.open(prepared / layout.ENCODED, reverse=reverse)
    weights, pairs = np.arange(len(corpus), dtype=np.float32), np.array([len(corpus) - 1, 0, 7])
    batch = BatchSampler(corpus, make_recipe(), 1, weights).read(pairs)
    for (ids, lengths), side in ((batch.source, corpus.source), (batch.target, corpus.target)):
        np.testing.assert_equal(np.split(ids, lengths.cumsum()[:-1]), list(map(side, pairs)))
    assert list(batch.teacher_weights) == [pair for pair in pairs for _ in corpus.target(pair)]
