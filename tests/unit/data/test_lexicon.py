"""Test building a shortlist from a corpus."""

from random import Random

import numpy as np
import pytest

from halfpint.data import lexical_shortlist
from halfpint.data.dataset import EncodedCorpus, write_encoded


@pytest.fixture(scope="module")
def cipher(tmp_path_factory):
    """Return a corpus where piece s translates to 65,000 + s, and every target holds piece 500."""
    random, folder = Random(0), tmp_path_factory.mktemp("cipher")
    sources = [random.choices(range(10, 210), k=random.randrange(12)) for _ in range(1500)]
    targets = [[500, *sorted(65_000 + piece for piece in source)] for source in sources]
    write_encoded(folder, zip(sources, targets, strict=True))
    return EncodedCorpus.open(folder)


def test_ibm_model_1_finds_each_pieces_translation_and_the_common_pieces(cipher):
    shortlist = lexical_shortlist.build_shortlist(cipher, 65_536, frequent=2, best=1)
    for piece in range(10, 210):
        allowed = np.flatnonzero(shortlist.allowed([piece, 0])).tolist()
        assert allowed == [0, 1, 2, piece, 500, 65_000 + piece]


def test_small_chunks_give_the_same_shortlist(cipher, monkeypatch):
    whole = lexical_shortlist.build_shortlist(cipher, 65_536, frequent=2, best=1)
    monkeypatch.setattr(lexical_shortlist, "CHUNK_CELLS", 5_000)
    chunked = lexical_shortlist.build_shortlist(cipher, 65_536, frequent=2, best=1)
    assert chunked.targets.tolist() == whole.targets.tolist()


def test_the_lexical_table_is_bounded_by_the_vocabulary_and_keeps_the_best_entries(
    tmp_path, monkeypatch
):
    random = Random(0)
    sources = [random.sample(range(10, 100), 6) for _ in range(3000)]
    write_encoded(tmp_path, ((source, [100 + piece for piece in source]) for source in sources))
    sizes, plus = [], lexical_shortlist.TranslationTable.plus
    monkeypatch.setattr(
        lexical_shortlist.TranslationTable,
        "plus",
        lambda a, b: sizes.append(len(a.keys)) or plus(a, b),
    )
    monkeypatch.setattr(lexical_shortlist, "CHUNK_CELLS", 5_000)
    monkeypatch.setattr(lexical_shortlist, "SPARE_CANDIDATES", 4)
    shortlist = lexical_shortlist.build_shortlist(
        EncodedCorpus.open(tmp_path), 200, frequent=0, best=1
    )
    assert max(sizes) <= 2 * 5 * 200
    assert all(shortlist.allowed([piece])[100 + piece] for piece in range(10, 100))
