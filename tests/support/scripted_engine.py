"""Run `LineTranslator` on a fake engine whose output the test controls."""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np

from halfpint.data.vocabulary import learn_vocabulary
from halfpint.formats.families import FAMILIES
from halfpint.formats.model_file import TRAINING_FLAGS
from halfpint.inference.engine import Hypothesis, Trace
from halfpint.inference.line_translator import LineTranslator
from halfpint.text.words import find_words
from helpers import sentences


class ScriptedEngine:
    """Translate by calling `respond` on each source text, and record those texts in `inputs`.

    In a trace, a word attends to the source words that `lexicon` gives it, or else to its equal.
    Any other word attends at random. A token's probability is one over its word's length.
    """

    def __init__(self, respond, vocabulary, lexicon=None):
        self._lexicon = lexicon or {}
        self._respond, self._vocabulary, self.inputs = respond, vocabulary, []

    def translate(self, sources, **_):
        texts = [self._vocabulary.decode(source[:-1]) for source in sources]
        self.inputs += texts
        return [Hypothesis(self._vocabulary.encode(self._respond(text)), -1.0) for text in texts]

    def traced_n_best(self, sources, **_):
        hypotheses = self.translate(sources)
        return [
            [(x, self._trace(source, x.ids))] for source, x in zip(sources, hypotheses, strict=True)
        ]

    def _trace(self, source, target):
        source_words, target_words = (
            self._word_of_each_token(source[:-1]),
            self._word_of_each_token(target),
        )
        alignment = np.random.default_rng(len(target)).dirichlet([0.2] * len(source), len(target))
        for row, word in zip(alignment, target_words, strict=True):
            links = [other in self._lexicon.get(word, word).split() for other in source_words]
            if any(links):
                row[:] = np.array([*links, 0]) / sum(links)
        return Trace([-math.log(len(word) or 1) for word in target_words], alignment)

    def _word_of_each_token(self, ids):
        text, offsets = self._vocabulary.decode_offsets(ids)
        words = find_words(text)
        return [next((text[a:b] for a, b in words if b > start), "") for start, _ in offsets]

    def log_probabilities(self, sources, targets, **_):
        return [[-1.0] * len(target) for target in targets]

    def map_batches(self, items, _, process):
        return process(list(range(len(items))))


@cache
def ascii_vocabulary():
    """Return a vocabulary that covers printable ASCII and a few Chinese characters."""
    text = "".join(map(chr, range(33, 127))) + " 你好。我很！"
    return learn_vocabulary([*sentences(300), *[text] * 20], 480, fill=True)


def scripted_translator(
    respond=str, language="en", target="de", family="transformer", lexicon=None, **options
):
    """Return a translator whose engine by default copies. `options` may set the model's flags."""
    vocabulary, flags = (
        ascii_vocabulary(),
        {flag: options.pop(flag, False) for flag in TRAINING_FLAGS},
    )
    model = SimpleNamespace(
        vocabulary=vocabulary, source_language=language, target_language=target, **flags
    )
    model.term_endings = (("", "en"), ("", "er"), ("", "s"), ("y", "ego"), ("l", "n"))
    model.architecture = SimpleNamespace(family=FAMILIES[family], upsample=3 * (family == "dag"))
    return LineTranslator(ScriptedEngine(respond, vocabulary, lexicon), model, 32, **options)


def translate_scripted(line, *arguments, **options):
    """Return a line's translation and the engine's inputs."""
    translator = scripted_translator(*arguments, **options)
    return translator.translate([line])[0], translator.engine.inputs
