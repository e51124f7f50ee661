from halfpint.metrics.tm_baseline import find_matches


def test_the_best_match_is_found_in_any_chunk():
    corpus = [*[("Close it", "Zu")] * 25_000, ("Open the red file.", "Auf"), ("打开文件", "Datei")]
    matches = find_matches(["open the blue FILE", "打开文档", "Nothing alike", ""], corpus)
    assert [(match.similarity, match.target) for match in matches] == [
        (0.75, "Auf"),
        (0.75, "Datei"),
        (0, ""),
        (0, ""),
    ]
