"""Score a model on held-out pairs in each direction that it translates."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from halfpint.data.filters import Record
from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Engine
from halfpint.inference.line_translator import LineTranslator
from halfpint.metrics.scoring import Scorer


class Direction(NamedTuple):
    """A `Direction` is a model that is set to one target language, with the text to score it on."""

    model: ModelFile
    sources: Sequence[str]
    references: Sequence[str]

    def translate(self, engine: Engine, batch_size: int = 32, beam: int = 1) -> list[str]:
        return LineTranslator(engine, self.model, batch_size, beam).translate(self.sources)

    def bleu(self, hypotheses: Sequence[str]) -> float:
        return Scorer(self.references, self.model.target_language).bleu(hypotheses)


def directions_of(model: ModelFile, pairs: Iterable[Record]) -> list[Direction]:
    """Return the pairs' direction, and for a bidirectional model the reverse one after it.

    Pairs with an empty side are left out.
    """
    sources, targets = zip(*filter(all, pairs), strict=True)
    if not (languages := model.bidirectional_pair):
        return [Direction(model, sources, targets)]
    return [
        Direction(model.for_target(languages[1]), sources, targets),
        Direction(model.for_target(languages[0]), targets, sources),
    ]
