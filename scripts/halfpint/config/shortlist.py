"""The `shortlist` section."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from halfpint.config.section import Section


class ShortlistSizes(Section):
    """It limits each sentence to the pieces that its source makes likely, and the source's own."""

    example = "{frequent: 1000, best: 50}, or true, false or auto"
    habits = {"first": "Use frequent: the lowest ids are not the commonest pieces here."}

    frequent: int = Field(default=1_000, ge=0, le=65_536)
    """How many of the commonest target pieces every sentence may use."""
    best: int = Field(default=50, ge=1, le=500)
    """How many likely translations each source piece adds."""


def _form(given: Any) -> str:
    return "<switch>" if isinstance(given, bool) or given == "auto" else "<settings>"


ShortlistChoice = Annotated[
    Annotated[Literal[True, False, "auto"], Tag("<switch>")]
    | Annotated[ShortlistSizes, Tag("<settings>")],
    Discriminator(_form),
]
