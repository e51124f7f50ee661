"""Test that cleaning and tokenizing in shards gives what one job gives."""

import os
from random import Random

import pytest

from halfpint.config.data import Data
from halfpint.data import block_gzip, dedup, sharding
from halfpint.data.cleaning import clean_shard, join_shards, prepare_corpus
from halfpint.formats import layout
from halfpint.stages import encode
from halfpint.utils.files import read_json
from helpers import pairs, write_corpus
from helpers import vocabulary as toy_vocabulary


def messy_data(folder, seed):
    """Return two corpora and monolingual text, with duplicates and bad pairs near and far apart."""
    random, clean = Random(seed), pairs(300)
    bad_pairs = [("", "leer"), ("same", "Same"), ("1 2", "3 4"), ("tea &amp; cake", "Tee & Kuchen")]
    first, second, mono = (random.choices(clean + bad_pairs * 3, k=size) for size in (400, 131, 90))
    second += [(source, f"Ja, {target}") for source, target in clean]
    files = [write_corpus(folder, name, corpus) for name, corpus in (("a", first), ("b", second))]
    with (folder / "a.en").open("ab") as source, (folder / "a.de").open("ab") as target:
        source.write(b"caf\xe9\n"), target.write(b"Kaffee\n")
    return Data(train=[files[0], files[1] | {"weight": 2.5}], mono=write_corpus(folder, "m", mono))


@pytest.mark.parametrize("shards", [2, 3, 50])
def test_shards_give_the_same_bytes_as_one_job(tmp_path, monkeypatch, shards):
    for module in (sharding, dedup):
        monkeypatch.setattr(module, "CHUNK_RECORDS", 16)
    for module in (block_gzip, encode):
        monkeypatch.setattr(module, "BLOCK_LINES", 37)
    data, single, sharded = messy_data(tmp_path, shards), tmp_path / "one", tmp_path / "many"
    prepare_corpus(data, single)
    sharding.split_corpus(data, shards, sharded)
    for shard in range(1, shards + 1):
        clean_shard(data, shard, sharded, None)
    join_shards(data, shards, sharded)
    for folder in (single, sharded):
        (folder / layout.VOCABULARY).write_bytes(toy_vocabulary().serialized)
    encode.encode_corpus(single)
    for shard in range(1, shards + 1):
        encode.encode_shard(sharded, shard, shards)
    encode.join_encoded(sharded, shards)

    counts = read_json(sharded / layout.CLEANING)
    del counts["block_offsets"]
    assert counts == read_json(single / layout.CLEANING)
    assert all(counts["dropped"][key] for key in ("undecodable", "duplicate", "in_valid_or_test"))
    for path in filter(os.path.isfile, (single / "data").rglob("*")):
        if path.name != layout.CLEANING.name:
            assert path.read_bytes() == (sharded / path.relative_to(single)).read_bytes(), path
