"""Measure what a glossary does to the terms used, to BLEU and to speed.

example:
  python benchmarks/glossary.py train.en train.de valid.en valid.de model.int8.safetensors

The glossary has the validation set's rare words, each with the reference's word that it aligns to.
For speed, generated words that occur nowhere fill it up. A second glossary has the words that the
references inflect by adding an ending, each in its shortest form. It shows if terms are inflected.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from string import ascii_lowercase
from tempfile import TemporaryDirectory

from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import Translator
from halfpint.data.alignment import WordAligner
from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_normalized
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import write_tsv

MAX_COUNT = 10  # A word that the training text has more often is not rare.
MIN_LETTERS = 4
LARGE_GLOSSARY = 50_000
WORD = re.compile(r"\w+")


def rare_terms(training: list[tuple[str, str]], valid: list[tuple[str, str]]) -> dict[str, str]:
    counts = [Counter(WORD.findall(" ".join(side).lower())) for side in zip(*training, strict=True)]
    aligner = WordAligner([*valid, *training])
    return {
        pair[0][source.start : source.end]: pair[1][target.start : target.end]
        for pair in valid
        for source, target in aligner.links(*pair)
        if max(counts[0][source.text], counts[1][target.text]) <= MAX_COUNT
        if source.text.isalpha() and target.text.isalpha()
    }


def inflected_terms(
    training: list[tuple[str, str]], valid: list[tuple[str, str]]
) -> dict[str, str]:
    aligner, forms = WordAligner([*valid, *training]), defaultdict(set)
    for pair in (*valid, *training):
        for source, target in aligner.links(*pair):
            if target.position and source.text.isalpha() and len(target.text) >= MIN_LETTERS:
                forms[source.text].add(pair[1][target.start : target.end])
    shortest = {word: min(sorted(targets), key=len) for word, targets in forms.items()}
    return {
        word: base
        for word, base in shortest.items()
        if len({form.lower() for form in forms[word]}) > 1
        if all(form.startswith(base) and len(form) <= len(base) + 2 for form in forms[word])
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("texts", type=Path, nargs=4, metavar="TEXT")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    *training, sources, references = (
        list(read_normalized(InputFile(path), strict=True)) for path in args.texts
    )
    corpora = list(zip(*training, strict=True)), list(zip(sources, references, strict=True))
    terms, base_forms = rare_terms(*corpora), inflected_terms(*corpora)
    for name, entries in (("rare words", terms), ("base forms", base_forms)):
        count = sum(not entries.keys().isdisjoint(WORD.findall(line)) for line in sources)
        print(f"There are {len(entries)} {name}, in {count} of {len(sources)} lines.")
    random = Random(0)
    unused = {"".join(random.choices(ascii_lowercase, k=9)): "Wort" for _ in range(LARGE_GLOSSARY)}
    glossaries = {"rare words": terms, "50,000 unused": unused, "both": terms | unused}
    glossaries["base forms"] = base_forms

    print_heading("model", "glossary", "terms used", "BLEU", "speed")
    for path in args.models:
        plain = Translator(path, threads=1)
        languages = plain.model.source_language, plain.model.target_language
        translators = {"none": plain}
        with TemporaryDirectory() as scratch:
            for name, entries in glossaries.items():
                write_tsv(file := Path(scratch, "terms.tsv"), [languages, *entries.items()])
                translators[name] = Translator(path, threads=1, glossary=file)
        seconds = [
            {name: time_call(system.translate, sources) for name, system in translators.items()}
            for _ in range(args.rounds)
        ]
        for name, translator in translators.items():
            lines = translator.translate(sources)
            entries = base_forms if name == "base forms" else terms
            used = [
                entries[word].lower() in line.lower()
                for source, line in zip(sources, lines, strict=True)
                for word in WORD.findall(source)
                if word in entries
            ]
            bleu = Scorer(references, languages[1]).bleu(lines)
            speed = median_and_range([times["none"] / times[name] for times in seconds])
            print_row(path, name, f"{sum(used) / len(used):.1%}", f"{bleu:.2f}", speed)


if __name__ == "__main__":
    main()
