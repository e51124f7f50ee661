"""Test that spans survive a teacher that would mangle them."""

import re
from unittest.mock import Mock

import pytest

from halfpint.teachers.protection import ProtectedTeacher


def protected(change):
    def n_best(lines, beam):
        return [[change(line)] for line in lines]

    return ProtectedTeacher(
        Mock(n_best=Mock(side_effect=n_best), unknown_characters=lambda _: set())
    )


def mangle(line):
    return re.sub(r"[<>{}%/]|\b\d+", "", line).upper()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Delete {count} files?", "DELETE {count} FILES?"),
        ("Press <b>Save</b>.", "PRESS <b>SAVE</b>."),
        ("<p>Send %s 417 times</p>", "<p>SEND %s 417 TIMES</p>"),
        ("Use X1 with {name}.", "USE X1 WITH {name}."),
        ("See https://example.org/a now", "SEE https://example.org/a NOW"),
        ("{name}", "{name}"),
    ],
)
def test_spans_come_back_unchanged(line, expected):
    assert protected(mangle).n_best(["A dog.", line, ""], 1) == [["A DOG."], [expected], [""]]


def test_a_teacher_that_keeps_spans_is_asked_once_and_sees_the_line_as_it_is():
    teacher = protected(lambda line: line.replace("Press", "Drücke"))
    assert teacher.n_best(["<p>Press <b>2</b></p>"], 1) == [["<p>Drücke <b>2</b></p>"]]
    teacher.inner.n_best.assert_called_once_with(["<p>Press <b>2</b></p>"], 1)


def test_a_line_that_loses_every_mask_keeps_its_first_translation():
    assert protected(lambda line: line.split()[0]).n_best(["Delete {count}"], 1) == [["Delete"]]


def test_a_number_in_the_targets_format_stays_so():
    teacher = protected(lambda line: line.replace("2.5", "2,5"))
    assert teacher.n_best(["It is 2.5 long."], 1) == [["It is 2,5 long."]]
