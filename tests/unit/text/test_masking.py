"""Test the masking of spans, for translation and for data augmentation."""

from halfpint.config.distillation import Augment
from halfpint.data.augmentation import Augmenter
from halfpint.formats.vocabulary import PLACEHOLDERS
from halfpint.text.masking import candidate_maskings
from halfpint.text.sentences import Sentence
from halfpint.text.spans import find_spans
from helpers import pairs, vocabulary
from scripted_engine import ascii_vocabulary


def test_maskings_go_from_unchanged_text_to_empty_masks():
    text = "Send <b>%s</b> 2 of 417 files."
    maskings = candidate_maskings(Sentence(text, find_spans(text)), ascii_vocabulary())
    assert [masking.text for masking in maskings] == [
        text,
        "Send ⟦0⟧⟦1⟧⟦2⟧ 2 of 417 files.",
        "Send ⟦0⟧⟦1⟧⟦2⟧ 2 of ⟦3⟧ files.",
        "Send 2 of files.",
    ]


def test_augmentation_masks_the_markup_in_a_corpus_with_placeholder_pieces():
    disabled = dict.fromkeys(Augment.model_fields.keys() - {"copies"}, 0)
    augmenter = Augmenter(Augment(**disabled | {"placeholders": 1e-9}), vocabulary(), pairs(5), 1)
    pair = "Copy {a} to <b>%s</b>", "In <b>%s</b> {a} kopieren"
    masked_pair = (
        "Copy {} to {}{}{}".format(*PLACEHOLDERS),
        "In {1}{2}{3} {0} kopieren".format(*PLACEHOLDERS),
    )
    assert {augmenter.augment_text(pair) for _ in range(30)} == {pair, masked_pair}


def test_augmentation_leaves_the_case_of_markup_alone():
    disabled = dict.fromkeys(Augment.model_fields.keys() - {"copies"}, 0)
    augmenter = Augmenter(Augment(**disabled | {"upper_case": 1}), vocabulary(), pairs(5), 1)
    assert augmenter.augment_text(("Copy <b>%s</b>", "x"))[0] == "COPY <b>%s</b>"
