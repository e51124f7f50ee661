"""Test the aligner behind guided alignment, and the stage that stores its links."""

from collections import Counter

import numpy as np
import pytest

from halfpint import HalfpintError
from halfpint.data import hmm_aligner
from halfpint.data.dataset import EncodedCorpus, write_encoded
from halfpint.formats import layout
from halfpint.stages.align import align_corpus
from helpers import pairs, vocabulary


def aligned_words(folder, corpus):
    """Return, for each pair, each target token's word with the source text that it is linked to."""
    write_encoded(folder, iter(vocabulary().encode_pairs(corpus)))
    align_corpus(folder, vocabulary())
    ids = EncodedCorpus.open(folder)
    groups, decode = ids.alignment(folder), lambda tokens: vocabulary().decode(tokens.tolist())
    return [
        [
            (
                decode(ids.source(pair)[groups.source(pair) == group]),
                decode(ids.target(pair)[groups.target(pair) == group]),
            )
            for group in dict.fromkeys(groups.target(pair).tolist())
            if group
        ]
        for pair in range(len(ids))
    ]


def test_words_link_to_their_translations_whatever_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr(hmm_aligner, "CHUNK_PAIRS", 300)
    monkeypatch.setattr(hmm_aligner, "BATCH_CELLS", 5_000)
    corpus = pairs(1_000)
    links = Counter(link for pair in aligned_words(tmp_path, corpus) for link in pair)
    for source, target in [("dog", "Hund"), ("finds", "findet"), ("cat", "Katze")]:
        occurrences = sum(pair[0].replace(".", " ").split().count(source) == 1 for pair in corpus)
        assert links[source, target] > 0.9 * occurrences > 0


def test_a_repeated_word_links_to_the_copy_in_its_own_place(tmp_path):
    corpus = pairs(500)
    corpus.append(tuple(f"{side} {side}" for side in corpus[0]))
    *_, single, doubled = aligned_words(tmp_path, [*corpus[:-1], corpus[0], corpus[-1]])
    assert doubled[:-1] == 2 * single[:-1]


def test_an_overlong_pair_has_no_links_and_harms_no_other(tmp_path):
    overlong = ("dog " * 300, "Hund")
    assert aligned_words(tmp_path, [overlong]) == [[]]
    first, long, last = aligned_words(tmp_path, [*pairs(200), overlong, pairs(200)[-1]])[-3:]
    assert (first, long) == (last, [])


@pytest.mark.parametrize("seed", range(5))
def test_any_pairs_get_groups_that_their_sources_have(tmp_path, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(0, 30, (random.integers(1, 40), 2))
    write_encoded(
        tmp_path, ([random.integers(1, 400, n).tolist() for n in pair] for pair in lengths)
    )
    with np.errstate(invalid="raise", divide="raise"):
        align_corpus(tmp_path, vocabulary())
    groups = EncodedCorpus.open(tmp_path).alignment(tmp_path)
    for pair in range(len(lengths)):
        assert set(np.diff(groups.source(pair), prepend=0)) <= {0, 1}
        assert set(groups.target(pair)) <= {0, *groups.source(pair)}


def test_the_alignment_of_other_pairs_is_refused(tmp_path):
    aligned_words(tmp_path, pairs(20))
    write_encoded(tmp_path, iter(vocabulary().encode_pairs(pairs(21))))
    with pytest.raises(HalfpintError, match=f"{layout.ALIGNMENT} is of other pairs"):
        EncodedCorpus.open(tmp_path).alignment(tmp_path)
