"""Learn a vocabulary, and encode text with it."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

from halfpint.config.data import Data, Vocab
from halfpint.data.cleaning import prepare_corpus
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.vocabulary import build_vocabulary, learn_vocabulary
from halfpint.formats import layout
from halfpint.formats.vocabulary import EOS, PLACEHOLDERS, UNKNOWN, Vocabulary
from halfpint.stages.encode import encode_corpus
from halfpint.text.normalize import normalize
from halfpint.utils.files import read_tsv
from halfpint.utils.iterables import reservoir_sample
from helpers import pairs, sentences, vocabulary, write_corpus


def test_a_small_corpus_shrinks_the_vocabulary_and_encodes_losslessly(tmp_path, capsys):
    prepare_corpus(Data(train={"generated": "en-de", "pairs": 50}), tmp_path)
    build_vocabulary(Vocab(size=8000), 1, tmp_path)
    learned = Vocabulary((tmp_path / layout.VOCABULARY).read_bytes())
    assert (
        f"too small for 8,000 pieces: the vocabulary shrinks to {len(learned)}"
        in capsys.readouterr().err
    )

    encode_corpus(tmp_path)
    corpus = EncodedCorpus.open(tmp_path / layout.ENCODED)
    for index, pair in enumerate(read_tsv(tmp_path / layout.TRAIN_PAIRS)):
        for ids, text in zip((corpus.source(index), corpus.target(index)), pair, strict=True):
            assert ids.tolist() == [*learned.encode(text), EOS]


@pytest.mark.parametrize(
    ("lines", "size"), [(1, 8000), (7, 8000), (50, 8000), (300, 300), (300, 333)]
)
def test_the_size_is_a_multiple_of_8(lines, size):
    learned = learn_vocabulary(sentences(lines), size)
    assert len(learned) % 8 == 0
    assert len(learned) <= size


def test_rare_characters_fall_back_to_bytes():
    characters = [chr(0x4E00 + offset) for offset in range(3000)] * 2
    Random(0).shuffle(characters)
    lines = ["".join(characters[start : start + 20]) for start in range(0, 6000, 20)]
    learned = learn_vocabulary(lines, 1000)
    assert len(learned) <= 1000
    assert all(learned.decode(learned.encode(line)) == line for line in lines)


@given(st.text(st.characters(exclude_characters="▁")))
def test_any_text_round_trips(text):
    ids = vocabulary().encode(normalize(text))
    assert UNKNOWN not in ids
    assert vocabulary().decode(ids) == normalize(text)


def test_digits_are_split_and_placeholders_are_whole():
    learned = learn_vocabulary([f"{line} 2024" for line in sentences(100)], 400)
    assert [learned.piece(token) for token in learned.encode("2024")][-4:] == list("2024")
    assert learned.piece(learned.encode(PLACEHOLDERS[3])[-1]) == PLACEHOLDERS[3]


def test_the_sample_is_seeded_and_reaches_the_whole_corpus():
    first, again, other = (
        reservoir_sample(map(str, range(10_000)), 500, seed) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert {int(line) // 1000 for line in first} == set(range(10))


def test_upper_case_gives_uppercase_words_pieces(tmp_path):
    prepare_corpus(Data(train=write_corpus(tmp_path, "train", pairs(600))), tmp_path)
    lengths = []
    for share in (0, 0.3):
        build_vocabulary(Vocab(size=800, upper_case=share), 1, tmp_path)
        lengths.append(
            len(Vocabulary((tmp_path / layout.VOCABULARY).read_bytes()).encode("THE DOG"))
        )
    assert lengths[1] <= 3 < lengths[0]


@given(st.lists(st.integers(0, 399) | st.integers(266, 399), max_size=8))
def test_decoding_matches_sentencepiece(ids):
    learned = vocabulary()
    ids = [token % len(learned) for token in ids]
    assert learned.decode(ids) == SentencePieceProcessor(model_proto=learned.serialized).decode(ids)
