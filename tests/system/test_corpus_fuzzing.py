"""Read random, corrupt and oversized files in every bilingual format."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from samples import PAIRS, WRITERS, SampleReader, as_bytes, compiled_catalogue

SAMPLES = {name: as_bytes(write(PAIRS)) for name, write in WRITERS.items()}
SAMPLES["a.mo"] = compiled_catalogue(PAIRS)
SIDE = st.text(st.sampled_from("ab äß犬\"',;|<&>\\#{}%"), max_size=12).map(lambda s: f"Ab {s}z")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return SampleReader(tmp_path_factory.mktemp("formats"))


@pytest.mark.parametrize("name", WRITERS)
@given(corpus=st.lists(st.tuples(SIDE, SIDE), min_size=1, max_size=5))
def test_any_text_round_trips(read, name, corpus):
    if name == "a.po":  # There, one `&` may mark an accelerator.
        corpus = [tuple(side.replace("&", "&&") for side in pair) for pair in corpus]
    assert read(name, WRITERS[name](corpus)) == [tuple(map(normalize, pair)) for pair in corpus]


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_a_corrupt_file_gives_pairs_or_an_error_that_names_it(read, name, data):
    content = bytearray(SAMPLES[name])
    start = data.draw(st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.sampled_from([1, 9, 10**6]))] = data.draw(
        st.binary(max_size=3)
    )
    try:
        result, message = read(name, bytes(content)), name
    except HalfpintError as error:
        result, message = [], str(error)
    assert name in message
    assert all(len(pair) == 2 for pair in result)


@pytest.mark.parametrize("name", ["a.tmx", "a.csv", "a.jsonl", "a.po"])
def test_a_gigabyte_long_text_is_rejected(read, name):
    head = WRITERS[name](PAIRS).partition("night")[0].encode()
    with pytest.raises(HalfpintError, match="characters"):
        read(f"{name}.gz", gzip.compress(head) + gzip.compress(b"a" * 10**7) * 100)
