"""Choose the source and target among a file's labels."""

import pytest

from halfpint.utils.errors import HalfpintError
from samples import PAIRS, WRITERS, table, tmx, workbook


def test_an_exact_code_wins_over_a_prefix_and_a_miss_lists_the_codes(read):
    content = tmx([{"de-AT": "Jänner", "en-GB": "lift", "de": "Januar", "en-US": "elevator"}])
    assert read("a.tmx", content) == [("elevator", "Januar")]
    assert read("a.tmx", content, ("en-GB", "de-AT")) == [("lift", "Jänner")]
    assert read("a.tmx", content, ("en_GB", "en-US")) == [("lift", "elevator")]
    assert read("a.tmx", content, columns=["EN-gb", "de"]) == [("lift", "Januar")]
    for languages in (("en", "fr"), ("en-AU", "de")):
        with pytest.raises(HalfpintError, match=r"a\.tmx.*'en-GB', 'en-US', 'de-AT', 'de'"):
            read("a.tmx", content, languages)


def test_a_file_or_sheet_name_supplies_undeclared_languages(read):
    swapped = [pair[::-1] for pair in PAIRS]
    for name in ("news.de-en.tsv", "Pairs in German-English.tsv"):
        assert read(name, table(swapped, delimiter="\t")) == PAIRS
    undeclared = WRITERS["a.po"](PAIRS).replace("Language: de", "Language: ")
    assert read("de.po", undeclared) == read("app.po", undeclared) == PAIRS
    with pytest.raises(HalfpintError, match="'fr'"):
        read("fr.po", undeclared)
    rows = [("Source", "Target"), *PAIRS]
    assert read("a.xlsx", workbook(French=rows[:2], German=rows)) == PAIRS


def test_varieties_in_different_scripts_are_not_merged_silently(read):
    content = tmx([{"en": "Go", "zh-CN": "走"}, {"en": "Car", "zh-TW": "車"}])
    assert len(read("a.tmx", content, ("en", "zh"))) == 2
    assert "zh-CN and zh-TW" in read.warnings[0]
    assert read("a.tmx", content, ("en", "zh-Hant")) == [("Car", "車")]
