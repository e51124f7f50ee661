"""Measure how often a tag lands on the right word, in halfpint and in Bergamot.

example:
  python benchmarks/tags.py train.en train.de test.en model.int8.safetensors --bergamot EXPORT...

A word has one clear translation if IBM Model 1, over the words of the training text, gives it just
one that is likely in both directions. One such word of each sentence is put in `<b>`. The sentence
counts if the system's output has that translation once. The tag is right if it holds just that.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import peers
from common import make_parser, print_heading, print_row

from halfpint import Translator
from halfpint.data.alignment import WordAligner, lowercase_words
from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_normalized

MIN_LETTERS = 3
MIN_COUNT = 20
MIN_SHARE = 0.6  # Of a word's occurrences, this many must be linked to the one translation.
BOLD = re.compile(r"<b>(.*?)</b>")


def clear_translations(pairs: list[tuple[str, str]]) -> dict[str, str]:
    aligner = WordAligner(pairs)
    counts = Counter(word.text for source, _ in pairs for word in lowercase_words(source))
    links = Counter((a.text, b.text) for pair in pairs for a, b in aligner.links(*pair))
    return {
        source: target
        for (source, target), count in links.items()
        if len(source) >= MIN_LETTERS and count >= max(MIN_COUNT, MIN_SHARE * counts[source])
    }


def tag_one_word(lines: list[str], translations: dict[str, str]) -> dict[str, str]:
    """Return each line with a random such word in bold, and that word's translation."""
    random, tagged = Random(0), {}
    for line in lines:
        words = lowercase_words(line)
        counts = Counter(word.text for word in words)
        if words := [w for w in words if w.text in translations and counts[w.text] == 1]:
            text, _, start, end = random.choice(words)
            tagged[f"{line[:start]}<b>{line[start:end]}</b>{line[end:]}"] = translations[text]
    return tagged


def score(translate: Callable[[list[str]], list[str]], tagged: dict[str, str]) -> list[object]:
    counted = right = inside = 0
    for output, wanted in zip(translate(list(tagged)), tagged.values(), strict=True):
        if [word.text for word in lowercase_words(re.sub("</?b>", "", output))].count(wanted) == 1:
            bold = [word.text for word in lowercase_words(" ".join(BOLD.findall(output)))]
            counted, right, inside = (
                counted + 1,
                right + (bold == [wanted]),
                inside + (wanted in bold),
            )
    return [counted, f"{right / counted:.1%}", f"{inside / counted:.1%}"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("texts", type=Path, nargs=3, metavar="TEXT")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--bergamot", type=Path, nargs="+", default=[], metavar="EXPORT")
    args = parser.parse_args()
    *training, lines = (list(read_normalized(InputFile(path), strict=True)) for path in args.texts)
    translations = clear_translations(list(zip(*training, strict=True)))
    tagged = tag_one_word(lines, translations)
    print(f"{len(translations)} words have one clear translation, in {len(tagged)} lines.")

    print_heading("system", "sentences", "right", "right, or with more words")
    for path in args.models:
        print_row(path, *score(Translator(path, threads=1).translate, tagged))
    for path in args.bergamot:
        print_row(path, *score(partial(peers.bergamot, path, html=True), tagged))


if __name__ == "__main__":
    main()
