"""Translate with a Hugging Face model."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch

from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.formats import layout
from halfpint.inference.engine import Ids, max_output_length
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.network import Network
from halfpint.models.transformer import PaddedBatch
from halfpint.teachers.base import Card, Teacher
from halfpint.teachers.batching import TokenBatcher
from halfpint.teachers.huggingface import HuggingFaceKind, loading
from halfpint.teachers.huggingface.directions import set_direction
from halfpint.teachers.huggingface.language_codes import add_embeddings
from halfpint.text.normalize import has_letters, normalize
from halfpint.training import devices
from halfpint.utils.files import read_json, sha256_of_folder
from halfpint.utils.iterables import batched
from halfpint.utils.logging import info
from halfpint.utils.memory import explaining_out_of_memory

if TYPE_CHECKING:
    from halfpint.teachers.huggingface.int8 import Int8Search

PROBE = "Hello, world. This is test number 12."
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 2_048, 8_192  # Padded source tokens, times the beam size.
MAX_POSITIONS = 512  # For a model that states no limit, such as T5.


class PretrainedModel(Network, Teacher):
    """This teacher wraps a transformers model and its tokenizer, set to one language pair."""

    engine = "transformers"
    kernel = TorchEngine.kernel

    def __init__(
        self, config: HuggingFaceTeacher, languages: Languages, name: str, revision: str | None
    ) -> None:
        super().__init__()
        tokenizer, model_config = loading.load_tokenizer(name, revision)
        self._set_direction = partial(set_direction, config, languages, model_config=model_config)
        self.set_tokenizer(tokenizer)
        self.max_positions = max_positions(model_config)
        self._int8: Int8Search | None = None
        self._origin = name, revision
        self.inner = loading.load_weights(name, revision)  # Checkpoints hold this name.
        add_embeddings(self.inner, tokenizer, config.new_languages)

    def set_tokenizer(self, tokenizer: Any) -> None:
        """Take this tokenizer, and set it to the language pair."""
        self.tokenizer, self.direction = tokenizer, self._set_direction(tokenizer)
        # `skip_special_tokens` would also drop <unk>, and so hide that a letter is missing.
        self._hidden_ids = {*self.direction.language_ids, *tokenizer.all_special_ids}
        self._hidden_ids.discard(tokenizer.unk_token_id)

    def enable_gradient_checkpointing(self) -> bool:
        """Recompute each layer's activations in the backward pass. Return whether that is new."""
        if self.inner.is_activation_checkpointing or not self.inner.supports_gradient_checkpointing:
            return False
        self.inner.activation_checkpointing_enable()
        return True

    def to_device(self, threads: int, *, gpu: bool) -> Self:
        """Move the model to the job's device, in eval mode, and set PyTorch's threads."""
        device = devices.choose_device() if gpu else torch.device("cpu")
        self.threads = devices.configure_process(device, threads)
        self._batcher = TokenBatcher(CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS)
        with explaining_out_of_memory("loading the teacher"):
            return self.to(device).eval()

    def switch_to_int8(self) -> None:
        """Decode with CTranslate2 from now on, and free the fp32 weights, or say why not."""
        if not find_spec("ctranslate2"):
            info("the teacher runs in transformers. With ctranslate2 installed, it would be faster")
            return
        from halfpint.teachers.huggingface.int8 import Int8Search, NotConvertibleError

        options, (probe,) = self.direction.generate_options, self.source_ids([PROBE])
        try:
            with explaining_out_of_memory("converting the teacher"):
                self._int8 = Int8Search(self.inner, options, probe, self.threads)
        except NotConvertibleError as reason:
            info(f"the teacher runs in transformers, since CTranslate2 cannot run it: {reason}")
            del self.inner
            self.inner = loading.load_weights(*self._origin).eval()
            return
        self.engine, self.kernel, self.dtype = "ctranslate2", "ctranslate2", "int8"
        del self.inner

    def source_ids(self, lines: Sequence[str]) -> list[Ids]:
        ids: list[Ids] = self.tokenizer([self.direction.prefix + line for line in lines]).input_ids
        return ids

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        """Translate the lines. One that is too long gets an empty translation, not half of one."""
        n_best_lists = [["" if has_letters(line) else line] for line in lines]
        ids_by_line = {
            index: ids
            for index, ids in enumerate(self.source_ids(lines))
            if has_letters(lines[index]) and len(ids) <= self.max_positions
        }
        sources = list(ids_by_line.values())
        translated = self._batcher.map(
            [beam * len(ids) for ids in sources],
            lambda batch: self._beam_search([sources[index] for index in batch], beam),
        )
        for index, n_best in zip(ids_by_line, translated, strict=True):
            n_best_lists[index] = n_best
        return n_best_lists

    def unknown_characters(self, text: str) -> set[str]:
        if not (characters := sorted(set(text) - {" "})):
            return set()
        ids = self.tokenizer(characters, add_special_tokens=False).input_ids
        unknown = self.tokenizer.unk_token_id
        return {char for char, tokens in zip(characters, ids, strict=True) if unknown in tokens}

    def encoder_inputs(self, source: PaddedBatch) -> dict[str, Any]:
        ids = source.ids.where(source.mask, self.tokenizer.pad_token_id)
        return {"input_ids": ids, "attention_mask": source.mask.long()}

    def _beam_search(self, sources: list[Ids], beam: int) -> list[list[str]]:
        max_length = min(max(map(max_output_length, sources)), self.max_positions - 1)
        if self._int8:
            return list(map(self._decode, self._int8.n_best(sources, beam, max_length)))
        outputs = self.inner.generate(
            **self.encoder_inputs(PaddedBatch.from_ids(sources, self.inner.device)),
            **self.direction.generate_options,
            do_sample=False,
            num_beams=beam,
            num_return_sequences=beam,
            max_new_tokens=max_length,
        )
        return list(map(self._decode, batched(outputs.tolist(), beam)))

    def _decode(self, hypotheses: Sequence[Ids]) -> list[str]:
        ids = [[token for token in row if token not in self._hidden_ids] for row in hypotheses]
        # The clean-up would delete the space that French puts before a question mark.
        texts = self.tokenizer.batch_decode(ids, clean_up_tokenization_spaces=False)
        return list(map(normalize, texts))


def download(config: HuggingFaceTeacher, languages: Languages) -> dict[str, str | None]:
    """Check the model's languages, put its files in the cache, and return what was fetched."""
    revision = loading.resolve_revision(config)
    set_direction(config, languages, *loading.load_tokenizer(config.name, revision))
    loading.download_weights(config.name, revision)
    facts = {"revision": revision, "licence": loading.read_licence(config, revision)}
    return {"name": config.name, "requested_revision": config.revision} | facts


def max_positions(model_config: Any) -> int:
    return getattr(model_config, "max_position_embeddings", MAX_POSITIONS)


def published_version(kind: HuggingFaceKind, folder: Path) -> tuple[str | None, str | None]:
    """Return the model's commit and licence. Once it is downloaded, this needs no network."""
    config, path = kind.config, folder / layout.teacher_download(kind.role)
    noted = read_json(path) if path.exists() else {}
    if (noted.get("name"), noted.get("requested_revision")) == (config.name, config.revision):
        return noted["revision"], noted["licence"]
    revision = loading.resolve_revision(config)
    return revision, loading.read_licence(config, revision)


def load_original(kind: HuggingFaceKind, folder: Path) -> tuple[PretrainedModel, Card]:
    """Return the model that the config names, as it was published, and its card."""
    config, (revision, licence) = kind.config, published_version(kind, folder)
    model = PretrainedModel(config, kind.settings.languages, config.name, revision)
    sha256 = sha256_of_folder(config.folder) if config.folder else None
    return model, _card(config, model, revision=revision, licence=licence, sha256=sha256)


def load_before_finetuning(kind: HuggingFaceKind, folder: Path) -> tuple[PretrainedModel, Card]:
    """Return the model after any continued pre-training, and its card."""
    if not kind.pretrained_role:
        return load_original(kind, folder)
    path, (revision, licence) = (
        layout.pretrained_teacher(kind.pretrained_role),
        published_version(kind, folder),
    )
    model = PretrainedModel(
        kind.config, kind.settings.languages, str((folder / path).absolute()), None
    )
    return model, _card(
        kind.config,
        model,
        revision=revision,
        licence=licence,
        model=str(path),
        sha256=sha256_of_folder(folder / path),
        pretraining=read_json(folder / path / layout.PRETRAINING_FACTS),
    )


def _card(config: HuggingFaceTeacher, loaded: PretrainedModel, **facts: Any) -> Card:
    return Card(
        kind=config.kind,
        name=config.folder.name if config.folder else config.name,
        direction=loaded.direction.label,
        dtype="fp32",
        engine=None if config.engine == "auto" else config.engine,
        parameters=sum(parameter.numel() for parameter in loaded.parameters()),
        bytes=sum(parameter.nbytes for parameter in loaded.parameters()),
        **facts,
    )
