"""Run `LineTranslator` on a fake engine whose output the test controls."""

from functools import cache
from types import SimpleNamespace

from halfpint.data.vocabulary import learn_vocabulary
from halfpint.formats.families import FAMILIES
from halfpint.inference.engine import Hypothesis
from halfpint.inference.line_translator import LineTranslator
from helpers import sentences


class ScriptedEngine:
    """Translate by calling `respond` on each source text, and record those texts in `inputs`."""

    def __init__(self, respond, vocabulary):
        self._respond, self._vocabulary, self.inputs = respond, vocabulary, []

    def translate(self, sources, **_):
        texts = [self._vocabulary.decode(source[:-1]) for source in sources]
        self.inputs += texts
        return [Hypothesis(self._vocabulary.encode(self._respond(text)), -1.0) for text in texts]

    def log_probabilities(self, sources, targets, **_):
        return [[-1.0] * len(target) for target in targets]

    def map_batches(self, items, _, process):
        return process(list(range(len(items))))


@cache
def ascii_vocabulary():
    """Return a vocabulary that covers printable ASCII and a few Chinese characters."""
    text = "".join(map(chr, range(33, 127))) + " 你好。我很！"
    return learn_vocabulary([*sentences(300), *[text] * 20], 480, fill=True)


def translate_scripted(
    line, respond=str, language="en", target="de", family="transformer", **options
):
    """Return a line's translation and the engine's inputs. By default the engine copies them."""
    vocabulary = ascii_vocabulary()
    model = SimpleNamespace(vocabulary=vocabulary, source_language=language, target_language=target)
    model.architecture = SimpleNamespace(family=FAMILIES[family], upsample=3 * (family == "dag"))
    engine = ScriptedEngine(respond, vocabulary)
    return LineTranslator(engine, model, 32, **options).translate([line])[0], engine.inputs
