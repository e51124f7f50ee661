"""Clean the corpus into data/. Run it in a run's folder.

With `shards` in the settings, call it with --split, then --shard N for each, then with neither.

example:
  halfpint corpus --settings '{"train": [{"source": "/data/a.en", "target": "/data/a.de"}]}'
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.corpora import (
    BilingualFile,
    Corpus,
    GeneratedCorpus,
    MonolingualText,
    TextFile,
)
from halfpint.config.data import Data, Languages
from halfpint.config.preflight import Preflight
from halfpint.data.cleaning import clean_shard, join_shards, prepare_corpus
from halfpint.data.corpora import STREAMS, expected_languages, read_monolingual, read_pairs
from halfpint.data.file_names import check_file_names
from halfpint.data.filters import Record
from halfpint.data.language_filter import make_language_check
from halfpint.data.plain_text import estimate_lines
from halfpint.data.sharding import split_corpus
from halfpint.data.weights import read_weight_runs, weighted_size
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats, text_bytes
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan, settings_json
from halfpint.pipeline.resources import BASE_BYTES, TEXT_BYTES_PER_SECOND, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial, measure_command
from halfpint.text.lines import UNDECODABLE
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra
from halfpint.utils.files import read_json, read_tsv, size_of, sorted_json, write_lines, write_tsv

MAX_FILE_BYTES = 200_000_000_000
DEDUP_BYTES_PER_RECORD = 70
SHORT_LINE_BYTES = 50
LANGUAGE_FILTER_SLOWDOWN = 20
SPLITTING_SHARE = JOINING_SHARE = 0.25  # Of the time that cleaning takes. The rest is filtering.
SAMPLE_PAIRS, SAMPLE_VALID_PAIRS = 30_000, 192
DATA_TRIAL = Trial("clean_corpus")  # It times all the jobs that need no model.


class CorpusSettings(Data):
    languages: Languages | None = None
    """The language filter and bilingual files need these."""


class CorpusJob(Job):
    trial = DATA_TRIAL
    identified_by: ClassVar[tuple[str, ...]] = ("identity",)

    @property
    def settings(self) -> CorpusSettings:
        data, shards = self.config.data, self.plan.shards
        languages = self.config.languages.pair if data.depends_on_languages else None
        keys: dict[str, Any] = dict(data) | {"shards": shards if shards > 1 else None}
        return CorpusSettings(**keys, languages=languages)

    @property
    def identity(self) -> str:
        """Return the settings with checksums in place of paths, so moving data reruns nothing."""
        data = _without_paths(json.loads(settings_json(self.settings)))
        return sorted_json({"data": data, "checksums": self.plan.data_checksums})

    @property
    def user_files(self) -> dict[str, str]:
        if self.inputs:  # They are shards, and the user's files have been read by then.
            return {}
        by_key = (self.plan.user_files.get(key, {}) for key in self.plan.data_checksums)
        return {path: checksum for files in by_key for path, checksum in files.items()}

    @property
    def filtering_seconds(self) -> float:
        slowdown = LANGUAGE_FILTER_SLOWDOWN if self.config.data.clean.language_filter else 1
        return reading_seconds(self.plan) * slowdown / self.plan.shards


class SplitCorpus(CorpusJob):
    """This job distributes a large corpus over shards, which are then filtered in parallel."""

    rule = "split_corpus"
    output = layout.RAW_SHARDS
    is_temporary = True

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan)] if plan.shards > 1 else []

    @property
    def inputs(self) -> list[Path]:
        return []

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES, reading_seconds(self.plan))

    def estimate(self, sample: SampleRun) -> Cost:
        cost = _estimate_cleaning(sample).scaled(SPLITTING_SHARE)
        return cost._replace(disk_bytes=text_bytes(self.config.data))


@dataclass(frozen=True)
class CleanShard(CorpusJob):
    shard: int

    rule = "clean_shard"
    identified_by = ()  # The splitting has the same settings, and this always follows it.
    is_temporary = True

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, shard + 1) for shard in range(plan.shards) if plan.shards > 1]

    @property
    def output(self) -> Path:
        return layout.filtered_shard(self.shard)

    @property
    def inputs(self) -> list[Path]:
        return [layout.RAW_SHARDS]

    @property
    def name(self) -> str:
        return f"{self.rule}/{self.shard}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES, self.filtering_seconds)

    def estimate(self, sample: SampleRun) -> Cost:
        shards = self.plan.shards
        cost = _estimate_cleaning(sample).scaled((1 - SPLITTING_SHARE - JOINING_SHARE) / shards)
        return cost._replace(disk_bytes=text_bytes(self.config.data) / shards)


class CleanCorpus(CorpusJob):
    """This job cleans a small corpus whole, or joins and deduplicates a large one's shards."""

    rule = "clean_corpus"
    targets = ("corpus",)
    output = layout.CLEANING

    @property
    def threads(self) -> int:
        return 2 if self.plan.shards > 1 else 1

    @property
    def inputs(self) -> list[Path]:
        return [*SplitCorpus.planned_outputs(self.plan), *CleanShard.planned_outputs(self.plan)]

    @property
    def outputs(self) -> list[Path]:
        missing = self.config.data.missing_references
        held_out = dict.fromkeys([*layout.held_out(self.config.data.test_names), *missing])
        held_out_files = [path for path in held_out if path not in missing.values()]
        return [layout.TRAIN_PAIRS, layout.CLEANING, *layout.MONOLINGUAL.values(), *held_out_files]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        # This goes by the files' size, since `stats` may be of the data before a change.
        hash_bytes = DEDUP_BYTES_PER_RECORD * text_bytes(self.config.data) / SHORT_LINE_BYTES
        filtering_seconds = self.filtering_seconds if self.plan.shards == 1 else 0
        return Resources(BASE_BYTES + hash_bytes, reading_seconds(self.plan) + filtering_seconds)

    def estimate(self, sample: SampleRun) -> Cost:
        cost, stats = _estimate_cleaning(sample), sample.stats
        records = max(stats.pairs, stats.source_lines + stats.target_lines)
        return cost._replace(
            seconds=cost.scaled(1 if self.plan.shards == 1 else JOINING_SHARE).seconds,
            memory_mb=cost.memory_mb + DEDUP_BYTES_PER_RECORD * records / 1e6,
        )


def reading_seconds(plan: Plan) -> float:
    """Return a bound on the time of one pass over all the text."""
    return text_bytes(plan.config.data) / TEXT_BYTES_PER_SECOND


def sample_pairs() -> int:
    """Return how many training pairs the sample run has."""
    return int(read_json(layout.CLEANING)["kept"])


def preflight(preflight: Preflight) -> None:
    """Check that the language filter can run and that the files exist, and hash them."""
    data = preflight.config.data
    check_file_names(data, preflight.config.languages)
    if data.clean.language_filter:
        require_extra("data.clean.language_filter", "py3langid", "language-filter")
        for stream in STREAMS:
            for language in expected_languages(data, preflight.config.languages, stream):
                make_language_check(language)
    for key, file in data.files():
        if file.path is None:  # It is downloaded later, and checked then.
            preflight.data_checksums[key] = str(file.sha256).lower()
            continue
        if not file.path.is_dir():
            preflight.require_file(key, file.path)
        elif preflight.run_folder.resolve().is_relative_to(file.path.resolve()):
            raise HalfpintError(
                f"{key}: {file.path} holds this run's results too. Give a folder of corpora only."
            )
        if (size := size_of(file.path)) > MAX_FILE_BYTES:
            raise HalfpintError(
                f"{key}: {file.path} has {size / 1e9:,.0f} GB, and the limit is "
                f"{MAX_FILE_BYTES / 1e9:,.0f} GB. Give a part of it."
            )
        preflight.data_checksums[key] = checksum = preflight.checksum(key, file.path)
        if file.sha256 and file.sha256.lower() != checksum:
            raise HalfpintError(
                f"{key}: {file.path} has sha256 {checksum}, not the config's. "
                "Copy the file again, or correct the config."
            )


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, CorpusSettings)
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--split", action="store_true", help="distribute the lines over the shards")
    step.add_argument("--shard", type=positive, metavar="N", help="filter one shard")
    args = parser.parse_args(argv)
    settings, shards = args.settings, args.settings.shards or 1
    if args.split:
        split_corpus(settings, shards, Path(), settings.languages)
    elif args.shard:
        clean_shard(settings, args.shard, Path(), settings.languages)
    elif shards > 1:
        join_shards(settings, shards, Path())
    else:
        prepare_corpus(settings, Path(), settings.languages)


def _without_paths(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_paths, value))
    if isinstance(value, dict):
        return {
            key: _without_paths(item)
            for key, item in value.items()
            if not (key in ("path", "url", "sha256") and isinstance(item, str))
        }
    return value


@cache
def _estimate_cleaning(sample: SampleRun) -> Cost:
    """Start the sample run from the first lines of each corpus. Return the cost of cleaning all."""
    data, languages = sample.plan.config.data, sample.plan.config.languages
    corpora: Sequence[Corpus | MonolingualText] = data.train or data.mono.source
    sizes = [max(1, _count_lines(corpus, languages)) for corpus in corpora]
    share = min(1, SAMPLE_PAIRS / sum(sizes))
    samples = [
        _write_sample(corpus, languages, max(1, round(size * share)), f"sample.{number}")
        for number, (corpus, size) in enumerate(zip(corpora, sizes, strict=True))
    ]
    settings = json.loads(settings_json(CleanCorpus(sample.plan).settings))
    settings |= {"train": samples, "mono": {}, "shards": None}
    if not data.train:  # These filters would drop the stand-ins for translations.
        settings["clean"] = settings.get("clean", {}) | {"drop_copies": False}
        settings["clean"].pop("language_filter", None)
    cost = measure_command("corpus", "--settings", json.dumps(settings))
    valid = list(filter(all, read_tsv(layout.VALID_PAIRS)))
    stride = max(1, len(valid) // SAMPLE_VALID_PAIRS)
    write_tsv(layout.VALID_PAIRS, valid[::stride][:SAMPLE_VALID_PAIRS])

    counts = read_json(layout.CLEANING)
    held_out = counts["dropped"].get("held_out", 0)
    pairs = round((counts["kept"] + held_out) / share) - held_out
    source_lines, target_lines = (
        sum(_count_lines(text, languages) for text in texts)
        for texts in (data.mono.source if data.train else [], data.mono.target)
    )
    stats = CorpusStats(
        pairs=pairs,
        weighted_pairs=weighted_size(read_weight_runs(layout.CLEANING)) * pairs / counts["kept"],
        source_lines=source_lines,
        target_lines=target_lines,
        valid_lines=counts["valid"],
        test_lines=max(counts["test"].values()),
    )
    sample.save_stats(stats)
    factor = (sum(sizes) + (stats.source_lines + stats.target_lines) / 2) / counts["read"]
    return cost._replace(disk_bytes=size_of(layout.TRAIN_PAIRS)).scaled(factor)


def _count_lines(corpus: Corpus | MonolingualText, languages: Languages) -> int:
    if isinstance(corpus, TextFile):
        return estimate_lines(corpus)
    if isinstance(corpus, BilingualFile):
        return sum(1 for _ in read_pairs(corpus, languages, []))
    return corpus.pairs if isinstance(corpus, GeneratedCorpus) else estimate_lines(corpus.source)


def _write_sample(
    corpus: Corpus | MonolingualText, languages: Languages, size: int, name: str
) -> dict[str, object]:
    """Write the first `size` pairs of a corpus, and return their entry for `data.train`."""
    if isinstance(corpus, GeneratedCorpus):
        return corpus.model_dump() | {"pairs": size}
    if isinstance(corpus, TextFile):  # A line's words in reverse stand in for its translation.
        lines = read_monolingual(corpus, "source", languages, [])
        all_pairs: Iterator[Record] = ((line, " ".join(line.split()[::-1])) for line in lines)
    else:
        all_pairs = read_pairs(corpus, languages, [])
    # One more is read, so that a short corpus is read to its end, where a misalignment shows.
    first_pairs = islice(all_pairs, size + 1)
    pairs = [pair for pair in first_pairs if all(pair) and UNDECODABLE not in pair]
    files = {side: Path(f"{name}.{side}").absolute() for side in ("source", "target")}
    for column, path in enumerate(files.values()):
        write_lines(path, (pair[column] for pair in pairs))
    weight = getattr(corpus, "weight", 1)  # Monolingual text has none.
    return {side: str(path) for side, path in files.items()} | {"weight": weight}


STAGE = Stage([SplitCorpus, CleanShard, CleanCorpus], revision=1, preflight=preflight)
