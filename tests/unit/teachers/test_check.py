"""Test the trial that tells a translation from other output."""

from unittest.mock import Mock

import pytest

from halfpint import HalfpintError
from halfpint.teachers.check import check_teacher
from helpers import pairs

PAIRS = pairs(16)
GERMAN = dict(PAIRS)


def check(translate, corpus=PAIRS):
    teacher = Mock(n_best=lambda lines, beam: [[line] for line in translate(lines)])
    return check_teacher(teacher, corpus, "teacher", beam=1)


def each(change):
    return lambda lines: list(map(change, lines))


@pytest.mark.parametrize(
    ("translate", "problem"),
    [
        (each(str), "a copy of the source"),
        (each(str.upper), "a copy of the source"),
        (each(lambda line: ""), "empty"),
        (each(lambda line: "Hund Hund Hund Hund"), "a loop"),
        (each(lambda line: f"Translation: {line}"), "mostly a copy"),
        (each(lambda line: line[::-1]), "no closer to the references"),
        (
            each(lambda line: "".join(chr(ord(c) + 975) if c.isalpha() else c for c in line)),
            "no closer",
        ),
        (each(lambda line: "Bitte melden Sie sich zuerst an."), "the same output 16 times"),
        (lambda lines: [GERMAN[line] for line in [*lines[1:], lines[0]]], "other lines"),
        (each(lambda line: f"deu_Latn {GERMAN[line]}"), "starts with 'deu_Latn "),
        (each(lambda line: f"{GERMAN[line]} [end]"), r"ends with '.*\[end\]'"),
        (each(lambda line: GERMAN[line].replace("en ", "@@ en ")), "looks tokenized"),
        (each(lambda line: GERMAN[line].encode().decode("latin1")), "encoded twice"),
        (lambda lines: [german for _, german in pairs(60)[-16:]], "than to any others"),
    ],
)
def test_output_that_is_no_translation_is_refused_and_shown(translate, problem):
    with pytest.raises(HalfpintError, match=problem) as error:
        check(translate)
    assert f"source:    {PAIRS[0][0]}" in str(error.value)


def test_a_good_or_a_weak_teacher_passes():
    assert [line.translation for line in check(each(GERMAN.get))] == list(GERMAN.values())
    assert len(check(each(lambda line: " ".join(GERMAN[line].split()[::2])))) == 16


def test_copying_passes_where_the_references_are_near_copies_too():
    assert len(check(each(str), [(line, line.replace("the", "ye")) for line in GERMAN])) == 16
