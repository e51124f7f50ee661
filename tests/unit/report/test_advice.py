import pytest

from halfpint.report.advice import training_advice
from halfpint.report.summary import describe_speed


@pytest.mark.parametrize(
    ("losses", "words"),
    [
        ([4, 3, 2.5, 2.2], ["`train.updates: 800`", "2.50 at update 300 to 2.20"]),
        ([4, 2, 2.1, 2.3], ["overfits", "2.00 at update 200 to 2.30"]),
        ([4, 2.1, 2.01, 2], []),
        ([4], []),
    ],
)
def test_advice_follows_the_validation_loss(losses, words):
    points = [{"update": 100 * n, "validation_loss": loss} for n, loss in enumerate(losses, 1)]
    advice = list(training_advice(points, "train"))
    assert len(advice) == bool(words)
    assert all(word in advice[0] for word in words)


def test_speeds_whose_rounds_overlap_are_a_tie():
    def system(low, high):
        return {"words_per_second": (low + high) / 2, "words_per_second_range": [low, high]}

    assert describe_speed(system(90, 150), system(80, 100)) == "a tie in speed"
    assert describe_speed(system(170, 190), system(80, 100)) == "2.0 times the speed"
