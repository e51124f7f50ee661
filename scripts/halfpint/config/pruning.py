"""Define a student's `prune` section."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from halfpint.config.section import Section
from halfpint.formats.architecture import LIMITS, VOCAB_SIZE_MULTIPLE, Architecture


class Prune(Section):
    """This is the shape that `init_from` is cut down to. A key that is left out cuts nothing."""

    example = "{vocab_size: 8000, decoder_layers: 2, decoder: ssru}"
    key_hints = {"width": "Use heads: each keeps its size, so the width shrinks with their number."}

    vocab_size: int | None = Field(default=None, ge=VOCAB_SIZE_MULTIPLE, le=LIMITS["vocab_size"])
    """The most pieces to keep. By default, all that the text and its translations use."""
    encoder_layers: int | None = Field(default=None, ge=1)
    """The number of encoder layers to keep."""
    decoder_layers: int | None = Field(default=None, ge=1)
    """The number of decoder layers to keep. Each runs once per token, so they set the latency."""
    feed_forward: int | None = Field(default=None, ge=1)
    """The number of units to keep in each feed-forward block."""
    heads: int | None = Field(default=None, ge=1)
    """The number of heads to keep in each attention block. The width shrinks in proportion."""
    decoder: Literal["ssru", "attention"] | None = None
    """`ssru` puts the faster recurrent unit in place of the decoder's self-attention."""

    def architecture(self, parent: Architecture) -> Architecture:
        """Return the student's architecture, with the largest vocabulary that it can get.

        Raise `ValueError`, with the key and the reason, if the parent cannot be cut to it.
        """
        cuts: dict[str, Any] = self.model_dump(exclude_none=True, exclude={"vocab_size"})
        cuts = {key: value for key, value in cuts.items() if value != getattr(parent, key)}
        for key, value in cuts.items():
            if value == "attention":
                raise ValueError("decoder: the parent has no self-attention. Remove this key")
            if key != "decoder" and value > (limit := getattr(parent, key)):
                raise ValueError(f"{key}: the parent has only {limit}. Give that, or fewer")
        width = cuts.get("heads", parent.heads) * parent.width // parent.heads
        if width % 2 or width < 4:
            raise ValueError(f"heads: that leaves a width of {width}, which is odd or below 4")
        if cuts:  # The student must heal anyway, so it gets the form that every engine runs.
            cuts |= {"width": width, "positions": "marian", "start": "zero"}
        vocab_size = min(self.vocab_size or parent.vocab_size, parent.vocab_size)
        vocab_size -= vocab_size % VOCAB_SIZE_MULTIPLE
        return replace(parent, vocab_size=vocab_size or parent.vocab_size, **cuts)
