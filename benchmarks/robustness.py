"""What augmentation buys: models on a test set as it is, in other cases, joined, and with marks.

example:
  python benchmarks/robustness.py test.en test.de model.int8.safetensors

BLEU ignores case here. A mark is put before each sentence's last word, and counts as copied if the
translation holds it exactly once.
"""

import argparse
from pathlib import Path
from random import Random
from statistics import fmean

from sacrebleu import corpus_bleu
from tables import print_heading, print_row

from halfpint import Translator
from halfpint.data.vocabulary import PLACEHOLDERS
from halfpint.files import read_lines


def in_twos(lines: list[str]) -> list[str]:
    return list(map(" ".join, zip(lines[0::2], lines[1::2], strict=False)))


def copied_share(translator: Translator, lines: list[str], marks: list[str]) -> float:
    marked = [
        f" {mark} ".join(line.rpartition(" ")[::2]) for line, mark in zip(lines, marks, strict=True)
    ]
    translations = translator.translate(marked)
    return fmean(text.count(mark) == 1 for text, mark in zip(translations, marks, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    args = parser.parse_args()

    sources, references = list(read_lines(args.source)), list(read_lines(args.reference))
    sets = {
        "as it is": (sources, references),
        "upper case": ([line.upper() for line in sources], references),
        "title case": ([line.title() for line in sources], references),
        "two a line": (in_twos(sources), in_twos(references)),
    }
    random = Random(0)
    marks = {
        "numbers copied": [f"{random.uniform(0, 1000):.{random.choice([0, 2])}f}" for _ in sources],
        "placeholders copied": random.choices(PLACEHOLDERS, k=len(sources)),
    }
    print_heading("model", *sets, *marks)
    for model in args.models:
        translator = Translator(model)
        scores = (
            corpus_bleu(translator.translate(lines), [wanted], lowercase=True).score
            for lines, wanted in sets.values()
        )
        shares = (copied_share(translator, sources, own) for own in marks.values())
        print_row(
            model, *(f"{score:.2f}" for score in scores), *(f"{share:.1%}" for share in shares)
        )


if __name__ == "__main__":
    main()
