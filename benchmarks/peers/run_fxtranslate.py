"""Load a Bergamot export in fxtranslate, through the `load` interface that stopwatch.py expects."""

from pathlib import Path

from fxtranslate import Translator


def load(files):
    model, vocabulary, shortlist = (Path(path).read_bytes() for path in files.values())
    translator = Translator(model, vocabulary, vocabulary, shortlist)
    return lambda lines: list(map(translator.translate, lines))  # It has no call for a batch.
