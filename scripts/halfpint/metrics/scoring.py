"""sacreBLEU's BLEU and chrF, and the cases in which BLEU misleads."""

import re
from collections.abc import Iterator, Sequence

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

# sacreBLEU's own choice for Japanese needs MeCab; characters are the usual stand-in.
TOKENIZERS = {
    **dict.fromkeys(("zh", "zho", "chi", "cmn", "yue"), "zh"),
    **dict.fromkeys(
        ("ja", "jpn", "th", "tha", "lo", "lao", "km", "khm", "my", "mya", "bo", "bod"), "char"
    ),
}


class Scorer:
    def __init__(self, references: Sequence[str], language: str) -> None:
        self._tokenizer = TOKENIZERS.get(re.split("[-_]", language)[0].lower(), "13a")
        self._references = references
        self._bleu = BLEU(tokenize=self._tokenizer, references=[references], force=True)

    def bleu(self, translations: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(translations, None).score)

    def counts(self, translations: Sequence[str]) -> list[list[int]]:
        """For each line, what BLEU adds up over a corpus."""
        # With the effective order, sacreBLEU does not warn of sentences. It changes no count.
        alone = BLEU(tokenize=self._tokenizer, effective_order=True)
        lines = zip(translations, self._references, strict=True)
        scores = (alone.sentence_score(own, [reference]) for own, reference in lines)
        return [[own.sys_len, own.ref_len, *own.counts, *own.totals] for own in scores]

    @staticmethod
    def bleu_of_counts(counts: list[int]) -> float:
        return float(BLEU.compute_bleu(counts[2:6], counts[6:], counts[0], counts[1], "exp").score)

    def scores(self, translations: Sequence[str]) -> dict[str, float | str]:
        chrf = CHRF()
        return {
            "bleu": round(self.bleu(translations), 2),
            "chrf": round(chrf.corpus_score(translations, [self._references]).score, 2),
            "bleu_signature": str(self._bleu.get_signature()),
            "chrf_signature": str(chrf.get_signature()),
        }

    def caveats(self) -> Iterator[str]:
        lines = [line for line in self._references if line]
        if all(len(self._bleu.tokenizer(line).split()) < 4 for line in lines):
            yield "BLEU is 0 because no reference has the four words that it needs. Read chrF."
        if sum(line.endswith(" .") for line in lines) > len(lines) / 4:
            yield (
                "the references look tokenized (a space before the full stop), so BLEU is not "
                "comparable with published scores. Read chrF, or give the raw text."
            )
