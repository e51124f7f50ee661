"""Spotting text that is in another language than it should be."""

from collections.abc import Callable
from functools import cache
from typing import Any

from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import matching_code, near_codes

# Short lines are hard to place. The shortest are kept, and others unless the odds are clear.
MIN_BYTES = 20
MIN_ODDS_AGAINST = 5

LanguageTest = Callable[[str], bool]


def language_test(language: str) -> LanguageTest:
    identifier = _identifier()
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
        return bool(
            best == label or dict(identifier.rank(text))[label] * MIN_ODDS_AGAINST > probability
        )

    return is_plausible


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # An extra.

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
