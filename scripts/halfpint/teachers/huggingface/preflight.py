"""Check a Hugging Face model's tokenizer and config, before any job that would train it."""

from pathlib import Path

from halfpint.config import defaults
from halfpint.formats import layout
from halfpint.teachers.huggingface import HuggingFaceKind, loading
from halfpint.teachers.huggingface.directions import set_direction
from halfpint.teachers.huggingface.families import family_noise
from halfpint.teachers.huggingface.memory import report_memory
from halfpint.teachers.huggingface.model import max_positions, published_version
from halfpint.utils.errors import HalfpintError


def check_before_training(kind: HuggingFaceKind, run_folder: Path) -> None:
    """Refuse a missing language or an unknown family, and say what memory pre-training takes."""
    config, pretrain = kind.config, kind.config.pretraining
    try:
        revision, _ = published_version(kind, run_folder)
        tokenizer, model_config = loading.load_tokenizer(config.name, revision)
        if pretrain:
            family_noise(config.name, pretrain, tokenizer, model_config)
        set_direction(config, kind.settings.languages, tokenizer, model_config)
    except HalfpintError as error:
        raise HalfpintError(f"{kind.role}: {error}") from None
    if pretrain and not (run_folder / layout.pretrained_teacher(kind.role)).exists():
        recipe = defaults.continued_denoising_recipe(pretrain, 1, max_positions(model_config))
        key, tokens = f"{kind.role}.pretrain", recipe.micro_batch_tokens
        report_memory(key, config.name, model_config, tokens, is_trimmed=pretrain.trim_vocabulary)
