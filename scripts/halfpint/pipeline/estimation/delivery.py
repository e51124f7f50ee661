"""What follows a student's training: its small files, their translations, timings and scores."""

from pathlib import Path
from typing import cast

from halfpint.data.dataset import EncodedCorpus
from halfpint.data.lexicon import PAIRS_PER_PIECE
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Dtype
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.translator import build_engine
from halfpint.metrics.latency import MAX_LINES, ROUNDS
from halfpint.metrics.scoring import Scorer
from halfpint.pipeline.delivery import Delivery
from halfpint.pipeline.estimation import untrained
from halfpint.pipeline.estimation.costs import Cost, Findings, call, timed
from halfpint.pipeline.estimation.miniature import size_of
from halfpint.pipeline.workload import Workload

LINES_ALONE = 16


def try_delivery(work: Workload, student: str) -> Findings:
    config, costs, sizes = work.plan.config, [], {}
    for bits in config.quantize.bits:
        suffix = "" if bits == 8 else "_4bit"
        for rule, start, stage in (
            (f"round_student{suffix}", "fp32", f"ptq{bits}"),
            (f"binarize_student{suffix}", f"qat{bits}", f"int{bits}"),
        ):
            model, output = layout.model(student, start), layout.model(student, stage)
            trial = call("binarize", "--bits", bits, "--model", model, "--output", output)
            costs.append(Cost(rule, student, *trial, size_of(output)))
            sizes[str(output)] = size_of(output)
        if config.shortlist_of(student, bits):
            costs.append(_shortlist(work, student, bits, f"shortlist_student{suffix}"))
    for target in config.targets_of(student):
        output = layout.exported(student, target)
        trial = call(
            *("export", "--model", Delivery(work.plan).to_export(student, target), "--to", target),
            *("--calibration", layout.VALID_PAIRS, "--output", output),
        )
        costs.append(Cost("export_student", student, *trial, size_of(output)))
    return Findings([*costs, *_evaluation(work, student)], sizes)


def _shortlist(work: Workload, student: str, bits: int, rule: str) -> Cost:
    delivery, output = Delivery(work.plan), layout.shortlisted(student, bits)
    trial = call(
        *("shortlist", "--settings", delivery.shortlist_settings(student)),
        *("--model", layout.model(student, f"qat{bits}"), *delivery.shortlist_options(student)),
        *("--output", output, "--trial", layout.shortlist_check(student, bits)),
    )
    course = work.course("train_student", student)
    most = PAIRS_PER_PIECE * course.shape.vocab_size
    growth = min(course.pairs, most) / min(len(EncodedCorpus.open(layout.ENCODED)), most)
    return Cost(rule, student, trial.seconds * growth, trial.memory_mb, size_of(output))


def _evaluation(work: Workload, student: str) -> list[Cost]:
    plan, lines = work.plan, untrained.sources()
    settings, tests = plan.config.evaluate, len(plan.config.data.test_names)
    path = layout.model(student, "fp32")
    model, test_lines = ModelFile.load(path), work.volume.test_lines
    Path(empty := f"empty.{student}").touch()
    start = call("translate", "--model", path, "--engine", plan.engine, "--input", empty)

    def seconds_a_line(dtype: Dtype, text: list[str], batch_size: int) -> float:
        def seconds_of(own: ModelFile) -> float:
            engine = build_engine(own, dtype, plan.engine, threads=1)
            return timed(lambda: LineTranslator(engine, own, batch_size, settings.beam).texts(text))

        return untrained.at_natural_length(model, seconds_of) / len(text)

    dtypes = [dtype for name, _, dtype in plan.systems if name == student]
    scorer = Scorer(lines, model.target_language)
    scoring = timed(lambda: scorer.scores(lines)) * test_lines / len(lines) * tests
    costs = [Cost("write_report", student, scoring * len(dtypes), start.memory_mb, threads=0)]
    # The page resamples the same counts, and has a slow start.
    page = call("page", "--help")
    seconds = page.seconds / len(plan.config.students) + scoring * len(dtypes)
    costs.append(Cost("write_page", student, seconds, page.memory_mb, threads=0))
    for dtype in sorted(set(dtypes)):
        own = cast(Dtype, dtype)
        each = seconds_a_line(own, lines, settings.batch_size)
        alone = seconds_a_line(own, lines[:LINES_ALONE], 1)
        timing = (
            ROUNDS * min(tests * test_lines, MAX_LINES) * each
            + min(test_lines, settings.latency_sentences) * alone
        )
        systems = dtypes.count(dtype)
        costs += [
            Cost(
                "translate_test_set",
                student,
                start.seconds + each * test_lines,
                start.memory_mb,
                jobs=systems * tests,
            ),
            Cost(
                "time_system",
                student,
                start.seconds + timing,
                start.memory_mb,
                jobs=systems,
                threads=0,
            ),
        ]
    return costs
