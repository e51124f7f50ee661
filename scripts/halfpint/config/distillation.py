"""The `distill` section, and a student's `augment`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from halfpint.config.section import CanBeOff, Section, Share


class Distill(Section):
    """It needs a teacher or back-translation."""

    example = "{references: 0.2}"
    habits = {
        "beam": "It belongs to the teacher: teacher.beam.",
        "n_best": "Use closest_to_reference: true. The list is as long as teacher.beam.",
        "augment": "It belongs to a student: students.NAME.augment.",
    }

    shards: int = Field(default=8, ge=1, le=200)
    """How many jobs share each teacher's translating. Raise it on a cluster."""
    closest_to_reference: bool = False
    """Of a parallel line's n-best list, keep the entry with the best chrF, not the best score."""
    max_ratio: Annotated[Annotated[float, Field(ge=1)] | None, CanBeOff] = 2.5
    """Drop a translation as `data.clean.max_ratio` drops a pair. `false` switches it off."""
    references: Share | None = None
    """The original pairs' share of a student's data. By default each is there once."""
    back_translations: Share | None = None
    """The back-translated pairs' share. By default each is there once."""
    word_level: Share = 0
    """The weight of the teacher's distributions in the loss. It needs the same vocabulary."""

    @property
    def shares(self) -> dict[str, float]:
        shares = {"references": self.references, "back_translation": self.back_translations}
        return {part: share for part, share in shares.items() if share is not None}

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if (self.references or 0) + (self.back_translations or 0) > 1:
            raise ValueError("references and back_translations are shares: together at most 1")
        return self


class Augment(Section):
    """Each value is the chance that a pair is changed so. `true` takes all the defaults."""

    example = "{upper_case: 0.2}"

    upper_case: Share = 0.1
    """THE SOURCE IN CAPITALS. The target stays as it is."""
    title_case: Share = 0.03
    """The Source In Title Case."""
    joined: Share = 0.03
    """Two pairs on one line."""
    fragments: Share = 0.03
    """One to four words of the source, and their part of the target."""
    numbers: Share = 0.03
    """A random number on both sides, in place of one or before a word."""
    placeholders: Share = 0.04
    """The pieces ⟦0⟧ to ⟦7⟧ for, before or around words, on both sides."""
    subwords: Share = 0.05
    """The source in smaller pieces than usual, drawn at random."""
    copies: int | None = Field(default=None, ge=1, le=100)
    """How many differently changed copies are made. By default 500,000 / pairs, from 1 to 8."""
