"""Translate with a Hugging Face model."""

from collections.abc import Sequence
from typing import Any, Self

import torch

from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.inference.engine import Ids, map_length_batches, max_output_length
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.network import Network
from halfpint.models.transformer import PaddedBatch
from halfpint.teachers.base import Card, Teacher
from halfpint.teachers.huggingface import loading
from halfpint.teachers.huggingface.directions import set_direction
from halfpint.text.normalize import has_letters, normalize
from halfpint.training import devices
from halfpint.utils.files import sha256_of_folder
from halfpint.utils.iterables import batched

CPU_BATCH_HYPOTHESES, GPU_BATCH_HYPOTHESES = 64, 256  # Sentences times the beam size.
MAX_POSITIONS = 512  # For a model that states no limit, such as T5.


class PretrainedModel(Network, Teacher):
    """This teacher wraps a transformers model and its tokenizer, set to one language pair."""

    engine = "transformers"
    kernel = TorchEngine.kernel

    def __init__(
        self, config: HuggingFaceTeacher, languages: Languages, name: str, revision: str | None
    ) -> None:
        super().__init__()
        self.tokenizer, model_config = loading.load_tokenizer(name, revision)
        self.direction = set_direction(config, languages, self.tokenizer, model_config)
        self.max_positions: int = getattr(model_config, "max_position_embeddings", MAX_POSITIONS)
        self.inner = loading.load_weights(name, revision)  # Checkpoints hold this name.

    def to_device(self, threads: int, *, gpu: bool) -> Self:
        """Move the model to the job's device, in eval mode, and set PyTorch's threads."""
        device = devices.choose_device() if gpu else torch.device("cpu")
        self.threads = devices.configure_process(device, threads)
        return self.to(device).eval()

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
        on_cpu = self.inner.device.type == "cpu"
        translated = map_length_batches(
            sources,
            max(1, (CPU_BATCH_HYPOTHESES if on_cpu else GPU_BATCH_HYPOTHESES) // beam),
            lambda batch: self._beam_search([sources[index] for index in batch], beam),
        )
        for index, n_best in zip(ids_by_line, translated, strict=True):
            n_best_lists[index] = n_best
        return n_best_lists

    def encoder_inputs(self, source: PaddedBatch) -> dict[str, Any]:
        ids = source.ids.where(source.mask, self.tokenizer.pad_token_id)
        return {"input_ids": ids, "attention_mask": source.mask.long()}

    def _beam_search(self, sources: list[Ids], beam: int) -> list[list[str]]:
        outputs = self.inner.generate(
            **self.encoder_inputs(PaddedBatch.from_ids(sources, self.inner.device)),
            **self.direction.generate_options,
            do_sample=False,
            num_beams=beam,
            num_return_sequences=beam,
            max_new_tokens=min(max(map(max_output_length, sources)), self.max_positions - 1),
        )
        language_ids = self.direction.language_ids
        ids = [[token for token in row if token not in language_ids] for row in outputs.tolist()]
        texts = self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return list(batched(map(normalize, texts), beam))


def load_original(config: HuggingFaceTeacher, languages: Languages) -> tuple[PretrainedModel, Card]:
    """Return the model that the config names, before any fine-tune, and its card."""
    revision = loading.resolve_revision(config)
    model = PretrainedModel(config, languages, config.name, revision)
    return model, Card(
        kind=config.kind,
        name=config.folder.name if config.folder else config.name,
        revision=revision,
        sha256=sha256_of_folder(config.folder) if config.folder else None,
        direction=model.direction.label,
        licence=loading.read_licence(config, revision),
        dtype="fp32",
        parameters=sum(parameter.numel() for parameter in model.parameters()),
        bytes=sum(parameter.nbytes for parameter in model.parameters()),
    )
