"""Compute BLEU and chrF with sacreBLEU, and detect test sets on which BLEU misleads."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

from sacrebleu.metrics.bleu import BLEU, MAX_NGRAM_ORDER
from sacrebleu.metrics.chrf import CHRF

# sacreBLEU's defaults for Japanese and Korean need MeCab. Character BLEU is the usual substitute.
_CHARACTER_LEVEL: tuple[str, ...] = ("ja", "jpn", "ko", "kor")
_CHARACTER_LEVEL += ("th", "tha", "lo", "lao", "km", "khm", "my", "mya", "bo", "bod")
_CHINESE = ("zh", "zho", "chi", "cmn", "yue")
TOKENIZERS = dict.fromkeys(_CHINESE, "zh") | dict.fromkeys(_CHARACTER_LEVEL, "char")

Metric = Literal["bleu", "chrf"]
METRIC_NAMES: dict[Metric, str] = {"bleu": "BLEU", "chrf": "chrF"}


class Resampling:
    """This mixin exposes a sacreBLEU metric's counts per line, which the bootstrap adds up."""

    def sentence_statistics(self: Any, hypotheses: Sequence[str]) -> list[list[int]]:
        return list(self._extract_corpus_statistics(hypotheses, None))

    def score_of(self: Any, sums: list[int]) -> float:
        return float(self._compute_score_from_stats(sums).score)


class _Bleu(Resampling, BLEU): ...


class _Chrf(Resampling, CHRF): ...


class Scorer:
    """A `Scorer` scores hypotheses against fixed references, with their language's tokenizer."""

    def __init__(
        self, references: Sequence[str], language: str, tokenizer: str | None = None
    ) -> None:
        self.references = references
        tokenizer = tokenizer or TOKENIZERS.get(re.split("[-_]", language)[0].lower(), "13a")
        self._bleu = _Bleu(tokenize=tokenizer, references=[references], force=True)

    @cached_property
    def metrics(self) -> dict[Metric, _Bleu | _Chrf]:
        return {"bleu": self._bleu, "chrf": _Chrf(references=[self.references])}

    def bleu(self, hypotheses: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(hypotheses, None).score)

    def scores(self, hypotheses: Sequence[str]) -> dict[str, float | str]:
        """Return corpus BLEU and chrF to two decimals, with their sacreBLEU signatures."""
        chrf = self.metrics["chrf"]
        return {
            "bleu": round(self.bleu(hypotheses), 2),
            "chrf": round(chrf.corpus_score(hypotheses, None).score, 2),
            "bleu_signature": str(self._bleu.get_signature()),
            "chrf_signature": str(chrf.get_signature()),
        }

    def caveats(self) -> Iterator[str]:
        """Yield a warning for each reason that BLEU misleads on these references."""
        lines = [line for line in self.references if line]
        if all(len(self._bleu.tokenizer(line).split()) < MAX_NGRAM_ORDER for line in lines):
            yield "BLEU is 0 because no reference has the four words that it needs. Read chrF."
        if sum(line.endswith(" .") for line in lines) > len(lines) / 4:
            yield (
                "the references look tokenized (a space before the full stop), so BLEU is not "
                "comparable with published scores. Read chrF, or give the raw text."
            )
