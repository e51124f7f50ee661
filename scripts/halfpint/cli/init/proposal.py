"""Propose a student to train from scratch, with the recipe that suits the user's text.

The recipes are those that score best in docs/benchmarks.md, under "Little data".
"""

from collections.abc import Iterator
from typing import NamedTuple

from halfpint.cli.init.machine import Machine
from halfpint.config import defaults
from halfpint.config.data import Languages
from halfpint.config.defaults import Recipe
from halfpint.config.training import Model, Training
from halfpint.data.weights import sampling_factors
from halfpint.formats.architecture import Architecture

FEW_PAIRS = 20_000  # Below this, `init` advises pre-training, fine-tuning or a pretrained teacher.
VERY_FEW_PAIRS = 6_000  # Monolingual text gains much at 3,000 pairs, and little at 10,000.
MIN_VOCAB_SIZE = 400
MIN_WORDS_PER_VOCAB_ENTRY = 10  # Running target words. This caps a small corpus's vocabulary.
VOCAB_SIZE_STEP = 200  # The caps on size and updates are rounded down, to look tidy in a config.
UPDATES_STEP = 100
TOKENS_PER_WORD = 1.5
MAX_TRAINING_HOURS = 24
MAX_PRETRAINING_HOURS = 8
SYNTHETIC_EPOCHS = 5  # Of a mix that is mostly a model's translations.


class Text(NamedTuple):
    lines: int = 0
    words: float = 0  # Of a parallel corpus, the target side's.

    @property
    def tokens(self) -> int:
        return round(TOKENS_PER_WORD * self.words)


class Texts(NamedTuple):
    """`Texts` holds the sizes of the corpus and the monolingual text, and says what to do."""

    parallel: Text
    source: Text = Text()
    target: Text = Text()

    @property
    def is_small(self) -> bool:
        return self.parallel.lines < FEW_PAIRS

    @property
    def is_very_small(self) -> bool:
        return self.parallel.lines < VERY_FEW_PAIRS

    @property
    def back_translates(self) -> bool:
        return self.is_small and self.target.lines >= self.parallel.lines

    @property
    def pretrains(self) -> bool:
        has_source_text = self.source.lines >= self.parallel.lines
        return self.back_translates or (self.is_very_small and has_source_text)

    @property
    def has_teacher(self) -> bool:
        return not self.is_small and self.source.lines >= self.parallel.lines

    @property
    def unused_sides(self) -> list[str]:
        """Return the sides whose monolingual text is given, and is not trained on."""
        is_used = {"source": self.pretrains or self.has_teacher, "target": self.pretrains}
        return [side for side in is_used if getattr(self, side).lines and not is_used[side]]

    @property
    def synthetic(self) -> Text:
        """Return the size of what the teacher or the back-translation model write."""
        if self.has_teacher:
            return Text(
                self.parallel.lines + self.source.lines, self.parallel.words + self.source.words
            )
        return self.target if self.back_translates else Text()

    @property
    def relies_on_references(self) -> bool:
        """Return whether the pairs are so many that too much back-translation would do harm."""
        return self.back_translates and not self.is_very_small

    @property
    def references_share(self) -> float | None:
        """Return the pairs' share of the mix, if they have to be upsampled to reach it."""
        share = 0.5 if self.relies_on_references else 0.1
        lines = self.parallel.lines
        return share if lines < share * (lines + self.synthetic.lines) else None

    @property
    def mix_tokens(self) -> int:
        sizes = {"references": self.parallel.tokens, "synthetic": self.synthetic.tokens}
        shares = {"references": share} if (share := self.references_share) else {}
        return round(sum(x * sizes[part] for part, x in sampling_factors(sizes, shares).items()))


class Sizing(NamedTuple):
    """A `Sizing` is the proposed model size and training lengths."""

    vocab_size: int
    preset: str
    updates: int
    epochs: float
    pretraining_updates: int
    hours: float  # For the student and its pre-training.
    machine: Machine

    @property
    def duration(self) -> str:
        return self.machine.duration(self.hours)


def choose_sizing(texts: Texts) -> Sizing:
    """Return the default sizes for the text, reduced to fit in MAX_TRAINING_HOURS."""
    machine, vocab_size = Machine.detect(), _vocab_size(texts)
    token_count = texts.mix_tokens
    # Fall back to micro if the default preset has time for less than half of its updates.
    for preset in (defaults.preset(texts.parallel.lines), "micro"):
        architecture = Model().architecture(vocab_size, preset)
        recipe = _student_recipe(texts, architecture.width, token_count)
        updates, hours = _shortened(recipe, architecture, machine, MAX_TRAINING_HOURS)
        if updates >= recipe.updates / 2:
            break
    epochs = updates * recipe.batch_tokens / token_count
    pretraining_updates = 0
    if texts.pretrains:
        all_tokens = 2 * texts.parallel.tokens + texts.source.tokens + texts.target.tokens
        recipe = defaults.denoising_recipe(Training(), architecture.width, all_tokens)
        pretraining_updates, more = _shortened(recipe, architecture, machine, MAX_PRETRAINING_HOURS)
        hours += more
    return Sizing(vocab_size, preset, updates, epochs, pretraining_updates, hours, machine)


def training_lines(languages: Languages, texts: Texts, sizing: Sizing) -> Iterator[str]:
    """Yield all of the config that follows `data`, for a student that starts from nothing."""
    if texts.is_small and not (texts.source.lines or texts.target.lines):
        yield f"  # mono: {{source: [more.{languages.source}], target: [more.{languages.target}]}}"
    yield ""
    yield f"vocab: {{size: {sizing.vocab_size}}}  # Subword pieces, shared by both languages."
    yield ""
    yield "students:"
    yield "  student:"
    model, pretrain = f"{{preset: {sizing.preset}}}", f"{{updates: {sizing.pretraining_updates}}}"
    yield f"    model: {model}  # From small and fast: micro, tiny, base."
    if texts.pretrains:
        yield f"    pretrain: {pretrain}  # It first learns to restore noised text."
    yield f"    # About {sizing.epochs:,.0f} epochs: {sizing.duration}."
    # Upsampled references are seen very often, so they need more regularization.
    regularization = ", dropout: 0.15, weight_decay: 0.1" * texts.relies_on_references
    yield f"    train: {{updates: {sizing.updates}{regularization}}}"
    yield "    augment: true  # Also teaches it terms, placeholders, numbers and single words."
    if texts.is_small and not texts.pretrains:
        yield "    # init_from: general.safetensors  # A trained model, in place of `model`."
    yield ""
    if texts.back_translates:
        yield "back_translation:  # It makes pairs of data.mono.target."
        yield "  kind: train"
        yield f"  model: {model}"
        yield f"  pretrain: {pretrain}  # It is the student's, and runs once for both."
        yield "  beam: 4"
    yield from _teacher_lines(languages, texts)
    if share := texts.references_share:
        yield f"distill: {{references: {share}}}  # Your pairs' share of the mix."
    yield "# gates: {max_bleu_loss: 0.5}  # Fail the run if int8 quantization costs more BLEU."


def _teacher_lines(languages: Languages, texts: Texts) -> Iterator[str]:
    if texts.has_teacher:
        yield "teacher: {kind: train}  # It translates the corpus and data.mono.source."
    elif texts.is_small:
        name = f"Helsinki-NLP/opus-mt-{languages.source}-{languages.target}"
        yield "# The corpus is small. A teacher adds pairs, by translating data.mono.source."
        yield f"# teacher: {{kind: huggingface, name: {name}}}"
    else:
        yield "# teacher: {kind: train}  # A better student, for several times the training."


def _vocab_size(texts: Texts) -> int:
    lines, words = texts.parallel
    if texts.pretrains:  # Pieces that the pairs seldom have are then learned too.
        lines, words = max(lines, FEW_PAIRS), words + max(texts.source.words, texts.target.words)
    cap = _round_down(words / MIN_WORDS_PER_VOCAB_ENTRY, VOCAB_SIZE_STEP)
    return min(defaults.vocab_size(lines), max(MIN_VOCAB_SIZE, cap))


def _student_recipe(texts: Texts, width: int, token_count: int) -> Recipe:
    if texts.synthetic.lines:
        return defaults.training_recipe(Training(), width, token_count, SYNTHETIC_EPOCHS)
    make_recipe = defaults.after_denoising_recipe if texts.pretrains else defaults.training_recipe
    return make_recipe(Training(), width, token_count)


def _shortened(
    recipe: Recipe, architecture: Architecture, machine: Machine, max_hours: float
) -> tuple[int, float]:
    """Return as many of the recipe's updates as fit into `max_hours`, and the hours they take."""
    hours_per_update = machine.hours(architecture, recipe.batch_tokens)
    updates = min(recipe.updates, _round_down(max_hours / hours_per_update, UPDATES_STEP))
    return updates, updates * hours_per_update


def _round_down(value: float, step: int) -> int:
    return int(value) // step * step
