"""Test the search for spans."""

import pytest

from halfpint.text.spans import find_spans


@pytest.mark.parametrize(
    "unit", ["<", "<a ", "{", "%", "a.", "a@", "http://", "1.", '<a "', "<!--"]
)
def test_pathological_lines_have_no_more_spans_than_characters(unit):
    assert len(find_spans(unit * 20_000)) <= 20_000  # A quadratic pattern would never finish.
