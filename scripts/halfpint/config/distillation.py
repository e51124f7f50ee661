"""Define the `distill` section, and a student's `augment`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from halfpint.config.section import CanBeOff, Proportion, Section


class Distill(Section):
    """These keys control knowledge distillation. They need a teacher or back-translation."""

    example = "{references: 0.2}"
    key_hints = {
        "beam": "It belongs to the teacher: teacher.beam.",
        "n_best": "Use closest_to_reference: true. The list is as long as teacher.beam.",
        "augment": "It belongs to a student: students.NAME.augment.",
    }

    shards: int = Field(default=8, ge=1, le=200)
    """The number of parallel jobs that translate with each teacher. Raise it on a cluster."""
    closest_to_reference: bool = False
    """Keep the n-best hypothesis with the best chrF against the reference, not the top one."""
    max_ratio: Annotated[Annotated[float, Field(ge=1)] | None, CanBeOff] = 2.5
    """The maximum length ratio of a translation, as in `data.clean`. `false` disables it."""
    references: Proportion | None = None
    """The original pairs' fraction of a student's data. By default each appears once."""
    back_translations: Proportion | None = None
    """The back-translated pairs' fraction of a student's data. By default each appears once."""
    word_level: Proportion = 0
    """The loss weight of word-level (token) distillation. It needs the teacher's vocabulary."""

    @property
    def shares(self) -> dict[str, float]:
        """Return the fractions that the config sets, keyed by `references` or a teacher's role."""
        shares = {"references": self.references, "back_translation": self.back_translations}
        return {part: share for part, share in shares.items() if share is not None}

    @model_validator(mode="after")
    def _check_sum_of_shares(self) -> Self:
        if sum(self.shares.values()) > 1:
            raise ValueError("references and back_translations are shares: together at most 1")
        return self


class Augment(Section):
    """These keys set how often each data augmentation applies. `true` takes all the defaults."""

    example = "{upper_case: 0.2}"

    upper_case: Proportion = 0.1
    """The probability of putting the source in UPPER CASE. The target is unchanged."""
    title_case: Proportion = 0.03
    """The probability of putting the source in Title Case."""
    joined: Proportion = 0.03
    """The probability of concatenating two pairs on one line."""
    fragments: Proportion = 0.03
    """The probability of keeping only one to four source words and the aligned target words."""
    numbers: Proportion = 0.03
    """The probability of a random number on both sides, replacing a number or before a word."""
    placeholders: Proportion = 0.04
    """The probability of placeholders ⟦0⟧ to ⟦7⟧ for, before or around words, on both sides."""
    terms: Proportion | None = None
    """The probability of giving target terms inline, as a glossary does. By default 0.3."""
    subwords: Proportion = 0.05
    """The probability of subword regularization: the source in smaller, random tokens."""
    copies: int | None = Field(default=None, ge=1, le=100)
    """The number of augmented copies of the data. By default 500,000 / pairs, from 1 to 8."""
