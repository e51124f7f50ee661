"""A student's data: the shares of its parts, word links and augmentation."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError
from halfpint.config.distillation import Augment
from halfpint.data.alignment import Lexicon
from halfpint.data.augmentation import Augmenter
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.stages.mix import repeats_for
from halfpint.text.normalize import normalize
from halfpint.utils.files import read_json, write_bytes, write_json, write_tsv
from helpers import halfpint, pairs, vocabulary

CORPUS = pairs(1_000)
KINDS = [key for key in Augment.model_fields if key != "copies"]
SIZES = {"references": 100, "teacher": 600, "back_translation": 1_000}


def augmenter(*kinds, corpus=CORPUS):
    return Augmenter(
        Augment(**{kind: int(kind in kinds) for kind in KINDS}), vocabulary(), corpus, 1
    )


def varied(kind):
    return zip(CORPUS, map(augmenter(kind).vary_text, CORPUS), strict=True)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({}, [100, 600, 1_000]),
        ({"references": 0.2}, [400, 600, 1_000]),
        ({"references": 0.25, "back_translation": 0.25}, [300, 600, 300]),
        ({"references": 0}, [0, 600, 1_000]),
        ({"references": 1}, [100, 0, 0]),
        ({"references": 0.5, "back_translation": 0.5}, [550, 0, 550]),
    ],
)
def test_a_part_with_a_share_is_repeated_or_thinned_to_it(shares, expected):
    repeats = repeats_for(SIZES, shares)
    assert [repeats.get(part, 0) * size for part, size in SIZES.items()] == pytest.approx(expected)


def test_a_teacher_that_gave_nothing_leaves_the_references_or_an_error():
    assert repeats_for({"references": 9, "teacher": 0}, {"references": 0.2}) == {"references": 1}
    with pytest.raises(HalfpintError, match="no pairs are left"):
        repeats_for({"references": 9, "teacher": 0}, {"references": 0})


def test_links_join_words_that_translate_each_other():
    links = Lexicon(CORPUS).links("Çağrı finds the dog.", "Den Hund findet Çağrı.")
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


def test_sampled_pieces_spell_the_same_text():
    sampler, usual = augmenter("subwords"), [vocabulary().encode(f"⟦0⟧ 🐕 {s}") for s, _ in CORPUS]
    sampled = list(map(sampler.vary_pieces, usual))
    assert list(map(vocabulary().decode, sampled)) == list(map(vocabulary().decode, usual))
    assert sum(a != b for a, b in zip(sampled, usual, strict=True)) > 300


@given(st.lists(st.tuples(*[st.text("ab İß{}#1一。").map(normalize).filter(bool)] * 2), min_size=1))
def test_any_text_can_be_augmented(corpus):
    for pair in map(augmenter(*KINDS, corpus=corpus).vary_text, corpus):
        assert all(pair)
        assert Counter(re.findall("⟦.⟧", pair[0])) == Counter(re.findall("⟦.⟧", pair[1]))


def test_a_mix_follows_its_seed_in_any_process_and_marks_what_it_changed(tmp_path):
    write_tsv(tmp_path / layout.TRAIN_PAIRS, CORPUS[:100])
    write_json(tmp_path / layout.CLEANING, {"kept": 100})
    write_tsv(tmp_path / layout.distilled("teacher"), CORPUS[100:])
    write_json(tmp_path / layout.distilled_counts("teacher"), {"kept": 900})
    write_bytes(tmp_path / layout.VOCABULARY, vocabulary().serialized)

    def mix(name, seed):
        settings = {
            "seed": seed,
            "roles": ["teacher"],
            "shares": {"references": 0.25},
            "augment": {"copies": 2},
        }
        result = halfpint("mix", "--settings", json.dumps(settings), "--output", name, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return (tmp_path / name / layout.IDS).read_bytes()

    assert mix("a", 1) == mix("b", 1) != mix("c", 2)
    assert read_json(tmp_path / "a" / layout.MIX)["pairs"] == {"references": 600, "teacher": 1_800}
    corpus, plain = (
        EncodedCorpus.open(tmp_path / "a"),
        {(*vocabulary().encode(s), 0) for s, _ in CORPUS},
    )
    changed = [tuple(corpus.source(pair)) not in plain for pair in range(len(corpus))]
    assert np.fromfile(tmp_path / "a" / layout.AUGMENTED, dtype=bool).tolist() == changed
    assert 0.15 < np.mean(changed) < 0.4
