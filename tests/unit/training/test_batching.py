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
    assert max(map(sampler.target_tokens, updates)) <= 200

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
