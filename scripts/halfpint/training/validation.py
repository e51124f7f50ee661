"""Validate weights as users will run them: frozen, in their dtype, from text to text."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

import torch

from halfpint.data.filters import Record
from halfpint.formats.model_file import ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS
from halfpint.inference.engine import Dtype, Engine
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.torch_engine import TorchEngine
from halfpint.inference.translator import build_engine
from halfpint.metrics.scoring import Scorer
from halfpint.text.preprocessing import MAX_SENTENCE_TOKENS
from halfpint.training.state import ValidationScore
from halfpint.utils.memory import is_out_of_memory

BATCH_SIZE = 64  # It is halved while memory runs out.


def validate(
    pairs: Iterable[Record],
    model: ModelFile,
    dtype: Dtype,
    device: torch.device,
    threads: int,
    tensors: Tensors,
) -> ValidationScore:
    """Score `model` with `tensors` as its weights. Pairs with an empty side are left out."""
    model, pairs = replace(model, tensors=model.tensors | tensors), list(filter(all, pairs))
    if device.type == "cpu":
        engine = build_engine(model, dtype, "auto", threads)
    else:
        engine = TorchEngine(model, dtype, threads, device)
    batch_size = BATCH_SIZE
    while True:
        try:
            return _score(pairs, model, engine, batch_size)
        except (MemoryError, RuntimeError) as error:
            if batch_size == 1 or not is_out_of_memory(error):
                raise
        batch_size //= 2


def _score(
    pairs: list[Record], model: ModelFile, engine: Engine, batch_size: int
) -> ValidationScore:
    sources, references = zip(*pairs, strict=True)
    hypotheses = LineTranslator(engine, model, batch_size).translate(sources)
    bleu = Scorer(references, model.target_language).bleu(hypotheses)

    # The loss cannot split an overlong pair, as translating does, so it is truncated.
    # Encoding them as a batch would start a thread, which can fail when memory is short.
    vocabulary = model.vocabulary
    sides = (
        [vocabulary.source_prefix + vocabulary.encode(line) for line in sources],
        list(map(vocabulary.target.encode, references)),
    )
    source_ids, target_ids = ([[*ids[:MAX_SENTENCE_TOKENS], EOS] for ids in side] for side in sides)
    log_probs = engine.log_probabilities(source_ids, target_ids, batch_size=batch_size)
    return ValidationScore(bleu, loss=-fmean(value for sentence in log_probs for value in sentence))
