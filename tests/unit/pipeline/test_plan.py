"""Test what planning finds out about the user's files."""

import os

import pytest

from halfpint import HalfpintError
from halfpint.config.data import Data
from halfpint.data.cleaning import prepare_corpus
from halfpint.pipeline.corpus_stats import count_shards
from halfpint.pipeline.plan import Plan
from halfpint.utils import checksums
from helpers import pairs, write_corpus

LANGUAGES = {"source": "en", "target": "de"}


def test_the_number_of_shards_follows_the_size(tmp_path):
    files = write_corpus(tmp_path, "a", pairs(1))
    counts = []
    for size in (10**6, 10**8, 10**9, 10**11):
        os.truncate(files["source"], size)
        counts.append(count_shards(Data(train=files)))
    assert counts == [1, 4, 8, 80]


def test_a_file_is_hashed_again_only_once_it_has_changed(tmp_path, monkeypatch):
    def set_tick(seconds):
        for name in ("FINE_TICK_SECONDS", "COARSE_TICK_SECONDS"):
            monkeypatch.setattr(checksums, name, seconds)

    monkeypatch.chdir(tmp_path)
    hashed, sha256_of = [], checksums.sha256_of
    monkeypatch.setattr(checksums, "sha256_of", lambda path: hashed.append(path) or sha256_of(path))
    config = {"languages": LANGUAGES, "data": {"train": write_corpus(tmp_path, "a", pairs(3))}}
    set_tick(3600)
    first = Plan.make([], config).data_checksums
    set_tick(-1)
    assert Plan.make([], config).data_checksums == Plan.make([], config).data_checksums == first
    assert len(hashed) == 4

    path = tmp_path / "a.de"
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` would.
    assert Plan.make([], config).data_checksums != first
    assert hashed[4:] == [path]


def test_a_file_or_a_corpus_past_the_limit_is_refused(tmp_path, monkeypatch):
    files = write_corpus(tmp_path, "a", pairs(30))
    monkeypatch.setattr("halfpint.data.corpora.MAX_RECORDS", 29)
    with pytest.raises(HalfpintError, match=r"data\.train has over 29 lines"):
        prepare_corpus(Data(train=files), tmp_path)
    os.truncate(files["target"], 201 * 10**9)
    with pytest.raises(HalfpintError, match=r"a\.de has 201 GB, and the limit is 200 GB"):
        Plan.make([], {"languages": LANGUAGES, "data": {"train": files}})


def test_a_size_gate_that_the_shape_cannot_meet_is_said_at_once(tmp_path, monkeypatch, capsys):
    def plan(max_bytes):
        data = {"train": write_corpus(tmp_path, "a", pairs(30))}
        Plan.make([], {"languages": LANGUAGES, "data": data, "gates": {"max_bytes": max_bytes}})
        return capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    with pytest.raises(HalfpintError, match=r"max_bytes is 100,000, .* at least .* quantize\.bits"):
        plan(100_000)
    assert "warning: gates.max_bytes" in plan(1_100_000)
    assert plan(2_000_000) == ""
