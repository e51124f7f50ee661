"""Measure how closely the native engine agrees with the PyTorch engine, and with itself.

example:
  python benchmarks/engines.py results/multi30k --test flickr2016
"""

from pathlib import Path
from random import Random

import numpy as np
from common import make_parser, percent_equal, print_heading, print_row

from halfpint import Translator
from halfpint.formats import layout
from halfpint.formats.vocabulary import EOS
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name

SYSTEMS = [("fp32", "fp32"), ("int8", "bf16"), ("int8", "int8")]  # A model variant, and a dtype.
ENGINES = ["torch", "native"]

Translators = dict[tuple[str, str], Translator]


def compare_output(translators: Translators, sources: list[str], references: list[str]) -> None:
    """Print, for each dtype, how the two engines differ in translations and log-probabilities."""
    model = translators["torch", "fp32"].model
    scorer = Scorer(references, model.target_language)
    ids = [
        [[*model.vocabulary.encode(line), EOS] for line in side] for side in (sources, references)
    ]
    print_heading(
        "dtype", "PyTorch BLEU", "native BLEU", "equal lines", "largest log-probability gap"
    )
    for _, dtype in SYSTEMS:
        pair = [translators[engine, dtype] for engine in ENGINES]
        outputs = [translator.translate(sources) for translator in pair]
        pytorch, native = (
            np.concatenate(translator.engine().log_probabilities(*ids, batch_size=32))
            for translator in pair
        )
        bleu = [f"{scorer.bleu(output):.2f}" for output in outputs]
        print_row(dtype, *bleu, percent_equal(*outputs), f"{np.abs(pytorch - native).max():.6f}")


def is_invariant(model: Path, dtype: str, sources: list[str]) -> bool:
    """Return whether hypotheses and scores are the same for any threads, batch size and order."""

    def output(threads: int, batch_size: int) -> dict[str, object]:
        lines = Random(batch_size).sample(sources, len(sources))
        translator = Translator(model, dtype, "native", threads)
        return dict(zip(lines, translator.translate_with_scores(lines, batch_size), strict=True))

    return output(1, 1) == output(1, 32) == output(2, 7) == output(4, 256)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("run", type=Path, help="a finished run's folder")
    parser.add_argument("--student", default="student")
    parser.add_argument("--test", default="heldout")
    args = parser.parse_args()

    sources = list(read_lines(args.run / layout.test_source(args.test)))
    references = list(read_lines(args.run / layout.test_reference(args.test)))
    models = {dtype: args.run / layout.model(args.student, variant) for variant, dtype in SYSTEMS}
    translators = {
        (engine, dtype): Translator(model, dtype, engine, threads=1)
        for engine in ENGINES
        for dtype, model in models.items()
    }
    print(f"{cpu_name()}, kernel {translators['native', 'int8'].engine().kernel}")
    compare_output(translators, sources, references)
    invariant = all(is_invariant(model, dtype, sources) for dtype, model in models.items())
    print(
        f"\nNative text and scores are identical across batch sizes, order and threads: {invariant}"
    )


if __name__ == "__main__":
    main()
