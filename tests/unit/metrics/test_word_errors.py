from halfpint.metrics.word_errors import most_missed_words


def test_a_word_that_is_always_wrong_ranks_above_a_common_one():
    references = ["der Zaun ist der beste", "der Zaun fällt", *["der Hund"] * 9]
    hypotheses = ["der Wall ist der beste", "der Wall fällt", *["ein Hund"] * 2, *["der Hund"] * 7]
    assert most_missed_words(references, hypotheses)[0] == ("Zaun", 2, 2, "Wall")
    assert most_missed_words(references, references) == []
