import pytest
import sacrebleu

from halfpint.metrics.scoring import Scorer
from helpers import pairs


def test_scores_match_sacrebleus_defaults():
    references = [target for _, target in pairs(30)]
    hypotheses = [line.replace("ein", "kein") for line in references]
    scorer = Scorer(references, "de")
    scores = scorer.scores(hypotheses)
    assert scores["bleu"] == round(sacrebleu.corpus_bleu(hypotheses, [references]).score, 2) < 100
    assert scores["chrf"] == round(sacrebleu.corpus_chrf(hypotheses, [references]).score, 2) < 100
    assert not list(scorer.caveats())


@pytest.mark.parametrize(
    ("language", "tokenizer"), [("zh-CN", "zh"), ("zho_Hans", "zh"), ("ja", "char")]
)
def test_unspaced_languages_get_their_tokenizer(language, tokenizer):
    scores = Scorer(["我们今天一起走到了车站。"], language).scores(["我们今天一起走到了学校。"])
    assert f"tok:{tokenizer}" in scores["bleu_signature"]
    assert 50 < scores["bleu"] < 100
