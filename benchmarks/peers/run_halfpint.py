"""Load halfpint through the `load` interface that stopwatch.py expects of every engine."""

from functools import partial

from halfpint import Translator


def load(model, dtype, engine, batch_size):
    return partial(Translator(model, dtype, engine, threads=1).translate, batch_size=batch_size)
