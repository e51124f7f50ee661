"""Test what planning finds out about the user's files."""

import os

import pytest

from halfpint import HalfpintError
from halfpint.config import preflight
from halfpint.config.data import Data
from halfpint.data.cleaning import prepare_corpus
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import count_shards
from halfpint.pipeline.plan import Plan
from halfpint.utils.files import write_json
from helpers import pairs, write_corpus

LANGUAGES = {"source": "en", "target": "de"}


def test_the_number_of_shards_follows_the_size_and_spares_a_finished_run(tmp_path):
    files = write_corpus(tmp_path, "a", pairs(1))
    counts = []
    for size in (10**6, 10**8, 10**9, 10**11):
        os.truncate(files["source"], size)
        counts.append(count_shards(Data(train=files), {"a": str(size)}, tmp_path, save=True))
    assert counts == [1, 4, 8, 80]
    assert count_shards(Data(train=files), {"a": str(10**8)}, tmp_path, save=True) == 4

    earlier = tmp_path / "earlier release"
    write_json(earlier / layout.CLEANING, {})
    for checksum, shards in (("same", 1), ("changed", 80), ("same", 1)):
        assert count_shards(Data(train=files), {"a": checksum}, earlier, save=True) == shards


def test_a_file_is_hashed_again_only_once_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hashed, sha256_of = [], preflight.sha256_of
    monkeypatch.setattr(preflight, "sha256_of", lambda path: hashed.append(path) or sha256_of(path))
    config = {"languages": LANGUAGES, "data": {"train": write_corpus(tmp_path, "a", pairs(3))}}
    monkeypatch.setattr(preflight, "TIMESTAMP_RESOLUTION_SECONDS", 3600)
    first = Plan.make([], config).data_checksums
    monkeypatch.setattr(preflight, "TIMESTAMP_RESOLUTION_SECONDS", -1)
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
