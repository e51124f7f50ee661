"""Translate with no sentence splitting or placeholder protection, as other engines do."""

from halfpint import Translator
from halfpint.text.normalize import normalize


def translate_raw(translator: Translator, lines: list[str]) -> list[str]:
    vocabulary, engine = translator.model.vocabulary, translator.engine()

    def translate_batch(indices: list[int]) -> list[str]:
        sources = [vocabulary.encode_source(normalize(lines[index])) for index in indices]
        hypotheses = engine.translate(sources, batch_size=32, beam=1, scores=False)
        return [normalize(vocabulary.target.decode(hypothesis.ids)) for hypothesis in hypotheses]

    return engine.map_batches(lines, 32, translate_batch)
