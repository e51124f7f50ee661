"""Test `halfpint mix` across processes."""

import json

import numpy as np

from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.utils.files import read_json, write_bytes, write_json, write_tsv
from helpers import halfpint, pairs, vocabulary

CORPUS = pairs(1_000)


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
