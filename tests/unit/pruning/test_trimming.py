"""Trim a parent's vocabulary."""

from dataclasses import replace
from io import BytesIO
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceTrainer

import opus_mt
from halfpint.converters.loading import import_from
from halfpint.formats.model_file import EMBEDDING, ModelFile
from halfpint.formats.vocabulary import UNKNOWN, Vocabulary
from halfpint.pruning.vocabulary import count_pieces, min_vocab_size, trim_vocabulary
from halfpint.stages.prune import PruneSettings, prune_model
from halfpint.utils.files import write_tsv
from helpers import pairs, random_model

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

TEXT = pairs(3)
FORMS = {
    "joint": {},
    "separate": {"separate_vocabs": True},
    "tagged": {"tags": (">>deu<<", ">>nld<<")},
}


@pytest.fixture(scope="module", params=["halfpint", *FORMS])
def parent(request, tmp_path_factory):
    if request.param == "halfpint":
        return random_model()
    folder = tmp_path_factory.mktemp("parent")
    opus_mt.save(*opus_mt.build(folder, **FORMS[request.param]), folder)
    return import_from(folder)[0].for_target("de")


def trimmed(parent, size):
    return trim_vocabulary(parent, count_pieces(parent.vocabulary, TEXT), size)


def sides(model):
    return model.vocabulary, model.vocabulary.target


def pieces(side, text):
    return list(map(side.piece, side.encode(text)))


def test_by_default_the_text_is_split_as_before(parent):
    student = trimmed(parent, None)
    assert len(student.vocabulary) < len(parent.vocabulary)
    for pair in TEXT:
        for text, old, new in zip(pair, sides(parent), sides(student), strict=True):
            assert pieces(new, text) == pieces(old, text)


def test_the_smallest_vocabulary_spells_all_that_the_parent_does(parent):
    student = trimmed(parent, min_vocab_size(parent))
    known = [side.piece(n) for side in sides(parent) for n in range(len(side))]
    parts = st.sampled_from([piece.replace("▁", " ") for piece in known]) | st.characters(
        codec="utf-8"
    )

    @given(st.lists(parts, max_size=12).map("".join))
    def check(text):
        for old, new in zip(sides(parent), sides(student), strict=True):
            if UNKNOWN not in (ids := old.encode(text)):
                assert UNKNOWN not in new.encode(text)
                assert new.decode(new.encode(text)) == old.decode(ids)

    check()


def test_each_piece_keeps_its_row_through_the_model_file(parent, tmp_path):
    trimmed(parent, min_vocab_size(parent) + 16).save(tmp_path / "student")
    student = ModelFile.load(tmp_path / "student")
    assert len(student.vocabulary) == min_vocab_size(parent) + 16
    for _, target in TEXT:
        old_ids = {parent.vocabulary.target.piece(n): n for n in range(len(parent.vocabulary))}
        ids = student.vocabulary.target.encode(target)
        rows = [old_ids[student.vocabulary.target.piece(n)] for n in ids]
        for name in (EMBEDDING, "embedding.bias"):
            np.testing.assert_array_equal(student.tensors[name][ids], parent.tensors[name][rows])
    prefixes = ([*map(m.vocabulary.piece, m.vocabulary.source_prefix)] for m in (parent, student))
    assert next(prefixes) == next(prefixes)
    assert student.licence == parent.licence


def test_bpe_keeps_the_merges_that_lead_to_its_pieces():
    SentencePieceTrainer.train(
        sentence_iterator=chain.from_iterable(pairs(300)),
        model_writer=(serialized := BytesIO()),
        model_type="bpe",
        vocab_size=(size := 400),
        **{"eos_id": 0, "unk_id": 1, "bos_id": -1, "minloglevel": 2},
    )
    shape = replace(random_model().architecture, vocab_size=size)
    zeros = {name: np.zeros(dimensions, np.float32) for name, dimensions in shape.shapes().items()}
    vocabulary = Vocabulary(serialized.getvalue())
    test_by_default_the_text_is_split_as_before(
        replace(random_model(), architecture=shape, vocabulary=vocabulary, tensors=zeros)
    )


@pytest.mark.parametrize("is_healed", [True, False])
def test_only_a_student_that_is_not_healed_keeps_a_target_tag(parent, tmp_path, is_healed):
    write_tsv(tmp_path / "pairs.tsv", TEXT)
    student = prune_model(parent, PruneSettings(is_healed=is_healed), [tmp_path / "pairs.tsv"])
    assert student.example_tag == ("" if is_healed else parent.vocabulary.tag)
    assert student.target_language == "de"
