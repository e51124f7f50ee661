"""Test the filter on a teacher's translations."""

import pytest

from halfpint.teachers.filtering import drop_reason


@pytest.mark.parametrize(
    ("line", "translation", "reason"),
    [
        ("A man in a hat.", "Ein Mann mit einem Hut mit einem Hut mit einem Hut.", "looping"),
        ("A dog and a cat run.", "Ein Hund und und und und und und und", "looping"),
        ("A dog runs fast in the park.", "一只狗跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑", "looping"),
        ("A dog runs.", "Hund Hund Hund", "looping"),
        ("Run, dog! Run, dog! Run, dog!", "Lauf, Hund! Lauf, Hund! Lauf, Hund!", None),
        ("A very, very big 1000000.", "Eine sehr, sehr große 1000000.", None),
        ("A small dog runs across the wide field.", "一只小狗跑过宽阔的田野。", None),
    ],
)
def test_only_real_loops_count(line, translation, reason):
    assert drop_reason(line, translation, 2.5) == reason


@pytest.mark.parametrize(
    ("line", "translation", "reason"),
    [
        ("A dog runs.", "a DOG runs.", "copy"),
        ("Austria exports oil.", "<unk>sterreich exportiert <unk>l.", "unknown_token"),
        ("Austria exports oil.", "⁇ sterreich exportiert Erdgas.", "unknown_token"),
        ("Delete {count} files?", "count Dateien löschen?", "lost_span"),
        ("Press <b>Save</b>.", "Drücken Sie b>Speichern/b>.", "lost_span"),
        ("Press Save.", "Drücken Sie <b>Speichern</b>.", "lost_span"),
        ("It costs 1,250 euros.", "Es kostet 1.350 Euro.", "lost_span"),
        ("It costs 1,250.5 euros.", "Es kostet 1.250,5 Euro.", None),
        ("It is 2.5 m long.", "Es ist 2,5 m lang.", None),
        ("It is 2.5 m long.", "Es ist 25 m lang.", "lost_span"),
        ("It ends on 2020-05-12.", "Es endet am 12.5.2020.", None),
        ("We meet at 6 p.m.", "Wir treffen uns um 18 Uhr.", None),
        ("I have 3 dogs.", "Ich habe drei Hunde.", None),
        ("I have 3 dogs.", "Ich habe 5 Hunde.", "lost_span"),
        ("I have 42 dogs.", "Ich habe Hunde.", "lost_span"),
        ("It has 1.5 million people.", "它有150万人口。", None),
        ("Fiyat %50 arttı.", "The price rose by 50%.", None),
        ("Send %s to <b>Ann</b>.", "%s an <b>Ann</b> senden.", None),
    ],
)
def test_copies_unknown_tokens_and_lost_spans_count(line, translation, reason):
    assert drop_reason(line, translation, 2.5) == reason
