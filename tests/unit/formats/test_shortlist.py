"""Test which pieces a shortlist allows."""

import numpy as np

from halfpint.formats.shortlist import Shortlist


def test_a_sentence_gets_the_first_pieces_its_listed_translations_and_its_source_pieces():
    shortlist = Shortlist.from_pairs(np.array([7, 0, 7, 8]), np.array([9, 5, 9, 6]), 12, first=4)
    assert np.flatnonzero(shortlist.allowed([7, 11, 0])).tolist() == [0, 1, 2, 3, 5, 7, 9, 11]
