"""Translating with no splitting or protection, as other engines do."""

from halfpint import Translator
from halfpint.formats.vocabulary import EOS
from halfpint.text.normalize import normalize


def bare(translator: Translator, lines: list[str]) -> list[str]:
    vocabulary, engine = translator.model.vocabulary, translator.engine()

    def process(batch: list[int]) -> list[str]:
        sources = [[*vocabulary.encode(normalize(lines[index])), EOS] for index in batch]
        found = engine.translate(sources, batch_size=32, beam=1, scores=False)
        return [normalize(vocabulary.decode(own.ids)) for own in found]

    return engine.share_out(lines, 32, process)
