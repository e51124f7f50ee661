"""All that lies between a user's line and an engine's ids."""

from typing import NamedTuple


class Translation(NamedTuple):
    text: str
    score: float  # Mean log-probability per piece; 0 for a line that was passed through.
