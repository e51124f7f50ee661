"""List the directions that the served models translate in, and detect a text's language."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from babel import Locale, UnknownLocaleError
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from halfpint.formats.model_file import MULTIPLE, UNDETERMINED
from halfpint.inference.translator import Translator
from halfpint.server.errors import RequestError
from halfpint.text.sentences import short_language_code
from halfpint.utils.errors import HalfpintError

DETECTED_CHARACTERS = 2_000
SURE = 99  # A text that is this likely to be in the target language already is left as it is.


class Direction(NamedTuple):
    translator: Translator
    to: str | None  # What the translator must be given, if its model has several targets.


class Catalogue:
    """A `Catalogue` finds the model for a request. It lists `deu` as `de`, as clients expect."""

    def __init__(self, translators: Sequence[Translator]) -> None:
        self._directions: dict[str, dict[str, Direction]] = {}  # By source, and then by target.
        for translator in translators:
            has_choice = translator.model.target_language == MULTIPLE
            tags = translator.model.vocabulary.target_tags() if has_choice else {}
            for to in tags or (None,):
                self._add(Direction(translator, to))
        targets = (target for targets in self._directions.values() for target in targets)
        self._codes = list(dict.fromkeys([*self._directions, *targets]))
        self._aliases = {code.lower(): code for code in self._codes}
        self._aliases = {short_language_code(c): c for c in reversed(self._codes)} | self._aliases

        self._identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        known = [label for label in self._identifier.labels if label in self._aliases]
        self._can_detect = len(known) > 1
        if self._can_detect:
            self._identifier.set_languages(known)

    def _add(self, direction: Direction) -> None:
        translator, to = direction
        model = translator.model_for(to)
        codes = model.source_language, model.target_language
        if {UNDETERMINED, MULTIPLE} & {*codes}:
            raise HalfpintError(
                f"{translator.path} does not state both of its languages. Import it again, and "
                "name them."
            )
        source, target = (_listed_code(code) for code in codes)
        if other := self._directions.setdefault(source, {}).get(target):
            raise HalfpintError(
                f"{other.translator.path} and {translator.path} both translate {source} into "
                f"{target}. Serve one of them."
            )
        translator.resources_for(to)  # A bad glossary or memory stops the start.
        self._directions[source][target] = direction

    def languages(self) -> list[dict[str, Any]]:
        return [
            {"code": code, "name": _name(code), "targets": list(self._directions.get(code, ()))}
            for code in self._codes
        ]

    def resolve(self, code: str) -> str:
        """Return the served language that a client's code means, as `de` for `de-AT`."""
        code = code.lower().replace("_", "-")
        if not (served := self._aliases.get(code) or self._aliases.get(code.partition("-")[0])):
            raise RequestError(400, f"{code} is not supported. /languages lists those that are.")
        return served

    def direction(self, source: str, target: str) -> Direction:
        if not (direction := self._directions.get(source, {}).get(target)):
            raise RequestError(400, f"{target} is not available as a target language from {source}")
        return direction

    def detect(self, text: str) -> list[dict[str, Any]]:
        """Rank the served languages, with a confidence from 0 to 100. No other is considered."""
        ranked = self._identifier.rank(text[:DETECTED_CHARACTERS]) if self._can_detect else []
        detected = [(self._aliases[label], round(100 * float(p), 1)) for label, p in ranked]
        return [
            {"language": code, "confidence": p} for code, p in detected or [(self._codes[0], 0)]
        ]

    def detect_source(self, text: str, target: str) -> dict[str, Any]:
        """Return the likeliest language from which there is a model into `target`."""
        sources = [source for source, targets in self._directions.items() if target in targets]
        if not sources:
            raise RequestError(400, f"{target} is not available as a target language")
        guesses = self.detect(text)
        if guesses[0]["language"] == target and guesses[0]["confidence"] >= SURE:
            return guesses[0]
        usable = (guess for guess in guesses if guess["language"] in sources)
        return next(usable, {"language": sources[0], "confidence": 0})


def _listed_code(code: str) -> str:
    language, *rest = code.replace("_", "-").split("-")
    return "-".join([short_language_code(language), *rest])


def _name(code: str) -> str:
    try:
        return Locale.parse(code, sep="-").english_name or code
    except (ValueError, UnknownLocaleError):
        return code
