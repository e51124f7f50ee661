"""Test the file that records a job."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError
from halfpint.pipeline.records import Record
from helpers import FIXTURES

FORMAT_1 = FIXTURES / "format-1/record.json"


def test_a_format_1_record_opens_whole_and_keeps_its_key(tmp_path):
    record = Record.read(FORMAT_1)
    assert record.key == "859d9dd70dd8505d"  # Replaced models are found by it.
    record.write(tmp_path / "record.json")
    assert (tmp_path / "record.json").read_bytes() == FORMAT_1.read_bytes()


@given(
    start=st.integers(0, 1_000), length=st.sampled_from([1, 30, 10_000]), junk=st.binary(max_size=3)
)
def test_a_damaged_record_is_a_record_or_none(tmp_path_factory, start, length, junk):
    content = bytearray(FORMAT_1.read_bytes())
    content[40 + start : 40 + start + length] = junk
    (path := tmp_path_factory.mktemp("record") / "record.json").write_bytes(content)
    assert (record := Record.read(path)) is None or len(record.key) == 16


def test_a_newer_format_is_not_taken_for_damage(tmp_path):
    (tmp_path / "record.json").write_text('{"format_version": 2}')
    with pytest.raises(HalfpintError, match="Upgrade halfpint"):
        Record.read(tmp_path / "record.json")
