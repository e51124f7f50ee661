import math

import pytest

from halfpint.utils.preemption import parse_slurm_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0:59\n", 59), ("2:03:04", 7384), ("1-00:00:01", 86_401), ("UNLIMITED", math.inf)],
)
def test_slurms_remaining_time_is_parsed(text, seconds):
    assert parse_slurm_time(text) == seconds
