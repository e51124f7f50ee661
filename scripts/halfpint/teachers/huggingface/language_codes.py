"""Give an mBART model a code for a new language, which starts as a copy of a related one's."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


def new_code(language: str) -> str:
    """Return a new language's token. As in mBART's `en_XX`, the XX keeps it apart from words."""
    return re.sub(r"\W", "_", language) + "_XX"


def add_codes(tokenizer: Any, new_languages: Mapping[str, str]) -> None:
    tokenizer.add_tokens(list(map(new_code, sorted(new_languages))), special_tokens=True)


@torch.no_grad()
def add_embeddings(model: Any, tokenizer: Any, new_languages: Mapping[str, str]) -> None:
    """Give the model a row for each code that `add_codes` added, unless it was saved with them."""
    if not new_languages or len(tokenizer) <= model.get_input_embeddings().num_embeddings:
        return
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for language, related in new_languages.items():
        new, old = tokenizer.convert_tokens_to_ids([new_code(language), related])
        for table in vocabulary_tables(model):
            table[new] = table[old]


def vocabulary_tables(model: Any) -> list[Tensor]:
    """Return each distinct tensor that has a row for each piece."""
    tables = dict.fromkeys(x.weight for x in (model.get_input_embeddings(), model.lm_head))
    biases = getattr(model, "final_logits_bias", [])
    return [*tables, *biases]
