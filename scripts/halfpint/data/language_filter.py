"""Detect text in the wrong language, using language identification."""

from collections.abc import Callable
from functools import cache
from typing import Any

from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import matching_code, near_codes

# Short lines are hard to identify. Keep the shortest, and drop others only at clear odds.
MIN_BYTES = 20
MIN_ODDS = 5


def make_language_check(language: str) -> Callable[[str], bool]:
    """Return a function that tells whether a text may be in `language`."""
    identifier = _load_identifier()
    label = matching_code(language, identifier.labels)
    if label is None:
        raise HalfpintError(
            f"data.clean.language_filter: the filter does not know the language {language!r}. "
            f"The nearest codes are {', '.join(near_codes(language, identifier.labels))}. "
            "Correct the code under languages, or switch the filter off."
        )

    def is_plausible(text: str) -> bool:
        if len(text.encode()) < MIN_BYTES:
            return True
        best, probability = identifier.classify(text)
        return bool(best == label or dict(identifier.rank(text))[label] * MIN_ODDS > probability)

    return is_plausible


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # An optional dependency.

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
