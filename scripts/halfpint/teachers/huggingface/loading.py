"""Load a model from the hub or a folder, without running any code that comes with it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download, metadata_load

from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.utils.errors import HalfpintError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
# Marian's tokenizer asks for it, for a normalizer that tokenizing never calls.
warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")


def resolve_revision(config: HuggingFaceTeacher) -> str | None:
    """Return the commit that the name and revision now point to on the hub. A folder has none."""
    if config.folder:
        return None
    with _loading_errors(config.name):
        # The cache keeps a snapshot under its commit, so this also works offline.
        path = hf_hub_download(config.name, "config.json", revision=config.revision)
    return Path(path).parent.name


def read_licence(config: HuggingFaceTeacher, revision: str | None) -> str | None:
    """Return the licence that the model card states, if any."""
    try:
        if config.folder:
            card = metadata_load(config.folder / "README.md")
        else:
            card = metadata_load(hf_hub_download(config.name, "README.md", revision=revision))
    except Exception:  # A missing or malformed model card states none, and harms nothing else.
        return None
    licence = (card or {}).get("license_name") or (card or {}).get("license")
    return ", ".join(map(str, licence)) if isinstance(licence, list) else licence and str(licence)


def load_tokenizer(name: str, revision: str | None) -> tuple[Any, Any]:
    """Return the tokenizer and the model's config, which suffice to check the languages."""
    options = {"revision": revision, "trust_remote_code": False}
    with _loading_errors(name):
        model_config = transformers.AutoConfig.from_pretrained(name, **options)
        if not model_config.is_encoder_decoder:
            raise HalfpintError(
                f"{name} is a {model_config.model_type} model, not a sequence-to-sequence one. "
                "Choose a translation model, or wrap this one as a teacher of kind command."
            )
        return transformers.AutoTokenizer.from_pretrained(name, **options), model_config


def load_weights(name: str, revision: str | None) -> Any:
    # By default, transformers would download and run compiled kernels from the Hub on a GPU.
    with _loading_errors(name):
        return transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, revision=revision, trust_remote_code=False, use_kernels=False, dtype=torch.float32
        )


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
