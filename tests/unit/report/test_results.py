from halfpint.report.results import diff_words


def test_differences_are_marked_by_word():
    first, second = diff_words("Ein roter Hund läuft.", "Ein Hund rennt.")
    assert [text.strip() for text, differs in first if differs] == ["roter", "läuft"]
    assert second[-2:] == [("rennt", True), (".", False)]
