"""Finding and loading a model, from the hub or a folder. No code of the model's own is run."""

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
    """The commit that a name on the hub stands for now."""
    if config.folder:
        return None
    with _explained(config.name):
        # The cache keeps a snapshot under its commit, so this also works offline.
        path = hf_hub_download(config.name, "config.json", revision=config.revision)
    return Path(path).parent.name


def stated_licence(config: HuggingFaceTeacher, revision: str | None) -> str | None:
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
    """The tokenizer and the model's config: all that checking the languages needs."""
    options = {"revision": revision, "trust_remote_code": False}
    with _explained(name):
        model_config = transformers.AutoConfig.from_pretrained(name, **options)
        if not model_config.is_encoder_decoder:
            raise HalfpintError(
                f"{name} is a {model_config.model_type} model, not a sequence-to-sequence one. "
                "Choose a translation model, or wrap this one as a teacher of kind command."
            )
        return transformers.AutoTokenizer.from_pretrained(name, **options), model_config


def load_weights(name: str, revision: str | None) -> Any:
    with _explained(name):
        return transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, revision=revision, trust_remote_code=False, dtype=torch.float32
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except HalfpintError:
        raise
    except Exception as error:  # The hub, JSON, safetensors and each tokenizer have their own.
        reason = " ".join(str(error).split()).rstrip(".")
        raise HalfpintError(
            f"cannot load the teacher {name}: {reason}. Check its name and revision, and the "
            "network; a gated model needs `hf auth login`, and a folder needs all its files."
        ) from None
