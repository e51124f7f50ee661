"""Read TMX, and through it test the streaming XML parser."""

import pytest

from halfpint.text.lines import CHUNK_BYTES
from halfpint.utils.errors import HalfpintError
from samples import PAIRS, escaped, tmx


def test_tmx_accepts_other_encodings_versions_and_language_orders(read):
    declared = '<?xml version="1.0" encoding="{}"?><!DOCTYPE tmx SYSTEM "tmx11.dtd">'.format
    units = [
        {"FR": "un", "DE": "eins", "EN": "one"},
        {"EN": "two", "FR": "deux"},
        {"DE": "fünf", "EN": "five", "FR": "cinq"},
    ]
    for label, encoding in (("UTF-16",) * 2, ("UTF-16", "utf-8"), ("ISO-8859-1",) * 2):
        content = tmx(units, prologue=declared(label), key="lang").encode(encoding)
        assert read("memory.xml", content) == [("one", "eins"), ("five", "fünf")]
    with pytest.raises(HalfpintError, match=r"line 5: not valid utf-8.*`encoding`"):
        read("a.tmx", tmx(units).encode("latin1"))


def test_inline_codes_are_dropped_but_their_text_and_placeholders_stay(read):
    source = (
        'Press <bpt i="1">&lt;b title="<sub>x</sub>"&gt;</bpt>Sa<hi>ve</hi>'
        '<ept i="1">&lt;/b&gt;</ept> for<ph>&lt;br/&gt;</ph><ph x="2">{0}</ph>'
        '<ut>{\\b}</ut>,\n {1}<!-- note --><ph x="3"/>.'
    )
    assert read("a.tmx", tmx([(source, "Ja")])) == [("Press Save for {0}, {1}.", "Ja")]


@pytest.mark.parametrize("control", ["\x0b", "\x00", "&#x1F;", "&#11;"])
def test_a_forbidden_character_becomes_a_space_wherever_a_chunk_ends(read, control):
    units = [("One", "Eins"), (f"Two{control}more", "Zwei"), ("R&amp;D", "F&amp;E")]
    for before in range(len(control) + 1):
        padding = " " * (CHUNK_BYTES - tmx(units).index(control) - before)
        content = tmx(units).replace("<body>", f"<body>{padding}")
        assert read("a.tmx", content) == [("One", "Eins"), ("Two more", "Zwei"), ("R&D", "F&E")]


def test_broken_xml_is_an_error_with_its_line(read):
    whole = tmx(escaped(PAIRS))
    with pytest.raises(HalfpintError, match=r"a\.tmx, line 4: broken XML"):
        read("a.tmx", whole.replace("Ann.</seg>", "Ann.", 1))
    with pytest.raises(HalfpintError, match=r"a\.tmx, line 5: broken XML"):
        read("a.tmx", whole.partition("night")[0])


def test_xml_reads_no_other_file_and_expands_no_entity(read, tmp_path):
    (tmp_path / "outer.dtd").write_text('<!ENTITY x "secret">')
    outer = f'<!DOCTYPE tmx SYSTEM "{(tmp_path / "outer.dtd").as_uri()}">'
    assert read("a.tmx", tmx([("A &x; b", "C")], prologue=outer)) == [("A &x; b", "C")]
    with pytest.raises(HalfpintError, match="declares entities"):
        read("a.tmx", tmx([("&x;", "C")], prologue='<!DOCTYPE tmx [<!ENTITY x "secret">]>'))
