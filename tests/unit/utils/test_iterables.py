from collections import Counter
from itertools import count

import pytest

from halfpint.utils.iterables import batched, reservoir_sample


@pytest.mark.parametrize(
    ("length", "batches"), [(0, []), (1, [[0]]), (4, [[0, 1], [2, 3]]), (3, [[0, 1], [2]])]
)
def test_only_the_last_batch_is_short_and_none_is_empty(length, batches):
    assert list(batched(range(length), 2)) == batches


def test_batched_reads_no_item_ahead():
    items = count()
    assert next(batched(items, 3)) == [0, 1, 2]
    assert next(items) == 3


def test_a_stream_shorter_than_the_sample_is_returned_in_order():
    assert reservoir_sample(iter("abc"), 5, seed=1) == ["a", "b", "c"]


def test_the_sample_has_distinct_items_and_depends_only_on_the_seed():
    first, again, other = (reservoir_sample(range(100), 10, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert len(set(first)) == 10


def test_every_item_is_equally_likely_to_be_sampled():
    counts = Counter(item for seed in range(2000) for item in reservoir_sample(range(10), 3, seed))
    assert [counts[item] for item in range(10)] == pytest.approx([600] * 10, rel=0.12)
