"""Test the filter on a teacher's translations."""

import pytest

from halfpint.stages.merge import drop_reason


@pytest.mark.parametrize(
    ("line", "translation", "reason"),
    [
        ("A man in a hat.", "Ein Mann mit einem Hut mit einem Hut mit einem Hut.", "looping"),
        ("A dog and a cat run.", "Ein Hund und und und und und und und", "looping"),
        ("A dog runs fast in the park.", "一只狗跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑", "looping"),
        ("Run, dog! Run, dog! Run, dog!", "Lauf, Hund! Lauf, Hund! Lauf, Hund!", None),
        ("A very, very big 1000000.", "Eine sehr, sehr große 1000000.", None),
        ("A small dog runs across the wide field.", "一只小狗跑过宽阔的田野。", None),
    ],
)
def test_only_real_loops_count(line, translation, reason):
    assert drop_reason(line, translation, 2.5) == reason
