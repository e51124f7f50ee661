"""Scoring weights as users will run them: frozen, in their dtype, text in and text out."""

from collections.abc import Callable, Sequence
from statistics import fmean

import torch

from halfpint.data.filters import Record
from halfpint.formats.model_file import ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS
from halfpint.inference.engine import Dtype
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.preprocessing import MAX_SENTENCE_PIECES
from halfpint.inference.torch_engine import TorchEngine
from halfpint.metrics.scoring import Scorer
from halfpint.training.state import Score

BATCH_SIZE = 64


class Validator:
    def __init__(
        self,
        pairs: Sequence[Record],
        package: Callable[[Tensors], ModelFile],
        dtype: Dtype,
        device: torch.device,
    ) -> None:
        self._pairs = [pair for pair in pairs if all(pair)]
        self._package = package
        self._dtype: Dtype = dtype
        self._device = device

    def __call__(self, tensors: Tensors) -> Score:
        model = self._package(tensors)
        engine = TorchEngine(model, self._dtype, torch.get_num_threads(), self._device.type)
        sources, references = zip(*self._pairs, strict=True)
        translations = LineTranslator(engine, model, BATCH_SIZE).texts(sources)
        bleu = Scorer(references, model.target_language).bleu(translations)

        # The loss needs each pair in one piece, so an overlong one counts by its beginning.
        source_ids, target_ids = (
            [[*model.vocabulary.encode(line)[:MAX_SENTENCE_PIECES], EOS] for line in side]
            for side in (sources, references)
        )
        scored = engine.log_probabilities(source_ids, target_ids, batch_size=BATCH_SIZE)
        return Score(bleu, loss=-fmean(value for sentence in scored for value in sentence))
