"""Learn the subword vocabulary, vocab.spm, from the cleaned corpus. Run it in a run's folder.

example:
  halfpint vocab --settings '{"seed": 1, "vocab": {"size": 8000}}'
"""

from pathlib import Path
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config import defaults
from halfpint.config.data import Vocab
from halfpint.config.section import Section
from halfpint.data.vocabulary import (
    MAX_RUNNING_CHARACTERS,
    build_vocabulary,
    learn_vocabulary,
    text_files,
)
from halfpint.formats import layout
from halfpint.formats.architecture import VOCAB_SIZE_MULTIPLE
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary, target_tag
from halfpint.pipeline.corpus_stats import CorpusStats, text_bytes
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, TEXT_BYTES_PER_SECOND, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.corpus import DATA_TRIAL, reading_seconds, sample_pairs
from halfpint.utils.files import read_tsv, write_bytes

LONG_LINE_BYTES = 200


class VocabSettings(Section):
    seed: int
    vocab: Vocab
    tags: list[str] = []
    """A bidirectional run's target tags: its source language's, then its target language's."""


class LearnVocab(Job):
    rule = "learn_vocab"
    targets = ("vocab",)
    output = layout.VOCABULARY
    trial = DATA_TRIAL
    identified_by = ("settings",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        config = plan.config
        is_unused = all(student.prune for student in config.students.values()) and not any(
            teacher.kind == "train" for teacher in config.teachers.values()
        )
        return [] if config.vocab.from_model or is_unused else [cls(plan)]

    @property
    def settings(self) -> VocabSettings:
        languages = self.config.languages
        codes = [languages.source, languages.target] if languages.both_directions else []
        return VocabSettings(
            seed=self.config.seed, vocab=self.config.vocab, tags=list(map(target_tag, codes))
        )

    @property
    def texts(self) -> list[Path]:
        return text_files(has_references=bool(self.config.data.train))

    @property
    def inputs(self) -> list[Path]:
        return [layout.CLEANING, *self.texts]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        max_sampled = self.config.vocab.sample_lines * LONG_LINE_BYTES
        sampled = min(text_bytes(self.config.data), max_sampled)
        return Resources(
            BASE_BYTES + 2 * sampled + 30 * min(sampled, MAX_RUNNING_CHARACTERS),
            reading_seconds(self.plan) + 10 * sampled / TEXT_BYTES_PER_SECOND,
        )

    def estimate(self, sample: SampleRun) -> Cost:
        stats, size = sample.stats, vocab_size(self.plan, sample.stats)
        vocab = self.config.vocab.model_copy(update={"size": size})
        settings = self.settings.model_copy(update={"vocab": vocab})
        cost = measure_command("vocab", "--settings", settings, output=self.output)
        lines = [side for pair in read_tsv(layout.TRAIN_PAIRS) for side in pair]
        if (learned_size := len(Vocabulary(self.output.read_bytes()))) < size:
            if sample_pairs() < stats.pairs:  # The whole corpus will fill the vocabulary.
                filled = learn_vocabulary(lines, size, fill=True, tags=settings.tags)
                write_bytes(self.output, filled.serialized)
            else:
                sample.save_stats(stats._replace(vocab_size=learned_size))
        sample.measure_sentence_length()

        corpus_lines = 2 * stats.pairs + stats.source_lines + stats.target_lines
        max_lines = MAX_RUNNING_CHARACTERS * len(lines) / sum(map(len, lines))
        factor = max(1, min(corpus_lines, vocab.sample_lines, max_lines) / len(lines))
        return Cost(cost.scaled(factor).seconds, cost.memory_mb * factor, cost.disk_bytes)


def vocab_size(plan: Plan, stats: CorpusStats) -> int:
    """Return the size that the run's vocabulary will have."""
    vocab = plan.config.vocab
    if vocab.from_model:
        return len(ModelFile.load(vocab.from_model).vocabulary)
    size = stats.vocab_size or vocab.size or defaults.vocab_size(stats.pairs)
    return size - size % VOCAB_SIZE_MULTIPLE


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, VocabSettings)
    settings = parser.parse_args(argv).settings
    build_vocabulary(settings.vocab, settings.seed, Path(), settings.tags)


STAGE = Stage([LearnVocab], revision=1)
