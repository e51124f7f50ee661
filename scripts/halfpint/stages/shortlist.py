"""Build a lexical shortlist, and add it to a model if it costs at most 0.1 validation BLEU.

Run it in a run's folder.

example:
  halfpint shortlist --settings '{}' --model students/student/model.qat8.safetensors \\
      --output shortlisted.safetensors --trial shortlist.json
"""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser, protect_model
from halfpint.config.section import Section
from halfpint.config.shortlist import ShortlistSizes
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.lexical_shortlist import PAIRS_PER_PIECE, build_shortlist
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import Bits, variant_for
from halfpint.inference.translator import build_engine
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.report.summary import MAX_SHORTLIST_LOSS, describe_shortlist_check
from halfpint.stages.corpus import sample_pairs
from halfpint.stages.train import StudentJob, TrainStudent
from halfpint.utils.files import read_tsv, write_json
from halfpint.utils.logging import info

LEXICON_BYTES = 2e9


class ShortlistSettings(Section):
    sizes: ShortlistSizes = ShortlistSizes()
    engine: str = "auto"
    beam: int = 1


@dataclass(frozen=True)
class AddShortlist(StudentJob):
    bits: Bits

    targets = ("shortlist",)
    fixed_fields = ("bits",)
    identified_by = ("settings",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        config = plan.config
        all_bits = config.quantize.bits
        return [cls(plan, name, bits) for bits in all_bits for name in config.shortlisted(bits)]

    @property
    def rule(self) -> str:
        return variant_for("shortlisted", self.bits).rule

    @property
    def output(self) -> Path:
        return layout.shortlist_check(self.student, self.bits)

    @property
    def training(self) -> TrainStudent:
        """Return the training whose data the shortlist is learned from."""
        return TrainStudent(self.plan, self.student)

    @property
    def data(self) -> list[Path]:
        return [self.training.data_folder / name for name in layout.ENCODED_FILES]

    @property
    def vocabulary(self) -> Path:
        return self.training.vocabulary

    @property
    def options(self) -> list[str | Path]:
        return ["--data", self.training.data_folder, *self.training.mix.start_option]

    @property
    def settings(self) -> ShortlistSettings:
        sizes = self.config.shortlist_of(self.student, self.bits) or ShortlistSizes()
        return ShortlistSettings(
            sizes=sizes, engine=self.plan.engine, beam=self.config.evaluate.beam
        )

    @property
    def inputs(self) -> list[Path]:
        model = layout.model(self.student, variant_for("qat", self.bits))
        return [model, *self.data, self.vocabulary, layout.VALID_PAIRS]

    @property
    def outputs(self) -> list[Path]:
        return [layout.model(self.student, variant_for("shortlisted", self.bits)), self.output]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        memory, seconds = self.decoding_resources(stats, allocation)
        pairs, copies = self.training.data_size(stats)
        return Resources(memory + LEXICON_BYTES + 30 * pairs * copies, seconds)

    def estimate(self, sample: SampleRun) -> Cost:
        model, output = (
            layout.model(self.student, variant_for(method, self.bits))
            for method in ("qat", "shortlisted")
        )
        files = ["--model", model, *self.options, "--output", output, "--trial", self.output]
        cost = measure_command("shortlist", "--settings", self.settings, *files, output=output)
        pairs, copies = self.training.data_size(sample.stats)
        max_pairs = PAIRS_PER_PIECE * self.training.architecture(sample.stats).vocab_size
        factor = min(pairs * copies, max_pairs) / min(sample_pairs(), max_pairs)
        return cost._replace(seconds=cost.seconds * factor)


def add_shortlist(
    settings: ShortlistSettings,
    *,
    model: Path,
    data: Path,
    start: Path | None,
    output: Path,
    trial: Path,
) -> None:
    """Copy the model to `output`, with a shortlist if that costs little enough validation BLEU.

    A shortlist that lacks a word makes the model invent another, so it is always measured.
    """
    from halfpint.metrics.directions import Direction, directions_of

    plain = replace(ModelFile.load(model), shortlist=None)
    corpus, sizes = EncodedCorpus.open(data), settings.sizes
    shortlist = build_shortlist(corpus, len(plain.vocabulary), sizes.frequent, sizes.best)
    if start and (inherited := ModelFile.load(start).shortlist):
        shortlist = shortlist.union(inherited)  # It has words that the new corpus lacks.
    shortlisted = replace(plain, shortlist=shortlist)
    directions = directions_of(plain, read_tsv(layout.VALID_PAIRS))

    def translate(candidate: ModelFile) -> list[list[str]]:
        engine = build_engine(candidate, "int8", settings.engine, threads=1)
        return [direction.translate(engine, beam=settings.beam) for direction in directions]

    hypotheses = translate(plain), translate(shortlisted)
    bleu_without, bleu_with = (fmean(map(Direction.bleu, directions, x)) for x in hypotheses)
    check = {
        "kept": bleu_without - bleu_with <= MAX_SHORTLIST_LOSS,
        "bleu_without": round(bleu_without, 2),
        "bleu_with": round(bleu_with, 2),
        "changed_lines": round(fmean(map(str.__ne__, *(chain(*x) for x in hypotheses))), 4),
    }
    (shortlisted if check["kept"] else plain).save(output)
    write_json(trial, check)
    info(describe_shortlist_check(check))


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, ShortlistSettings)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--data", type=Path, default=layout.ENCODED, metavar="DIR", help="tokenized pairs"
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="extend this model's shortlist")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--trial", type=Path, required=True, metavar="FILE", help="where to write the BLEU scores"
    )
    args = parser.parse_args(argv)
    protect_model(args.model, args.trial)
    add_shortlist(**vars(args))


STAGE = Stage([AddShortlist], revision=1)
