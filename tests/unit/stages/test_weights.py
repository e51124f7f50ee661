"""Test that corpus weights survive sharding, distillation and mixing."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from halfpint.config.data import Data
from halfpint.data.cleaning import prepare_corpus
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.weights import repeat_by_weight
from halfpint.formats import layout
from halfpint.stages.merge import MergeSettings, merge_shards
from halfpint.stages.mix import MixSettings, mix_corpus
from halfpint.utils.files import read_tsv, write_tsv
from helpers import pairs, write_corpus
from helpers import vocabulary as toy_vocabulary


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
        assert abs(sum(counts[start + n] for n in range(size)) - size * weight) <= 1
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
        test={"test": held},
    )
    prepare_corpus(data, tmp_path)
    assert list(read_tsv(tmp_path / layout.TRAIN_PAIRS)) == light + heavy
    rows = [(str(n), source, f"Ja, {source}" if n else "") for n, (source, _) in enumerate(corpus)]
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
