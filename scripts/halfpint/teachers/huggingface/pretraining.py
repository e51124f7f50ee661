"""Continue a BART, mBART or T5 model's own denoising, on the run's text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.teachers import ContinuedPretraining
from halfpint.config.training import Training
from halfpint.data.dataset import EncodedText
from halfpint.data.denoising import (
    SIDES,
    TEXT_FILES,
    DenoisingCorpus,
    LanguageText,
    training_lines,
    validation_lines,
)
from halfpint.formats import layout
from halfpint.teachers.huggingface import HuggingFaceKind
from halfpint.teachers.huggingface.families import family_noise, special_tokens
from halfpint.teachers.huggingface.memory import TRIM_REMEDY
from halfpint.teachers.huggingface.model import load_original
from halfpint.teachers.huggingface.training import (
    TOKENIZER_BATCH_LINES,
    VALIDATION_LINES,
    TeacherTraining,
    TrainingData,
    mean_loss,
)
from halfpint.teachers.huggingface.trimming import trim_vocabulary
from halfpint.training.state import ValidationScore
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sha256_of
from halfpint.utils.iterables import batched
from halfpint.utils.logging import info
from halfpint.utils.memory import explaining_out_of_memory
from halfpint.utils.timing import seconds_of

TIMED_LINES = 8


@explaining_out_of_memory("pre-training the teacher", TRIM_REMEDY)
def pretrain(kind: HuggingFaceKind, folder: Path, threads: int) -> None:
    """Train the model, and save its best weights in the run's folder, with what it learned from."""
    checkpoint = layout.teacher_pretraining_checkpoint(kind.role)
    Denoising(kind, folder, threads).run(checkpoint, layout.pretrained_teacher(kind.role))


class Denoising(TeacherTraining):
    section: ContinuedPretraining

    def prepare(self) -> None:
        kind, folder = self.kind, self.folder
        assert kind.config.pretraining, "only a teacher with `pretrain` is pre-trained"
        self.section = section = kind.config.pretraining
        self.model, self.card = load_original(kind, folder)
        # A language's lines are its side of the corpus, and back-translation swaps the sides.
        self._sides = dict(zip(SIDES, SIDES[:: 1 if kind.role == "teacher" else -1], strict=True))
        if section.trim_vocabulary:
            self._trim_vocabulary()
        else:
            self.memory_remedy = TRIM_REMEDY

        corpus, self.line_counts = self._corpus(
            partial(training_lines, folder), section.temperature
        )
        read, empty, cut = self.line_counts.values()
        info(f"of {read:,} lines, {empty:,} were dropped as empty, and {cut:,} cut as too long")
        held_out, _ = self._corpus(
            lambda side: validation_lines(folder, side)[: VALIDATION_LINES // 2]
        )
        self._valid_pairs = list(held_out.noised(range(len(held_out)), seed=0))
        fingerprint: dict[str, object] = {
            **section.model_dump(exclude=set(Training.model_fields)),
            "languages": self.model.direction.codes,
            "new_languages": kind.config.new_languages,
            "the training data": [sha256_of(folder / path) for path in TEXT_FILES],
            "the validation data": sha256_of(folder / layout.VALID_PAIRS),
        }
        self.data = TrainingData(corpus, fingerprint)

    def recipe(self, section: Training, target_tokens: int) -> Recipe:
        return defaults.continued_denoising_recipe(section, target_tokens, self.model.max_positions)

    def validate(self) -> ValidationScore:
        return ValidationScore(None, mean_loss(self.model, self._valid_pairs))

    def validation_seconds(self, valid_pairs: int) -> float:
        sample = self._valid_pairs[:TIMED_LINES]
        seconds = seconds_of(lambda: mean_loss(self.model, sample))
        return seconds / len(sample) * min(2 * valid_pairs, VALIDATION_LINES)

    def _trim_vocabulary(self) -> None:
        model, old_size = self.model, len(self.model.tokenizer)
        lines = chain(
            [model.direction.prefix], *(training_lines(self.folder, side) for side in SIDES)
        )
        model.set_tokenizer(trim_vocabulary(model.tokenizer, model.inner, lines))
        info(
            f"trimmed the vocabulary from {old_size:,} to {len(model.tokenizer):,} pieces, and the "
            f"parameters from {self.card.parameters:,} to {model.inner.num_parameters():,}"
        )

    def _corpus(
        self, lines_of: Callable[[str], Iterable[str]], temperature: float = 1
    ) -> tuple[DenoisingCorpus, dict[str, int]]:
        """Return both languages' lines, less the empty ones and with the long ones cut to fit."""
        tokenizer, counts = self.model.tokenizer, Counter(read=0, empty=0, cut=0)
        max_tokens = self.recipe(self.section, target_tokens=1).max_sentence_tokens
        languages: list[LanguageText] = []

        def encode(side: str) -> Iterator[list[int]]:
            prefix, suffix = special_tokens(tokenizer, side)
            limit, kept = max(1, max_tokens - len(prefix + suffix)), 0
            for batch in batched(lines_of(self._sides[side]), TOKENIZER_BATCH_LINES):
                for ids in tokenizer(
                    batch, add_special_tokens=False, split_special_tokens=True
                ).input_ids:
                    counts.update(read=1, empty=int(not ids), cut=int(len(ids) > limit))
                    if ids:
                        kept += 1
                        yield ids[:limit]
            languages.append(LanguageText(kept, prefix, suffix))

        text = EncodedText.of(chain.from_iterable(map(encode, SIDES)))
        if not len(text.lengths):
            raise HalfpintError(
                f"{self.card.name} reads every line as empty. Choose another model."
            )
        noise = family_noise(self.card.name, self.section, tokenizer, self.model.inner.config)
        return DenoisingCorpus(text, languages, noise, temperature), dict(counts)
