from halfpint.metrics.error_checks import count_errors


def test_errors_are_counted_by_line():
    lines = [
        ("Pay 417.35 now", "Zahle 417,35", "Zahle 417,35"),
        ("Pay 417.35 now", "Zahle 417,35", "Zahle 41"),
        ("<b>%s</b> and %s", "<b>%s</b> und %s", "<b>%s</b> und"),
        ("He sees it", "Er sieht es", "Er sieht es sieht es sieht es"),
        ("A long one", "Ein sehr langer Satz steht hier", "Ein Satz"),
    ]
    assert list(count_errors(*zip(*lines, strict=True)).values()) == [1, 1, 1, 1]
