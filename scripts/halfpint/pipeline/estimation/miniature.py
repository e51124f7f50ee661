"""The data stages on the beginning of each corpus. They leave a run's folder to try the rest in."""

import json
from itertools import islice
from pathlib import Path

from halfpint.config.corpora import BilingualFile, Corpus, GeneratedCorpus
from halfpint.config.data import Languages
from halfpint.config.stages import CorpusSettings, VocabSettings
from halfpint.data import vocabulary
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.filters import Record
from halfpint.data.reading import estimate_lines
from halfpint.data.sharding import read_pairs
from halfpint.data.weights import read_weight_runs
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.pipeline.estimation.costs import Call, Cost, Findings, call
from halfpint.pipeline.plan import Plan, as_json
from halfpint.pipeline.volume import Volume
from halfpint.pipeline.workload import SIFTING_BYTES, Workload
from halfpint.text.lines import UNDECODABLE
from halfpint.utils.files import (
    read_json,
    read_lines,
    read_tsv,
    write_bytes,
    write_json,
    write_lines,
    write_tsv,
)

SAMPLE_PAIRS = 30_000
VALID_LINES = 192
VOLUME = Path("volume.json")
# Of one job's time for cleaning, what splitting and joining take when there are shards.
SPLITTING_SHARE, JOINING_SHARE = 0.25, 0.25


def workload(plan: Plan) -> Workload:
    return Workload(plan, Volume(**read_json(VOLUME)))


def try_data(plan: Plan) -> Findings:
    data, languages = plan.config.data, plan.config.languages
    sizes = [max(1, _pairs_in(corpus, languages)) for corpus in data.train]
    share = min(1, SAMPLE_PAIRS / sum(sizes))
    samples = [
        _sample(corpus, languages, max(1, round(size * share)), number)
        for number, (corpus, size) in enumerate(zip(data.train, sizes, strict=True))
    ]
    stated = json.loads(plan.corpus_settings()) | {"train": samples, "mono": {}, "shards": None}
    settings = CorpusSettings.model_validate(stated)
    cleaning = call("corpus", "--settings", as_json(settings))
    counts = read_json(layout.CLEANING)
    held_out = counts["dropped"].get("held_out", 0)
    pairs = round((counts["kept"] + held_out) / share) - held_out
    volume = Volume(
        pairs=pairs,
        weighted_pairs=sum(a * b for a, b in read_weight_runs(layout.CLEANING))
        * pairs
        / counts["kept"],
        source_lines=sum(map(estimate_lines, data.mono.source)),
        target_lines=sum(map(estimate_lines, data.mono.target)),
        tokens=0,
        valid_lines=counts["valid"],
        test_lines=max(counts["test"].values()),
    )
    learning = _vocabulary(Workload(plan, volume), whole=share == 1)
    encoding = call("encode")
    corpus = EncodedCorpus.open(layout.ENCODED)
    size = len(Vocabulary(layout.VOCABULARY.read_bytes()))
    volume = volume._replace(tokens=corpus.target_tokens / len(corpus), vocab_size=size)
    write_json(VOLUME, volume._asdict())
    write_tsv(layout.VALID_PAIRS, _some(list(filter(all, read_tsv(layout.VALID_PAIRS)))))

    looking_up = call("lookup", "--tests", *data.test_names)

    start = call("corpus", "--help").seconds
    mono = volume.source_lines + volume.target_lines
    growth = (sum(sizes) + mono / 2) / counts["read"]
    return Findings(
        [
            *_cleaning(plan.shards, cleaning, start, growth, max(sum(sizes), mono)),
            Cost("look_up_tests", "", looking_up.scaled(growth, start), looking_up.memory_mb),
            _learning(plan, learning, start, 2 * pairs + mono),
            *_encoding(plan.shards, encoding, start, volume.weighted_pairs / len(corpus)),
        ]
    )


def _pairs_in(corpus: Corpus, languages: Languages) -> int:
    if isinstance(corpus, BilingualFile):
        return sum(1 for _ in read_pairs(corpus, languages, []))
    return corpus.pairs if isinstance(corpus, GeneratedCorpus) else estimate_lines(corpus.source)


def _sample(corpus: Corpus, languages: Languages, pairs: int, number: int) -> dict[str, object]:
    if isinstance(corpus, GeneratedCorpus):
        return corpus.model_dump() | {"pairs": pairs}
    # One more, so that a short corpus is read to its end, where a misalignment shows.
    first = islice(read_pairs(corpus, languages, []), pairs + 1)
    sample = [pair for pair in first if UNDECODABLE not in pair]
    files = {side: Path(f"sample.{number}.{side}").absolute() for side in ("source", "target")}
    for side, path in enumerate(files.values()):
        write_lines(path, (pair[side] for pair in sample if all(pair)))
    return {side: str(path) for side, path in files.items()} | {"weight": corpus.weight}


def _some(pairs: list[Record]) -> list[Record]:
    return pairs[:: max(1, len(pairs) // VALID_LINES)][:VALID_LINES]


def _vocabulary(work: Workload, *, whole: bool) -> Call:
    config = work.plan.config
    if given := config.vocab.from_model:
        return call("copy", "--model", given, "--vocabulary", "--output", layout.VOCABULARY)
    asked = config.vocab.model_copy(update={"size": work.vocab_size})
    learning = call("vocab", "--settings", as_json(VocabSettings(seed=config.seed, vocab=asked)))
    if not whole and len(Vocabulary(layout.VOCABULARY.read_bytes())) < work.vocab_size:
        # The whole corpus will have more pieces to offer than its sample.
        lines = [side for pair in read_tsv(layout.TRAIN_PAIRS) for side in pair]
        filled = vocabulary.learn_vocabulary(lines, work.vocab_size, fill=True)
        write_bytes(layout.VOCABULARY, filled.serialized)
    return learning


def _cleaning(shards: int, trial: Call, start: float, growth: float, records: int) -> list[Cost]:
    seconds = trial.scaled(growth, start) - start
    disk = layout.TRAIN_PAIRS.stat().st_size * growth
    memory = trial.memory_mb + SIFTING_BYTES * records / 1e6
    if shards == 1:
        return [Cost("clean_corpus", "", start + seconds, memory, disk)]
    text = sum(len(line.encode()) + 1 for line in read_lines(layout.TRAIN_PAIRS)) * growth
    each = seconds * (1 - SPLITTING_SHARE - JOINING_SHARE) / shards
    return [
        Cost("split_corpus", "", start + SPLITTING_SHARE * seconds, trial.memory_mb, text),
        Cost("clean_shard", "", start + each, trial.memory_mb, text, jobs=shards),
        Cost("clean_corpus", "", start + JOINING_SHARE * seconds, memory, disk),
    ]


def _learning(plan: Plan, trial: Call, start: float, lines: int) -> Cost:
    settings, disk = plan.config.vocab, layout.VOCABULARY.stat().st_size
    if settings.from_model:
        return Cost("copy_vocab", "", *trial, disk)
    lengths = [len(side) for pair in read_tsv(layout.TRAIN_PAIRS) for side in pair]
    tried = min(len(lengths), settings.sample_lines)
    most = vocabulary.MAX_RUNNING_CHARACTERS * len(lengths) / sum(lengths)
    growth = max(1, min(lines, settings.sample_lines, most) / tried)
    return Cost("learn_vocab", "", trial.scaled(growth, start), trial.memory_mb * growth, disk)


def _encoding(shards: int, trial: Call, start: float, growth: float) -> list[Cost]:
    seconds, disk = trial.scaled(growth / shards, start), growth * size_of(layout.ENCODED)
    rule = "encode_corpus" if shards == 1 else "encode_shard"
    return [Cost(rule, "", seconds, trial.memory_mb, disk, jobs=shards)]


def size_of(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files)
