"""Compare a Hugging Face teacher's speed and BLEU in transformers and CTranslate2, on one thread.

The engines take turns on each chunk of lines, as a shard would give them.

example:
  python benchmarks/teacher_engines.py google-t5/t5-small test.en test.de
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from common import make_parser, median_and_range, percent_equal, print_heading, print_row

from halfpint.config.teachers import TeacherSettings
from halfpint.metrics.scoring import Scorer
from halfpint.teachers.base import Teacher
from halfpint.teachers.huggingface import HuggingFaceKind
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name
from halfpint.utils.iterables import batched


def load(name: str, languages: list[str], engine: str) -> Teacher:
    settings = {
        "languages": dict(zip(("source", "target"), languages, strict=True)),
        "teacher": {"kind": "huggingface", "name": name, "engine": engine},
    }
    kind = HuggingFaceKind(TeacherSettings.model_validate(settings))
    with TemporaryDirectory() as folder:
        kind.describe(Path(folder)).save(Path(folder), "teacher")
        return kind.load(Path(folder), threads=1, gpu=False)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("name")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--languages", nargs=2, default=["en", "de"])
    parser.add_argument("--beam", type=int, default=4)
    args = parser.parse_args()
    teachers = [load(args.name, args.languages, engine) for engine in ("transformers", "auto")]
    outputs, seconds = [[], []], [[], []]
    for chunk in batched(read_lines(args.source), HuggingFaceKind.chunk_lines):
        for teacher, lines, times in zip(teachers, outputs, seconds, strict=True):
            start = perf_counter()
            lines += [best for best, *_ in teacher.n_best(chunk, args.beam)]
            times.append(perf_counter() - start)

    scorer = Scorer(list(read_lines(args.reference)), args.languages[1])
    print_heading(f"On {cpu_name()}", "BLEU", "Seconds", "Times as fast", "Equal lines")
    for teacher, lines, times in zip(teachers, outputs, seconds, strict=True):
        ratios = median_and_range(
            [first / own for first, own in zip(seconds[0], times, strict=True)]
        )
        bleu = f"{scorer.bleu(lines):.2f}"
        print_row(
            teacher.engine, bleu, f"{sum(times):.0f}", ratios, percent_equal(outputs[0], lines)
        )


if __name__ == "__main__":
    main()
