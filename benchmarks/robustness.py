"""Models on a test set as it is, in other cases, joined, and with tags, placeholders and numbers.

example:
  python benchmarks/robustness.py test.en test.de model.int8.safetensors

BLEU ignores case here. A mark goes on both sides of a pair, at a word that IBM Model 1 links in
the test set itself; pairs with no link are left out. Each set is translated as users get it, and
by the bare engine, with no splitting or protection. The last table times the two, in turns.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, median
from time import perf_counter

from engine_alone import bare
from sacrebleu import corpus_bleu
from tables import print_heading, print_row

from halfpint import Translator
from halfpint.data.alignment import Lexicon
from halfpint.text.spans import find_spans
from halfpint.utils.files import read_lines

Pairs = list[tuple[str, str]]
Translate = Callable[[list[str]], list[str]]

# What a word becomes, and what has to survive.
MARKS = {
    "tags": ("<b>{}</b>", "</b>"),
    "placeholder": ("{{name}}", "{name}"),
    "link": ("{} https://example.org/a-b", "https://example.org/a-b"),
    "number": ("417.35 {}", "417.35"),
}


def marked(pairs: Pairs, form: str) -> Pairs:
    lexicon, random, changed = Lexicon(pairs), Random(0), []
    for pair in pairs:
        if links := [own for own in lexicon.links(*pair) if len(own.source.text) > 3]:
            source, target = (
                text[: word.start] + form.format(text[word.start : word.end]) + text[word.end :]
                for text, word in zip(pair, random.choice(links), strict=True)
            )
            changed.append((source, target))
    return changed


def score(translate: Translate, pairs: Pairs, mark: str | None) -> str:
    sources, references = map(list, zip(*pairs, strict=True))
    translations = translate(sources)
    bleu = corpus_bleu(translations, [references], lowercase=True).score
    kept = mark and fmean(text.count(mark) == 1 for text in translations)
    return f"{bleu:.2f}{f' ({kept:.0%} kept)' if mark else ''}"


def seconds(translate: Translate, lines: list[str]) -> float:
    start = perf_counter()
    translate(lines)
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()

    pairs = list(zip(read_lines(args.source), read_lines(args.reference), strict=True))
    twos = zip(pairs[0::2], pairs[1::2], strict=False)
    sets = {
        "as it is": pairs,
        "upper case": [(source.upper(), target) for source, target in pairs],
        "title case": [(source.title(), target) for source, target in pairs],
        "two a line": [(f"{a} {c}", f"{b} {d}") for (a, b), (c, d) in twos],
        **{name: marked(pairs, form) for name, (form, _) in MARKS.items()},
    }
    for model in args.models:
        translator, sources = Translator(model, threads=1), [source for source, _ in pairs]
        ways = translator.translate, partial(bare, translator)
        print_heading(str(model), "as users get it", "bare engine")
        for name, own in sets.items():
            print_row(name, *(score(way, own, MARKS.get(name, (None, None))[1]) for way in ways))
        plain = [line for line in sources if not find_spans(line)]
        for name, lines in (("words/s", sources), ("words/s, lines with no span", plain)):
            rounds = [[seconds(way, lines) for way in ways] for _ in range(args.rounds)]
            ratios = [unprotected / protected for protected, unprotected in rounds]
            print_row(name, f"{median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})", 1)


if __name__ == "__main__":
    main()
