"""Define the `shortlist` section."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from halfpint.config.section import Section


class ShortlistSizes(Section):
    """These keys size the lexical shortlist, which limits output to likely and source tokens."""

    example = "{frequent: 1000, best: 50}, or true, false or auto"
    key_hints = {"first": "Use frequent: the lowest ids are not the most frequent pieces here."}

    frequent: int = Field(default=1_000, ge=0, le=65_536)
    """The number of most frequent target tokens that every sentence may use."""
    best: int = Field(default=50, ge=1, le=500)
    """The number of most likely translations that each source token adds."""


ShortlistChoice = Annotated[
    Annotated[Literal[True, False, "auto"], Tag("<switch>")]
    | Annotated[ShortlistSizes, Tag("<sizes>")],
    Discriminator(
        lambda value: "<switch>" if isinstance(value, bool) or value == "auto" else "<sizes>"
    ),
]
