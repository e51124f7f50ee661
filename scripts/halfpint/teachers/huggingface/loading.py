"""Load a model from the hub or a folder, without running any code that comes with it."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download, metadata_load, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError

from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.teachers.base import UNKNOWN_LICENCE
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json
from halfpint.utils.logging import warn

# In the order in which transformers looks for them. An index lists a large model's shards.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
MAX_LISTED_TENSORS = 3

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
# Marian's tokenizer asks for it, for a normalizer that tokenizing never calls.
warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
# Otherwise, loading a .bin file asks a service to convert the model, in the user's name.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"


def resolve_revision(config: HuggingFaceTeacher) -> str | None:
    """Return the commit that the name and revision now point to on the hub. A folder has none."""
    if config.folder:
        return None
    with _loading_errors(config.name):
        # The cache keeps a snapshot under its commit, so this also works offline.
        path = hf_hub_download(config.name, "config.json", revision=config.revision)
    return Path(path).parent.name


def download_weights(name: str, revision: str | None) -> None:
    """Put a model's weights in the cache, without loading them."""

    def fetch(file: str) -> Path | None:
        with suppress(RemoteEntryNotFoundError):
            return Path(hf_hub_download(name, file, revision=revision))
        return None

    if _is_downloaded(name, revision):
        return
    with _loading_errors(name):
        fetch("generation_config.json")
        if (weights := next(filter(None, map(fetch, WEIGHT_FILES)), None)) is None:
            raise HalfpintError(f"{name} has no weights for PyTorch. Choose another model.")
        if weights.suffix == ".json":
            for shard in sorted(set(read_json(weights)["weight_map"].values())):
                fetch(shard)


def read_licence(config: HuggingFaceTeacher, revision: str | None) -> str | None:
    """Return the licence that the model card states, or None if it states none."""
    try:
        if config.folder:
            card = metadata_load(config.folder / "README.md")
        else:
            card = metadata_load(hf_hub_download(config.name, "README.md", revision=revision))
    except Exception as error:  # The network's and YAML's errors share no base class.
        is_absent = FileNotFoundError if config.folder else RemoteEntryNotFoundError
        if isinstance(error, is_absent):
            return None
        warn(f"the model card of {config.name} could not be read, so its licence is unknown.")
        return UNKNOWN_LICENCE
    licence = (card or {}).get("license_name") or (card or {}).get("license")
    return ", ".join(map(str, licence)) if isinstance(licence, list) else licence and str(licence)


def load_tokenizer(name: str, revision: str | None) -> tuple[Any, Any]:
    """Return the tokenizer and the model's config, which suffice to check the languages."""
    options = _options(name, revision)
    with _loading_errors(name):
        model_config = transformers.AutoConfig.from_pretrained(name, **options)
        if not model_config.is_encoder_decoder:
            raise HalfpintError(
                f"{name} is a {model_config.model_type} model, not a sequence-to-sequence one. "
                "Choose a translation model, or wrap this one as a teacher of kind command."
            )
        return transformers.AutoTokenizer.from_pretrained(name, **options), model_config


def load_weights(name: str, revision: str | None) -> Any:
    """Return the model, or raise if transformers had to fill in what its checkpoint lacks."""
    options = _options(name, revision)
    with _loading_errors(name):
        # By default, transformers would download and run compiled kernels from the hub on a GPU.
        model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, **options, use_kernels=False, dtype=torch.float32, output_loading_info=True
        )
        stated, _ = transformers.PretrainedConfig.get_config_dict(name, **options)
    if missing := sorted(report["missing_keys"]):
        more = ", and more" if len(missing) > MAX_LISTED_TENSORS else ""
        raise HalfpintError(
            f"the checkpoint of {name} lacks {', '.join(missing[:MAX_LISTED_TENSORS])}{more}, "
            "which would be left random. Download or save the model again."
        )
    _check_output_layer(name, model, stated)
    return model


def _check_output_layer(name: str, model: Any, stated: dict[str, Any]) -> None:
    """Raise unless the output layer is tied to the embeddings just as config.json says."""
    is_tied = (
        model.get_output_embeddings().weight is model.get_decoder().get_input_embeddings().weight
    )
    # transformers always writes T5's and mT5's configs as tied, even where they are not.
    may_be_untied = stated.get("scale_decoder_outputs") is False or "mt5" in stated["model_type"]
    if stated.get("tie_word_embeddings") is False:
        problem = is_tied and "has no output layer of its own, though its config says so"
    else:
        problem = not (is_tied or may_be_untied) and (
            "has an output layer that differs from its embeddings, though its config ties them"
        )
    if problem:
        raise HalfpintError(
            f"the checkpoint of {name} {problem}. Download or save the model again, or correct "
            "tie_word_embeddings in its config.json."
        )


def _options(name: str, revision: str | None) -> dict[str, Any]:
    """Return the options for loading. A downloaded model needs no network, as nodes may lack it."""
    is_local = _is_downloaded(name, revision)
    return {"revision": revision, "trust_remote_code": False, "local_files_only": is_local}


def _is_downloaded(name: str, revision: str | None) -> bool:
    def cached(file: str) -> Path | None:
        path = try_to_load_from_cache(name, file, revision=revision)
        return Path(path) if isinstance(path, str) else None

    if not revision or not (weights := next(filter(None, map(cached, WEIGHT_FILES)), None)):
        return False
    return weights.suffix != ".json" or all(map(cached, read_json(weights)["weight_map"].values()))


@contextmanager
def _loading_errors(name: str) -> Iterator[None]:
    """Turn any exception into one line that names the teacher and the likely remedies."""
    try:
        yield
    except HalfpintError:
        raise
    except Exception as error:  # The hub, JSON, safetensors and the tokenizers share no base class.
        reason = " ".join(str(error).split()).rstrip(".")
        raise HalfpintError(
            f"cannot load the teacher {name}: {reason}. Check its name and revision, and the "
            "network; a gated model needs `hf auth login`, and a folder needs all its files."
        ) from None
