"""Fine-tune a Hugging Face teacher on the parallel corpus."""

from array import array
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.training import Training
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.filters import Record
from halfpint.data.weights import read_weight_runs, repeat_by_weight
from halfpint.formats import layout
from halfpint.metrics.scoring import Scorer
from halfpint.teachers.base import Card
from halfpint.teachers.huggingface import TRAINING_BYTES_PER_PARAMETER, HuggingFaceKind
from halfpint.teachers.huggingface.model import PretrainedModel, load_before_finetuning
from halfpint.teachers.huggingface.training import (
    TOKENIZER_BATCH_LINES,
    VALIDATION_LINES,
    TeacherTraining,
    TrainingData,
    mean_loss,
)
from halfpint.teachers.speed import probe_speed
from halfpint.training.state import ValidationScore
from halfpint.utils.files import read_tsv, sha256_of, sha256_of_folder
from halfpint.utils.iterables import batched
from halfpint.utils.memory import explaining_out_of_memory


@explaining_out_of_memory(
    f"fine-tuning the teacher, which needs about {TRAINING_BYTES_PER_PARAMETER} bytes a parameter"
)
def finetune(kind: HuggingFaceKind, folder: Path, threads: int) -> Card:
    """Train the model, save its best weights in the run's folder, and return their card."""
    training, output = Finetuning(kind, folder, threads), layout.finetuned_teacher(kind.role)
    update = training.run(layout.teacher_checkpoint(kind.role), output)
    changes = {"model": str(output), "sha256": sha256_of_folder(folder / output)}
    return training.card.model_copy(update=changes | {"selected_update": update})


class Finetuning(TeacherTraining):
    def prepare(self) -> None:
        kind, folder = self.kind, self.folder
        assert kind.config.train, "only a teacher with `train` is fine-tuned"
        self.section = kind.config.train
        self.model, self.card = load_before_finetuning(kind, folder)
        is_reversed = kind.role == "back_translation"
        weight_runs = read_weight_runs(folder / layout.CLEANING)
        train_pairs = read_tsv(folder / layout.TRAIN_PAIRS, reverse=is_reversed)
        valid_pairs = filter(all, read_tsv(folder / layout.VALID_PAIRS, reverse=is_reversed))
        self._valid_pairs = list(islice(valid_pairs, VALIDATION_LINES))
        fingerprint: dict[str, object] = {
            "languages": [kind.settings.languages.model_dump(), self.card.direction],
            "new_languages": kind.config.new_languages or None,
            "the training data": sha256_of(folder / layout.TRAIN_PAIRS),
            "the weights": [weight for _, weight in weight_runs] if len(weight_runs) > 1 else None,
            "the validation data": sha256_of(folder / layout.VALID_PAIRS),
        }
        corpus = _encode(self.model, repeat_by_weight(train_pairs, weight_runs))
        self.data = TrainingData(corpus, fingerprint)

    def recipe(self, section: Training, target_tokens: int) -> Recipe:
        return defaults.pretrained_recipe(section, target_tokens, self.model.max_positions)

    def validate(self) -> ValidationScore:
        """Return the greedy BLEU and the per-token loss."""
        model, (sources, references) = self.model, zip(*self._valid_pairs, strict=True)
        hypotheses = [best for best, *_ in model.n_best(sources, beam=1)]
        bleu = Scorer(references, self.kind.settings.languages.target).bleu(hypotheses)
        corpus, limit = _encode(model, self._valid_pairs), model.max_positions
        pairs = [(corpus.source(i)[:limit], corpus.target(i)[:limit]) for i in range(len(corpus))]
        return ValidationScore(bleu, mean_loss(model, pairs))

    def validation_seconds(self, valid_pairs: int) -> float:
        sources, lines = (
            [source for source, _ in self._valid_pairs],
            min(valid_pairs, VALIDATION_LINES),
        )
        return probe_speed(self.model, sources, 1).seconds_for(lines, lines)


def _encode(model: PretrainedModel, pairs: Iterable[Record]) -> EncodedCorpus:
    ids, lengths = array("i"), array("i")
    for chunk in batched(pairs, TOKENIZER_BATCH_LINES):
        sources, targets = zip(*chunk, strict=True)
        labels = model.tokenizer(text_target=list(targets)).input_ids
        for sentence in chain.from_iterable(zip(model.source_ids(sources), labels, strict=True)):
            ids.extend(sentence)
            lengths.append(len(sentence))
    return EncodedCorpus(np.asarray(ids), np.asarray(lengths))
