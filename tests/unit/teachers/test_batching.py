"""Test batching by tokens."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError
from halfpint.teachers.batching import TokenBatcher


@given(lengths=st.lists(st.integers(1, 50), max_size=40), memory=st.integers(50, 500))
def test_batches_halve_until_they_fit_and_keep_the_order(lengths, memory):
    def process(batch):
        if len(batch) * max(lengths[index] for index in batch) > memory:
            raise torch.OutOfMemoryError
        return batch

    assert TokenBatcher(400).map(lengths, process) == list(range(len(lengths)))


def test_one_sentence_that_does_not_fit_gets_a_message():
    def process(batch):
        raise MemoryError

    with pytest.raises(HalfpintError, match="on a single sentence"):
        TokenBatcher(400).map([10, 10], process)
