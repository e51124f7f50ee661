"""Test word alignment and the augmentation of training pairs."""

import re
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint.config.distillation import Augment
from halfpint.data.alignment import WordAligner
from halfpint.data.augmentation import Augmenter
from halfpint.text.inline_terms import inflected_pattern
from halfpint.text.normalize import normalize
from helpers import pairs, vocabulary

CORPUS = pairs(1_000)


KINDS = [key for key in Augment.model_fields if key != "copies"]


def augmenter(*kinds, corpus=CORPUS):
    return Augmenter(
        Augment(**{kind: int(kind in kinds) for kind in KINDS}), vocabulary(), corpus, 1
    )


def varied(kind):
    return zip(CORPUS, map(augmenter(kind).augment_text, CORPUS), strict=True)


def test_links_join_words_that_translate_each_other():
    links = WordAligner(CORPUS).links("Çağrı finds the dog.", "Den Hund findet Çağrı.")
    found = {(link.source.text, link.target.text) for link in links}
    assert found - {("the", "den")} == {("çağrı", "çağrı"), ("finds", "findet"), ("dog", "hund")}


def test_case_changes_the_source_alone():
    assert all(new == (old[0].upper(), old[1]) for old, new in varied("upper_case"))
    assert all(new == (old[0].title(), old[1]) for old, new in varied("title_case"))


def test_joined_pairs_stay_parallel():
    for old, new in varied("joined"):
        assert tuple(b.removeprefix(f"{a} ") for a, b in zip(old, new, strict=True)) in CORPUS


def test_fragments_are_short_and_translate_each_other():
    fragments = [(old, new) for old, new in varied("fragments") if new != old]
    assert len(fragments) > 900
    assert {len(new[0].split()) for _, new in fragments} == {1, 2, 3, 4}
    for old, (source, target) in fragments:
        assert source in old[0]
        assert target in old[1]
    assert {target for _, (source, target) in fragments if source == "dog"} == {"Hund"}


@pytest.mark.parametrize(
    ("kind", "pattern"), [("numbers", r"\d+(?:[.,:]\d+)?"), ("placeholders", "⟦.⟧")]
)
def test_numbers_and_placeholders_are_the_same_on_both_sides(kind, pattern):
    seen = set()
    for old, new in varied(kind):
        source, target = (Counter(re.findall(pattern, side)) for side in new)
        assert new != old
        assert source == target != Counter()
        seen |= source.keys()
    assert len(seen) >= 8


INLINE_TERM = re.compile("\x01 (.+?)\x02 (.+?)\x03")


def test_an_inline_term_is_in_the_target_as_it_is_or_inflected():
    counts, annotator = Counter(), augmenter("terms")
    annotated = list(map(annotator.augment_text, CORPUS[:500]))
    assert annotator.term_endings is None  # These are too few to teach anything.
    annotated += map(annotator.augment_text, [*CORPUS[500:], *CORPUS])
    for old, (source, target) in zip(2 * CORPUS, annotated, strict=True):
        terms = INLINE_TERM.findall(source)
        assert len(INLINE_TERM.sub(r"\1", source).split()) == len(old[0].split())
        assert len(target.split()) == len(old[1].split())
        for _, term in terms:
            assert inflected_pattern(term, annotator.term_endings).search(target)
            counts["exact" if re.search(rf"\b{term}\b", target) else "inflected"] += 1
        counts["swapped"] += target != old[1]
        counts["several"] += len(terms) > 1
    assert counts["exact"] > 500
    assert min(counts["inflected"], counts["swapped"], counts["several"]) > 50


def test_a_script_without_spaces_teaches_no_terms():
    corpus = [(source, f"你好{index}。") for index, (source, _) in enumerate(2 * CORPUS)]
    annotator = augmenter("terms", corpus=corpus)
    assert list(map(annotator.augment_text, corpus)) == corpus
    assert annotator.term_endings is None


def test_terms_that_are_off_leave_the_other_augmentations_as_they_were():
    """An earlier release drew this many random numbers, and its runs must not be mixed anew."""
    unset = Augmenter(Augment(**dict.fromkeys(set(KINDS) - {"terms"}, 0)), vocabulary(), CORPUS, 1)
    assert unset.augment_text(CORPUS[0]) == CORPUS[0]
    reference = Random("augment 1")
    assert unset._random.random() == [reference.random() for _ in range(7)][-1]


def test_sampled_pieces_spell_the_same_text():
    sampler, usual = augmenter("subwords"), [vocabulary().encode(f"⟦0⟧ 🐕 {s}") for s, _ in CORPUS]
    sampled = list(map(sampler.sample_subwords, usual))
    assert list(map(vocabulary().decode, sampled)) == list(map(vocabulary().decode, usual))
    assert sum(a != b for a, b in zip(sampled, usual, strict=True)) > 300


@given(st.lists(st.tuples(*[st.text("ab İß{}#1一。").map(normalize).filter(bool)] * 2), min_size=1))
def test_any_text_can_be_augmented(corpus):
    for pair in map(augmenter(*KINDS, corpus=corpus).augment_text, corpus):
        assert all(pair)
        assert Counter(re.findall("⟦.⟧", pair[0])) == Counter(re.findall("⟦.⟧", pair[1]))
