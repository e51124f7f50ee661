"""Predict the memory that pre-training a Hugging Face model takes, from its config alone."""

from typing import Any

import torch
import transformers

from halfpint.teachers.huggingface import TRAINING_BYTES_PER_PARAMETER
from halfpint.utils.hardware import physical_memory_bytes
from halfpint.utils.logging import info, warn

BYTES_PER_LOGIT = 16
LIBRARY_BYTES = 1e9
TRIM_REMEDY = "pretrain.trim_vocabulary: true keeps only the pieces that the run's text uses."


def report_memory(key: str, name: str, model_config: Any, tokens: int, *, is_trimmed: bool) -> None:
    """Say what pre-training needs with micro-batches of `tokens`, and warn if it is too much."""
    with torch.device("meta"):
        model = transformers.AutoModelForSeq2SeqLM.from_config(model_config)
    parameters = model.num_parameters()
    embeddings = parameters - model.num_parameters(exclude_embeddings=True)
    vocabulary_bytes = (
        TRAINING_BYTES_PER_PARAMETER * embeddings
        + BYTES_PER_LOGIT * tokens * model_config.vocab_size
    )
    trimmed_bytes = LIBRARY_BYTES + TRAINING_BYTES_PER_PARAMETER * (parameters - embeddings)
    whole, trimmed = (
        f"{x / 1e9:.1f} GB" for x in (trimmed_bytes + vocabulary_bytes, trimmed_bytes)
    )

    message = f"{key}: {name} has {parameters:,} parameters, and needs about {whole} of memory."
    if is_trimmed:
        message += f" With its vocabulary trimmed, that falls to little over {trimmed}."
    else:
        message += f" {TRIM_REMEDY} It then needs little over {trimmed}."
    if trimmed_bytes + vocabulary_bytes * (not is_trimmed) > (available := physical_memory_bytes()):
        warn(f"{message} This machine has {available / 1e9:.1f} GB.")
    else:
        info(message)
