"""What a large corpus needs: shards, weights, limits, and remembered checksums."""

import gzip
import json
import os
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError
from halfpint.config.corpora import TextFile
from halfpint.config.data import Data
from halfpint.config.stages import MergeSettings, MixSettings
from halfpint.data import blocks, dedup, reading, sharding, vocabulary
from halfpint.data.cleaning import clean_shard, join_shards, prepare_corpus
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.weights import repeat_by_weight
from halfpint.formats import layout
from halfpint.pipeline import checksums
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.volume import count_shards
from halfpint.stages import encode
from halfpint.stages.merge import merge_shards
from halfpint.stages.mix import mix_corpus
from halfpint.utils.files import read_json, read_tsv, write_json, write_tsv
from helpers import assert_one_clear_line, halfpint, pairs, write_corpus
from helpers import vocabulary as toy_vocabulary

LANGUAGES = {"source": "en", "target": "de"}


def messy(folder, seed):
    """Two corpora and monolingual text, with every kind of fault, near and far apart."""
    random, clean = Random(seed), pairs(300)
    faults = [("", "leer"), ("same", "Same"), ("1 2", "3 4"), ("tea &amp; cake", "Tee & Kuchen")]
    first, second, mono = (random.choices(clean + faults * 3, k=size) for size in (400, 131, 90))
    second += [(source, f"Ja, {target}") for source, target in clean]
    files = [write_corpus(folder, name, own) for name, own in (("a", first), ("b", second))]
    with (folder / "a.en").open("ab") as source, (folder / "a.de").open("ab") as target:
        source.write(b"caf\xe9\n"), target.write(b"Kaffee\n")
    return Data(train=[files[0], files[1] | {"weight": 2.5}], mono=write_corpus(folder, "m", mono))


@pytest.mark.parametrize("shards", [2, 3, 50])
def test_shards_give_the_same_bytes_as_one_job(tmp_path, monkeypatch, shards):
    for module in (sharding, dedup):
        monkeypatch.setattr(module, "HAND", 16)
    for module in (blocks, encode):
        monkeypatch.setattr(module, "BLOCK_LINES", 37)
    data, one, many = messy(tmp_path, shards), tmp_path / "one", tmp_path / "many"
    prepare_corpus(data, one)
    sharding.split_corpus(data, shards, many)
    for shard in range(1, shards + 1):
        clean_shard(data, shard, many, None)
    join_shards(data, shards, many)
    for folder in (one, many):
        (folder / layout.VOCABULARY).write_bytes(toy_vocabulary().serialized)
    encode.encode_corpus(one)
    for shard in range(1, shards + 1):
        encode.encode_shard(many, shard, shards)
    encode.join_encoded(many, shards)

    counts = read_json(many / layout.CLEANING)
    del counts["block_offsets"]
    assert counts == read_json(one / layout.CLEANING)
    assert all(counts["dropped"][key] for key in ("undecodable", "duplicate", "in_valid_or_test"))
    for path in filter(os.path.isfile, (one / "data").rglob("*")):
        if path.name != layout.CLEANING.name:
            assert path.read_bytes() == (many / path.relative_to(one)).read_bytes(), path


@given(st.lists(st.tuples(st.integers(0, 9), st.floats(1, 5)), min_size=1), st.integers(0, 40))
def test_weights_hold_in_each_run_wherever_a_shard_starts(runs, cut):
    numbers = range(sum(size for size, _ in runs))
    whole = list(repeat_by_weight(numbers, runs))
    assert [
        *repeat_by_weight(numbers[:cut], runs),
        *repeat_by_weight(numbers[cut:], runs, cut),
    ] == whole
    counts, start = Counter(whole), 0
    for size, weight in runs:
        assert abs(sum(counts[start + own] for own in range(size)) - size * weight) <= 1
        start += size
    assert len(counts) == len(numbers)


def test_a_weight_holds_for_references_and_for_their_translations(tmp_path):
    corpus = pairs(64)
    light, heavy, valid = corpus[:40], corpus[40:60], corpus[60:]
    data = Data(
        train=[
            write_corpus(tmp_path, "light", light) | {"weight": 0.5},
            write_corpus(tmp_path, "heavy", heavy) | {"weight": 1.5},
        ],
        valid=(held := write_corpus(tmp_path, "valid", valid)),
        test={"own": held},
    )
    prepare_corpus(data, tmp_path)
    assert list(read_tsv(tmp_path / layout.TRAIN_PAIRS)) == light + heavy
    rows = [(str(n), source, source.upper() if n else "") for n, (source, _) in enumerate(corpus)]
    write_tsv(tmp_path / layout.shard("teacher", 1), rows)  # The last four are monolingual.
    merging = MergeSettings(role="teacher", shards=1, max_ratio=None, tests=[], weighted=True)
    write_tsv(tmp_path / layout.VALID_PAIRS, [])
    merge_shards(merging, tmp_path)
    mix_corpus(MixSettings(roles=["teacher"]), toy_vocabulary(), tmp_path, tmp_path / "mix")

    mixed = EncodedCorpus.open(tmp_path / "mix")
    seen = Counter(
        toy_vocabulary().decode(mixed.source(n)[:-1].tolist()) for n in range(len(mixed))
    )
    assert [seen[source] for source, _ in corpus] == [1] + [2] * 39 + [6] * 20 + [1] * 4


def test_the_number_of_shards_follows_the_size_and_spares_a_finished_run(tmp_path):
    files = write_corpus(tmp_path, "a", pairs(1))
    counts = []
    for size in (10**6, 10**8, 10**9, 10**11):
        os.truncate(files["source"], size)
        counts.append(count_shards(Data(train=files), {"a": str(size)}, tmp_path, remember=True))
    assert counts == [1, 4, 8, 80]
    assert count_shards(Data(train=files), {"a": str(10**8)}, tmp_path, remember=True) == 4

    earlier = tmp_path / "earlier release"
    write_json(earlier / layout.CLEANING, {})
    for checksum, shards in (("same", 1), ("changed", 80), ("same", 1)):
        assert count_shards(Data(train=files), {"a": checksum}, earlier, remember=True) == shards


def test_a_file_is_hashed_again_only_once_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hashed, sha256_of = [], checksums.sha256_of
    monkeypatch.setattr(checksums, "sha256_of", lambda path: hashed.append(path) or sha256_of(path))
    config = {"languages": LANGUAGES, "data": {"train": write_corpus(tmp_path, "a", pairs(3))}}
    monkeypatch.setattr(checksums, "SETTLING_SECONDS", 3600)
    first = Plan.make([], config).checksums
    monkeypatch.setattr(checksums, "SETTLING_SECONDS", -1)
    assert Plan.make([], config).checksums == Plan.make([], config).checksums == first
    assert len(hashed) == 4

    path = tmp_path / "a.de"
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` would.
    assert Plan.make([], config).checksums != first
    assert hashed[4:] == [path]


def test_a_file_or_a_corpus_past_the_limit_is_refused(tmp_path, monkeypatch):
    files = write_corpus(tmp_path, "a", pairs(30))
    monkeypatch.setattr(sharding, "MAX_RECORDS", 29)
    with pytest.raises(HalfpintError, match=r"data\.train has over 29 lines"):
        prepare_corpus(Data(train=files), tmp_path)
    os.truncate(files["target"], 201 * 10**9)
    with pytest.raises(HalfpintError, match=r"a\.de has 201 GB, and the limit is 200 GB"):
        Plan.make([], {"languages": LANGUAGES, "data": {"train": files}})


@pytest.mark.parametrize("name", ["plain", "packed.gz"])
def test_a_line_of_a_gigabyte_is_refused_by_its_beginning(tmp_path, name):
    path = tmp_path / name
    if name == "plain":
        path.touch()
        os.truncate(path, 10**9)
    else:  # Whoever read it to the end would complain that it is cut short.
        path.write_bytes((gzip.compress(b"a" * 10**7) * 100)[:-5])
    settings = json.dumps({"train": {"source": str(path), "target": str(path)}})
    result = halfpint("corpus", "--settings", settings, cwd=tmp_path)
    assert_one_clear_line(result, "line 1: longer than 1,000,000 characters")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_are_counted_or_else_estimated(tmp_path, monkeypatch, pack):
    path = tmp_path / "text"
    numbers = np.random.default_rng(0).integers(10**15, size=400_000)
    path.write_bytes(pack("".join(f"{number}\n" for number in numbers).encode()))
    assert reading.estimate_lines(TextFile(path=path)) == 400_000
    monkeypatch.setattr(reading, "COUNTED_BYTES", 3 << 20)
    assert reading.estimate_lines(TextFile(path=path)) == pytest.approx(400_000, rel=0.15)


def test_counted_words_give_as_good_a_vocabulary_as_running_text(monkeypatch):
    lines = [side for pair in pairs(300) for side in pair]
    monkeypatch.setattr(vocabulary, "MAX_RUNNING_CHARACTERS", sum(map(len, lines)) // 4)
    counted, running = (
        sum(map(len, own.encode_all(lines)))
        for own in (vocabulary.learn_vocabulary(lines, 400), toy_vocabulary())
    )
    assert counted == pytest.approx(running, rel=0.05)
