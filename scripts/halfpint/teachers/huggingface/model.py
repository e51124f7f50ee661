"""A Hugging Face model as teacher."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher, TeacherSettings
from halfpint.inference.engine import Ids, map_length_batches, max_output_length
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.network import Network
from halfpint.models.transformer import PaddedBatch
from halfpint.teachers import Card
from halfpint.teachers.huggingface import loading
from halfpint.teachers.huggingface.directions import set_direction
from halfpint.text.normalize import has_letters, normalize
from halfpint.training import devices
from halfpint.utils.files import sha256_of_folder

BATCH_ROWS = {"cpu": 64, "cuda": 256}  # Sentences, times the beam.
USUAL_POSITIONS = 512


def describe(config: HuggingFaceTeacher, languages: Languages) -> Card:
    """Loading it here also fills the cache, once, for all the jobs that follow."""
    revision = loading.resolve_revision(config)
    model = Pretrained(config, languages, config.name, revision)
    return Card(
        kind=config.kind,
        name=config.folder.name if config.folder else config.name,
        revision=revision,
        sha256=sha256_of_folder(config.folder) if config.folder else None,
        direction=model.direction.label,
        licence=loading.stated_licence(config, revision),
        dtype="fp32",
        parameters=sum(p.numel() for p in model.parameters()),
        bytes=sum(p.nbytes for p in model.parameters()),
    )


def open_model(
    config: HuggingFaceTeacher,
    settings: TeacherSettings,
    card: Card,
    folder: Path,
    threads: int,
    *,
    gpu: bool,
) -> "Pretrained":
    device = devices.choose_device() if gpu else torch.device("cpu")
    devices.configure_process(device, threads)
    if card.model:
        name, revision = str((folder / card.model).absolute()), None
    else:
        name, revision = config.name, card.revision
    return Pretrained(config, settings.languages, name, revision).to(device).eval()


class Pretrained(Network):
    chunk_lines = 256
    timed_lines = 32
    runs_apart = False
    engine = "transformers"
    kernel = TorchEngine.kernel

    def __init__(
        self, config: HuggingFaceTeacher, languages: Languages, name: str, revision: str | None
    ) -> None:
        super().__init__()
        self.tokenizer, model_config = loading.load_tokenizer(name, revision)
        self.direction = set_direction(config, languages, self.tokenizer, model_config)
        self.positions: int = getattr(model_config, "max_position_embeddings", USUAL_POSITIONS)
        self.inner = loading.load_weights(name, revision)

    def source_ids(self, lines: Sequence[str]) -> list[Ids]:
        ids: list[Ids] = self.tokenizer([self.direction.prefix + line for line in lines]).input_ids
        return ids

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        """A line that is too long for the model gets an empty translation, not half of one."""
        lists = [["" if has_letters(line) else line] for line in lines]
        asked = [
            (index, ids)
            for index, ids in enumerate(self.source_ids(lines))
            if has_letters(lines[index]) and len(ids) <= self.positions
        ]
        sources = [ids for _, ids in asked]
        found = map_length_batches(
            sources,
            max(1, BATCH_ROWS[self.inner.device.type] // beam),
            lambda batch: self._search([sources[index] for index in batch], beam),
        )
        for (index, _), texts in zip(asked, found, strict=True):
            lists[index] = texts
        return lists

    def _search(self, sources: list[Ids], beam: int) -> list[list[str]]:
        source = PaddedBatch.of(sources, self.inner.device)
        limit = max(map(max_output_length, sources))
        output = self.inner.generate(
            **self.encoder_inputs(source),
            **self.direction.generation,
            do_sample=False,
            num_beams=beam,
            num_return_sequences=beam,
            max_new_tokens=min(limit, self.positions - 1),
        )
        ids = [[n for n in row if n not in self.direction.language_ids] for row in output.tolist()]
        texts = list(map(normalize, self.tokenizer.batch_decode(ids, skip_special_tokens=True)))
        return [texts[start : start + beam] for start in range(0, len(texts), beam)]

    def encoder_inputs(self, source: PaddedBatch) -> dict[str, Any]:
        ids = source.ids.where(source.mask, self.tokenizer.pad_token_id)
        return {"input_ids": ids, "attention_mask": source.mask.long()}
