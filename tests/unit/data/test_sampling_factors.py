"""Test the shares of the parts in a student's training data."""

import pytest

from halfpint import HalfpintError
from halfpint.data.weights import sampling_factors

SIZES = {"references": 100, "teacher": 600, "back_translation": 1_000}


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({}, [100, 600, 1_000]),
        ({"references": 0.2}, [400, 600, 1_000]),
        ({"references": 0.25, "back_translation": 0.25}, [300, 600, 300]),
        ({"references": 0}, [0, 600, 1_000]),
        ({"references": 1}, [100, 0, 0]),
        ({"references": 0.5, "back_translation": 0.5}, [550, 0, 550]),
    ],
)
def test_a_part_with_a_share_is_repeated_or_thinned_to_it(shares, expected):
    factors = sampling_factors(SIZES, shares)
    assert [factors.get(part, 0) * size for part, size in SIZES.items()] == pytest.approx(expected)


def test_a_teacher_that_gave_nothing_leaves_the_references_or_an_error():
    assert sampling_factors({"references": 9, "teacher": 0}, {"references": 0.2}) == {
        "references": 1
    }
    with pytest.raises(HalfpintError, match="no pairs are left"):
        sampling_factors({"references": 9, "teacher": 0}, {"references": 0})
