"""Compute BLEU and chrF with sacreBLEU, and detect test sets on which BLEU misleads."""

import re
from collections.abc import Iterator, Sequence

from sacrebleu.metrics.bleu import BLEU, MAX_NGRAM_ORDER
from sacrebleu.metrics.chrf import CHRF

# sacreBLEU's defaults for Japanese and Korean need MeCab. Character BLEU is the usual substitute.
_CHARACTER_LEVEL: tuple[str, ...] = ("ja", "jpn", "ko", "kor")
_CHARACTER_LEVEL += ("th", "tha", "lo", "lao", "km", "khm", "my", "mya", "bo", "bod")
_CHINESE = ("zh", "zho", "chi", "cmn", "yue")
TOKENIZERS = dict.fromkeys(_CHINESE, "zh") | dict.fromkeys(_CHARACTER_LEVEL, "char")


class Scorer:
    """A `Scorer` scores hypotheses against fixed references, with their language's tokenizer."""

    def __init__(self, references: Sequence[str], language: str) -> None:
        self.references = references
        self._tokenizer = TOKENIZERS.get(re.split("[-_]", language)[0].lower(), "13a")
        self._bleu = BLEU(tokenize=self._tokenizer, references=[references], force=True)

    def bleu(self, hypotheses: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(hypotheses, None).score)

    def sentence_statistics(self, hypotheses: Sequence[str]) -> list[list[int]]:
        """Return BLEU's sufficient statistics per line: both lengths, n-gram matches and totals."""
        # `effective_order` silences sacreBLEU's warning about sentence BLEU, and changes no count.
        metric = BLEU(tokenize=self._tokenizer, effective_order=True)
        lines = zip(hypotheses, self.references, strict=True)
        scores = (metric.sentence_score(hypothesis, [reference]) for hypothesis, reference in lines)
        return [[score.sys_len, score.ref_len, *score.counts, *score.totals] for score in scores]

    def scores(self, hypotheses: Sequence[str]) -> dict[str, float | str]:
        """Return corpus BLEU and chrF to two decimals, with their sacreBLEU signatures."""
        chrf = CHRF()
        return {
            "bleu": round(self.bleu(hypotheses), 2),
            "chrf": round(chrf.corpus_score(hypotheses, [self.references]).score, 2),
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


def bleu_from_statistics(sums: list[int]) -> float:
    """Return corpus BLEU from the column sums of `Scorer.sentence_statistics`."""
    return float(BLEU.compute_bleu(sums[2:6], sums[6:], sums[0], sums[1], "exp").score)
