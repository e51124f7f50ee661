import pytest
import sacrebleu

from halfpint.metrics.bootstrap import PairedBootstrap
from halfpint.metrics.scoring import Scorer
from helpers import pairs


def test_the_bootstrap_tells_a_gain_from_noise():
    references = [target for _, target in pairs(200)]
    scorer = Scorer(references, "de")

    def corrupt(start, step):
        return [
            f"Nein {line[9:]}" if n % step == start else line for n, line in enumerate(references)
        ]

    hypotheses = {"even": corrupt(0, 2), "odd": corrupt(1, 2), "better": corrupt(0, 4)}
    bootstrap = PairedBootstrap(scorer, hypotheses)
    bleu, low, high = bootstrap.interval("even")
    assert bleu == pytest.approx(sacrebleu.corpus_bleu(hypotheses["even"], [references]).score)
    assert low < bleu < high
    assert bootstrap.gain("even", over="odd").includes_zero
    assert bootstrap.gain("even", over="even") == (0, 0, 0)
    assert bootstrap.gain("better", over="even").low > 0
