"""Score models on a test set as it is, recased, joined, and with tags, placeholders and numbers.

example:
  python benchmarks/robustness.py test.en test.de model.int8.safetensors

BLEU ignores case here. A span is inserted on both sides of a pair, at a word that IBM Model 1
aligns within the test set; pairs with no alignment are left out. Each set is translated as users
get it, and by the bare engine, with no splitting or protection. The last rows time both, in turns.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, median

from common import make_parser, print_heading, print_row, time_call
from engine_alone import translate_raw
from sacrebleu import corpus_bleu

from halfpint import Translator
from halfpint.data.alignment import WordAligner
from halfpint.text.spans import find_spans
from halfpint.utils.files import read_lines

Pairs = list[tuple[str, str]]
Translate = Callable[[list[str]], list[str]]

# For each kind of span: the template that replaces a word, and the text that has to survive.
SPANS = {
    "tags": ("<b>{}</b>", "</b>"),
    "placeholder": ("{{name}}", "{name}"),
    "link": ("{} https://example.org/a-b", "https://example.org/a-b"),
    "number": ("417.35 {}", "417.35"),
}


def insert_spans(pairs: Pairs, template: str) -> Pairs:
    """Return the pairs with one random aligned word of each side put into `template`."""
    lexicon, random, changed = WordAligner(pairs), Random(0), []
    for pair in pairs:
        if links := [link for link in lexicon.links(*pair) if len(link.source.text) > 3]:
            source, target = (
                text[: word.start] + template.format(text[word.start : word.end]) + text[word.end :]
                for text, word in zip(pair, random.choice(links), strict=True)
            )
            changed.append((source, target))
    return changed


def score(translate: Translate, pairs: Pairs, span: str | None) -> str:
    """Return a table cell: BLEU, and the share of translations that have `span` exactly once."""
    sources, references = map(list, zip(*pairs, strict=True))
    translations = translate(sources)
    bleu = corpus_bleu(translations, [references], lowercase=True).score
    kept = span and fmean(text.count(span) == 1 for text in translations)
    return f"{bleu:.2f}{f' ({kept:.0%} kept)' if span else ''}"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()

    pairs = list(zip(read_lines(args.source), read_lines(args.reference), strict=True))
    neighbours = zip(pairs[0::2], pairs[1::2], strict=False)
    sets = {
        "as it is": pairs,
        "upper case": [(source.upper(), target) for source, target in pairs],
        "title case": [(source.title(), target) for source, target in pairs],
        "two a line": [(f"{a} {c}", f"{b} {d}") for (a, b), (c, d) in neighbours],
        **{name: insert_spans(pairs, template) for name, (template, _) in SPANS.items()},
    }
    for model in args.models:
        translator, sources = Translator(model, threads=1), [source for source, _ in pairs]
        systems = translator.translate, partial(translate_raw, translator)
        print_heading(str(model), "as users get it", "bare engine")
        for name, test_set in sets.items():
            _, span = SPANS.get(name, (None, None))
            print_row(name, *(score(translate, test_set, span) for translate in systems))
        plain = [line for line in sources if not find_spans(line)]
        for name, lines in (("words/s", sources), ("words/s, lines with no span", plain)):
            rounds = [[time_call(system, lines) for system in systems] for _ in range(args.rounds)]
            ratios = [unprotected / protected for protected, unprotected in rounds]
            print_row(name, f"{median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})", 1)


if __name__ == "__main__":
    main()
