"""Make the models and lines that the tests of libhalfpint and of WebAssembly share."""

from dataclasses import replace

from halfpint import Translator
from halfpint.data.vocabulary import learn_vocabulary
from helpers import FIXTURES, pairs, random_model, sentences

RELEASED_MODELS = sorted(FIXTURES.glob("format-*/model.*.safetensors"))


def short_name(path):
    return f"{path.parent.name}-{path.suffixes[0][1:]}"


def plain_sentences(path, count=30):
    """Return sentences to which Python does nothing that C does not, given this model."""
    vocabulary = Translator(path).model.vocabulary
    lines = [*sentences(count), "dog", "the dog", "the \u00a0dog"]
    return [line for line in lines if not vocabulary.unknown_characters(" ".join(line.split()))]


def bidirectional_model():
    text = [side for pair in pairs(300) for side in pair]
    vocabulary = learn_vocabulary(text, 400, tags=[">>de<<", ">>en<<"])
    languages = {"source_language": "mul", "target_language": "mul"}
    return replace(random_model(), vocabulary=vocabulary, **languages)
