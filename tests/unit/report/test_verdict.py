from types import SimpleNamespace

import pytest

from halfpint.config.schema import Gates
from halfpint.report.gates import check_gates
from halfpint.report.verdict import ancestors_of, quality_objections, select_model


def system(name, size=100, latency=1.0, bleu=30.0):
    tests = {"news": {"bleu": bleu}}
    return {
        "model": name,
        "stage": name,
        "bytes": size,
        "latency_ms": {"p50": latency},
        "tests": tests,
    }


def test_each_gate_checks_its_metric():
    gates = Gates(max_bleu_loss=0.5, max_teacher_bleu_loss=2, max_bytes=100, max_latency_ms=0.9)
    ancestors = {"fp32": system("fp32", bleu=30.5), "teacher": system("teacher", bleu=32.1)}
    checks = check_gates(gates, system("int8"), ancestors)
    assert [check.gate for check in checks if not check.passed] == [
        "max_teacher_bleu_loss",
        "max_latency_ms",
    ]
    assert len(checks) == 4


def test_the_smallest_model_near_the_best_validation_bleu_is_selected_not_by_test_score():
    candidates = [system("large", 200, bleu=99), system("small", 100), system("tiny", 50, bleu=99)]
    validation = {"large": 30.0, "small": 29.6, "tiny": 28.0}
    limits = [Gates(), Gates(max_bleu_loss=0.1), Gates(max_bytes=60), Gates(max_bytes=1)]
    selected = [select_model(candidates, validation, gates)["model"] for gates in limits]
    assert selected == ["small", "large", "tiny", "small"]


@pytest.mark.parametrize(
    ("bleu", "chrf", "words"),
    [(4, 20, ["only 4.0 BLEU"]), (20, 45, ["translation-memory"]), (0, 70, []), (30, 55, [])],
)
def test_a_poor_model_or_one_that_a_translation_memory_equals_is_not_shipped(bleu, chrf, words):
    test = SimpleNamespace(name="news", tm_scores={"bleu": 24.6, "chrf": 45})
    objections = quality_objections({"tests": {"news": {"bleu": bleu, "chrf": chrf}}}, [test])
    assert all(word in text for word, text in zip(words, objections, strict=True))


def test_a_parent_that_teaches_is_the_teacher_of_a_student_with_no_parent():
    rows = [
        {"student": student, "stage": stage, "model": f"{student}/{stage}"}
        for student in ("cut", "scratch")
        for stage in ("fp32", "int8")
    ]
    parent = {"student": "cut", "stage": "parent", "model": "cut/given", "name": "opus"}
    summary = {"systems": [*rows, parent], "teachers": {"teacher": {"name": "opus"}}}
    assert ancestors_of(summary, rows[1]) == {"fp32": rows[0], "parent": parent}
    assert ancestors_of(summary, rows[3]) == {"fp32": rows[2], "teacher": parent}
    assert ancestors_of(summary, parent) == {}
