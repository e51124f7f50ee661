"""Test the shortcuts and limits that a very large corpus meets."""

import gzip
import json
import os

import numpy as np
import pytest

from halfpint.config.corpora import TextFile
from halfpint.data import plain_text, vocabulary
from helpers import assert_one_clear_line, halfpint, pairs
from helpers import vocabulary as toy_vocabulary


@pytest.mark.parametrize("name", ["plain", "packed.gz"])
def test_a_line_of_a_gigabyte_is_refused_by_its_beginning(tmp_path, name):
    path = tmp_path / name
    if name == "plain":
        path.touch()
        os.truncate(path, 10**9)
    else:  # It is truncated, so reading it to the end would give another error.
        path.write_bytes((gzip.compress(b"a" * 10**7) * 100)[:-5])
    settings = json.dumps({"train": {"source": str(path), "target": str(path)}})
    result = halfpint("corpus", "--settings", settings, cwd=tmp_path)
    assert_one_clear_line(result, "line 1: longer than 1,000,000 characters")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_are_counted_or_else_estimated(tmp_path, monkeypatch, pack):
    path = tmp_path / "text"
    numbers = np.random.default_rng(0).integers(10**15, size=400_000)
    path.write_bytes(pack("".join(f"{number}\n" for number in numbers).encode()))
    assert plain_text.estimate_lines(TextFile(path=path)) == 400_000
    monkeypatch.setattr(plain_text, "COUNTED_BYTES", 3 << 20)
    assert plain_text.estimate_lines(TextFile(path=path)) == pytest.approx(400_000, rel=0.15)


def test_counted_words_give_as_good_a_vocabulary_as_running_text(monkeypatch):
    lines = [side for pair in pairs(300) for side in pair]
    monkeypatch.setattr(vocabulary, "MAX_RUNNING_CHARACTERS", sum(map(len, lines)) // 4)
    counted, running = (
        sum(map(len, learned.encode_batch(lines)))
        for learned in (vocabulary.learn_vocabulary(lines, 400), toy_vocabulary())
    )
    assert counted == pytest.approx(running, rel=0.05)
