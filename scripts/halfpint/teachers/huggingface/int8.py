"""Run a Hugging Face model in int8 on a CPU, through CTranslate2.

The model is converted anew in each job, from the weights that were loaded and checked.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import ctranslate2
import torch
from ctranslate2.converters import TransformersConverter

from halfpint.inference.engine import Ids
from halfpint.utils.files import read_json, write_json

PROBE_TOKENS = 12
# In nats a token. Rounding to int8 costs a few hundredths, and a wrong conversion several.
MAX_PROBE_ERROR = 0.5


class NotConvertibleError(Exception):
    """CTranslate2 cannot run this model as transformers does. The message says why."""


class Int8Search:
    """An `Int8Search` does beam search on transformers' token ids.

    Making one ruins `model`, which the converter quantizes in place. `options` are those that
    `generate` would get, and the conversion is checked on `probe`, which is a source.
    """

    def __init__(self, model: Any, options: Mapping[str, int], probe: Ids, threads: int) -> None:
        settings = {**model.generation_config.to_dict(), **options}
        start_id, first_id = settings["decoder_start_token_id"], settings.get("forced_bos_token_id")
        target, expected = _greedy_with_scores(model, options, probe)
        with TemporaryDirectory() as temporary:
            folder = str(_convert(model, start_id, Path(temporary)))
            self._translator = ctranslate2.Translator(
                folder, compute_type="int8", intra_threads=threads
            )
        self._options = _search_options(settings, is_marian=model.config.model_type == "marian")
        self._prefix = [] if first_id is None else _as_tokens([first_id])

        (scored,) = self._translator.score_batch([_as_tokens(probe)], [_as_tokens(target)])
        error = float((torch.tensor(scored.log_probs[: len(target)]) - expected).abs().mean())
        if not error <= MAX_PROBE_ERROR:
            raise NotConvertibleError(f"its log-probabilities are off by {error:.1f} a token")

    def n_best(self, sources: Sequence[Ids], beam: int, max_length: int) -> list[list[Ids]]:
        results = self._translator.translate_batch(
            list(map(_as_tokens, sources)),
            target_prefix=[self._prefix] * len(sources) if self._prefix else None,
            beam_size=beam,
            num_hypotheses=beam,
            max_input_length=0,
            max_decoding_length=max_length,
            **self._options,
        )
        return [[list(map(int, tokens)) for tokens in result.hypotheses] for result in results]


class _LoadedModelConverter(TransformersConverter):  # type: ignore[misc]
    """This converter takes a loaded model, and names each token by its id.

    The real tokenizers list their tokens in ways that do not always match the embeddings' rows.
    """

    def __init__(self, model: Any, config_folder: Path) -> None:
        super().__init__(str(config_folder))
        self._model = model

    def load_model(self, *args: Any, **kwargs: Any) -> Any:
        return self._model

    def load_tokenizer(self, *args: Any, **kwargs: Any) -> Any:
        config = self._model.config
        tokens = _as_tokens(range(config.vocab_size))
        if config.model_type == "marian":  # The converter removes the last row by this name.
            tokens[-1] = "<pad>"
        special = {f"{name}_token": str(config.eos_token_id) for name in ("bos", "eos", "pad")}
        return SimpleNamespace(
            get_vocab=lambda: {token: index for index, token in enumerate(tokens)},
            convert_ids_to_tokens=str,
            special_tokens_map={},
            unk_token=str(int(config.eos_token_id == 0)),  # Any id but that one will do.
            **special,
        )


def _search_options(settings: Mapping[str, Any], *, is_marian: bool) -> dict[str, Any]:
    """Return CTranslate2's options for those of a model's generation config that it has too."""
    keys = "length_penalty", "no_repeat_ngram_size", "repetition_penalty"
    banned = [
        *(settings.get("bad_words_ids") or ()),
        *([n] for n in settings.get("suppress_tokens") or ()),
    ]
    removed = [settings["pad_token_id"]] if is_marian else None
    options = {key: settings[key] for key in keys if settings.get(key) is not None}
    return options | {
        "suppress_sequences": [_as_tokens(ids) for ids in banned if ids != removed] or None
    }


def _convert(model: Any, start_id: int, folder: Path) -> Path:
    """Write the model in int8 under `folder`, and return where it is."""
    config, output = model.config, folder / "converted"
    is_marian = config.model_type == "marian"
    if is_marian and model.get_decoder().get_input_embeddings().weight[start_id].any():
        raise NotConvertibleError("it starts Marian's decoder from zeros, and this model does not")
    config.save_pretrained(folder)
    config.normalize_before = config.model_type == "mbart"  # transformers no longer sets this.
    try:
        _LoadedModelConverter(model, folder).convert(str(output), quantization="int8")
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise NotConvertibleError(str(error).partition(" (supported")[0]) from None
    if not is_marian:  # The converter guesses this from the name of a tokenizer's class.
        start = {"decoder_start_token": str(start_id)}
        write_json(output / "config.json", read_json(output / "config.json") | start)
    return output


@torch.inference_mode()
def _greedy_with_scores(
    model: Any, options: Mapping[str, int], source: Ids
) -> tuple[Ids, torch.Tensor]:
    """Return the start of the model's own translation, and each token's log-probability."""
    inputs = torch.tensor([source])
    search = {"num_beams": 1, "do_sample": False, "forced_eos_token_id": None}
    output = model.generate(inputs, **options, **search, max_new_tokens=PROBE_TOKENS)
    log_probs = model(inputs, decoder_input_ids=output[:, :-1]).logits[0].log_softmax(dim=1)
    return output[0, 1:].tolist(), log_probs.gather(1, output[0, 1:, None])[:, 0]


def _as_tokens(ids: Sequence[int]) -> list[str]:
    return list(map(str, ids))
