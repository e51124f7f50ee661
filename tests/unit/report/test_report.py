"""A newcomer's three commands, the report that they lead to, and its gates."""

from types import SimpleNamespace

import pytest
import sacrebleu

from halfpint.config.schema import Gates
from halfpint.metrics.bootstrap import BootstrapBleu
from halfpint.metrics.error_checks import count_errors
from halfpint.metrics.scoring import Scorer
from halfpint.metrics.tm_baseline import closest
from halfpint.report.gates import check_gates
from halfpint.report.results import mark_differences
from halfpint.report.verdict import choose, doubts
from helpers import pairs


def system(name, size=100, latency=1.0, bleu=30.0):
    tests = {"news": {"bleu": bleu}}
    return {
        "model": name,
        "stage": name,
        "bytes": size,
        "latency_ms": {"p50": latency},
        "tests": tests,
    }


def test_each_gate_measures_its_own_thing():
    gates = Gates(max_bleu_loss=0.5, max_teacher_bleu_loss=2, max_bytes=100, max_latency_ms=0.9)
    yardsticks = {"fp32": system("fp32", bleu=30.5), "teacher": system("teacher", bleu=32.1)}
    checks = check_gates(gates, system("int8"), yardsticks)
    assert [own.gate for own in checks if not own.passed] == [
        "max_teacher_bleu_loss",
        "max_latency_ms",
    ]
    assert len(checks) == 4


def test_the_smallest_model_that_validates_about_as_well_is_chosen_whatever_the_test_says():
    candidates = [system("large", 200, bleu=99), system("small", 100), system("tiny", 50, bleu=99)]
    validation = {"large": 30.0, "small": 29.6, "tiny": 28.0}
    limits = [Gates(), Gates(max_bleu_loss=0.1), Gates(max_bytes=60), Gates(max_bytes=1)]
    chosen = [choose(candidates, validation, gates)["model"] for gates in limits]
    assert chosen == ["small", "large", "tiny", "small"]


@pytest.mark.parametrize(
    ("bleu", "chrf", "words"),
    [(4, 20, ["only 4.0 BLEU"]), (20, 45, ["looking up"]), (0, 70, []), (30, 55, [])],
)
def test_a_poor_model_or_one_that_a_lookup_equals_is_not_shipped(bleu, chrf, words):
    exam = SimpleNamespace(name="news", lookup_scores={"bleu": 24.6, "chrf": 45})
    found = doubts({"tests": {"news": {"bleu": bleu, "chrf": chrf}}}, [exam])
    assert all(own in doubt for own, doubt in zip(words, found, strict=True))


def test_the_bootstrap_tells_a_gain_from_noise():
    references = [target for _, target in pairs(200)]
    scorer = Scorer(references, "de")

    def spoiled(start, step):
        return [
            f"Nein {line[9:]}" if n % step == start else line for n, line in enumerate(references)
        ]

    one, twin, better = (BootstrapBleu(scorer, spoiled(*own)) for own in ((0, 2), (1, 2), (0, 4)))
    assert one.bleu == pytest.approx(sacrebleu.corpus_bleu(spoiled(0, 2), [references]).score)
    assert one.interval().low < one.bleu < one.interval().high
    assert one.gain_over(twin).is_noise
    assert one.gain_over(one) == (0, 0, 0)
    assert better.gain_over(one).low > 0


def test_the_lookup_finds_the_closest_source_in_any_chunk():
    corpus = [*[("Close it", "Zu")] * 25_000, ("Open the red file.", "Auf"), ("打开文件", "Datei")]
    found = closest(["open the blue FILE", "打开文档", "Nothing alike", ""], corpus)
    assert [(own.closeness, own.target) for own in found] == [
        (0.75, "Auf"),
        (0.75, "Datei"),
        (0, ""),
        (0, ""),
    ]


def test_faults_are_counted_by_line():
    lines = [
        ("Pay 417.35 now", "Zahle 417,35", "Zahle 417,35"),
        ("Pay 417.35 now", "Zahle 417,35", "Zahle 41"),
        ("<b>%s</b> and %s", "<b>%s</b> und %s", "<b>%s</b> und"),
        ("He sees it", "Er sieht es", "Er sieht es sieht es sieht es"),
        ("A long one", "Ein sehr langer Satz steht hier", "Ein Satz"),
    ]
    assert list(count_errors(*zip(*lines, strict=True)).values()) == [1, 1, 1, 1]


def test_differences_are_marked_by_word():
    first, second = mark_differences("Ein roter Hund läuft.", "Ein Hund rennt.")
    assert [text.strip() for text, differs in first if differs] == ["roter", "läuft"]
    assert second[-2:] == [("rennt", True), (".", False)]
