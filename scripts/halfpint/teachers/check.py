"""Try a teacher on a few validation lines, so that a useless one stops the run at once."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from halfpint.data.filters import Record, word_count
from halfpint.data.pretokenized import sign_of_tokenizing
from halfpint.teachers.base import Teacher
from halfpint.teachers.filtering import DROP_REASONS, drop_reason
from halfpint.utils.errors import HalfpintError

TRIAL_LINES, SHOWN_LINES = 16, 4
MIN_WORDS, MAX_WORDS = 4, 40  # A short line may rightly be a copy, and a long one is slow.
MAX_RATIO = 4
MAX_UNUSABLE_SHARE = 0.75
# These are chrF scores. Two languages whose texts are closer than the first may look like copies.
RELATED_CHRF, NEAR_COPY_CHRF, MIN_CHRF, MIN_GAIN_ON_OWN_REFERENCE = 50, 70, 4, 15
# Output must reach this multiple of the chrF that the untranslated source has. Less than that may
# be another language. A model that states its languages can only be weak, so it needs less.
MIN_RATIO_TO_COPYING = {False: 1.05, True: 0.7}
MIN_RATIO_TO_CHANCE = 1.15  # Chance is the chrF against the other lines' references.
MIN_LINES_FOR_PATTERNS, MIN_AFFIX_CHARACTERS = 8, 4

_MOJIBAKE = re.compile("[ÃÐÑØÙ][\x80-\xbf€‚„…‘-”–—™œžŸ]|â€")  # UTF-8 that was read as Latin-1.


class TrialLine(NamedTuple):
    source: str
    reference: str  # It is empty if the run has source text alone.
    translation: str


def check_teacher(
    teacher: Teacher,
    pairs: Iterable[Record],
    role: str,
    beam: int,
    *,
    states_languages: bool = False,
) -> list[TrialLine]:
    """Translate a few pairs, or lone sources, and raise if the output is no translation of them."""
    references = {record[0]: "".join(record[1:]) for record in pairs if all(record)}
    usable = [source for source in references if MIN_WORDS <= word_count(source) <= MAX_WORDS]
    candidates = usable if len(usable) >= TRIAL_LINES else list(references)
    sources = candidates[:: max(1, len(candidates) // TRIAL_LINES)][:TRIAL_LINES]
    lines = [
        TrialLine(source, references[source], n_best[0])
        for source, n_best in zip(sources, teacher.n_best(sources, beam), strict=True)
    ]
    if problem := find_problem(lines, states_languages):
        shown = [
            f"{label + ':':<11}{text[:200]}"
            for line in lines[:SHOWN_LINES]
            for label, text in (("source", line.source), ("output", line.translation))
        ]
        message = (
            f"{role}: on {len(lines)} validation lines, {problem}. Check the teacher and its "
            f"languages. If this output is what you want, set {role}.check: false."
        )
        raise HalfpintError("\n  ".join([message, *shown]))
    return lines


def find_problem(lines: Sequence[TrialLine], states_languages: bool) -> str | None:
    """Return why the output is no translation, or None. A merely weak teacher passes."""
    sources, references, translations = zip(*lines, strict=True)
    copying_chrf = chrf(sources, references)
    is_related = copying_chrf > RELATED_CHRF
    reasons = Counter(
        drop_reason(source, translation, MAX_RATIO, drop_copies=not is_related)
        for source, _, translation in lines
    )
    del reasons[None]
    if reasons.total() > MAX_UNUSABLE_SHARE * len(lines):
        ((reason, count),) = reasons.most_common(1)
        return f"{count} of its outputs are unusable: {DROP_REASONS[reason or '']}"
    ((_, repeats),) = Counter(translations).most_common(1)
    if repeats > max(2, len(lines) / 2, *Counter(filter(None, references)).values()):
        return f"it gave the same output {repeats} times"
    if not any(references):  # Then related languages cannot be told from a near copy.
        has_patterns = len(lines) >= MIN_LINES_FOR_PATTERNS and not states_languages
        return _find_leftover_format(lines) if has_patterns else None

    score = chrf(translations, references)
    nearest = [max(references, key=lambda text: chrf([output], [text])) for output in translations]
    is_shuffled = sum(map(str.__ne__, nearest, references)) > len(lines) / 2
    if is_shuffled and chrf(translations, nearest) > 2 * score + MIN_GAIN_ON_OWN_REFERENCE:
        return "its outputs translate other lines than their own"
    if not is_related and chrf(translations, sources) > NEAR_COPY_CHRF:
        return "its output is mostly a copy of the source"
    if score < max(
        MIN_CHRF, 0 if is_related else MIN_RATIO_TO_COPYING[states_languages] * copying_chrf
    ):
        return (
            f"its output is no closer to the references (chrF {score:.0f}) than the untranslated "
            f"source is ({copying_chrf:.0f})"
        )
    if states_languages or len(lines) < MIN_LINES_FOR_PATTERNS:
        return None
    chance = sum(chrf(translations, references[n:] + references[:n]) for n in (1, 2, 3)) / 3
    if score < MIN_RATIO_TO_CHANCE * chance:
        return "its outputs are no closer to their own references than to any others"
    return _find_leftover_format(lines)


def _find_leftover_format(lines: Sequence[TrialLine]) -> str | None:
    """Return what a program has left in or around its translations, for a student to learn."""
    translations = [line.translation for line in lines]
    references = [line.reference or line.source for line in lines]  # They show what is usual.
    if (sign := sign_of_tokenizing(translations)) and not sign_of_tokenizing(references):
        return f"its output looks tokenized: it {sign}"
    for position, step in (("starts", 1), ("ends", -1)):
        affix, usual = (
            _common_start([t[::step] for t in texts]) for texts in (translations, references)
        )
        if len(affix.strip(" .")) >= len(usual.strip(" .")) + MIN_AFFIX_CHARACTERS:
            return f"every output {position} with {affix[::step]!r}"
    if (
        sum(line.source in line.translation and line.source != line.translation for line in lines)
        > len(lines) / 2
    ):
        return "its outputs repeat the source"
    if any(map(_MOJIBAKE.search, translations)) and not any(map(_MOJIBAKE.search, references)):
        return "its output is encoded twice, as in Ã¤ for ä"
    return None


def _common_start(texts: Sequence[str]) -> str:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in columns)


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    from sacrebleu.metrics.chrf import CHRF

    return float(CHRF(lowercase=True).corpus_score(hypotheses, [references]).score)
