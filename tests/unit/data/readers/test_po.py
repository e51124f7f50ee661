"""Read gettext catalogues."""

import pytest

from halfpint.config.data import Cleaning
from halfpint.data.filters import Filters
from halfpint.utils.errors import HalfpintError
from samples import WRITERS


def test_po_gives_translated_entries_in_singular_and_plural(read):
    content = r"""msgid ""
msgstr "Content-Type: text/plain; charset=ISO-8859-1\n"
"Plural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;\n"

msgctxt "menu"
msgid "Open\n"
"it"
msgstr "Öffnen"

#, fuzzy
msgid "Close"
msgstr "Nah"

msgid "Quit"
msgstr ""

msgid "One file"
msgid_plural "%d files"
msgstr[0] "Keine Datei"
msgstr[1] "Eine Datei"
msgstr[2] "%d Dateien"

#~ msgid "Old"
#~ msgstr "Alt"
"""
    expected = [("Open it", "Öffnen"), ("One file", "Eine Datei"), ("%d files", "%d Dateien")]
    assert read("a.po", content.encode("latin1")) == expected
    with pytest.raises(HalfpintError, match=r"a\.po, line 14: not valid PO"):
        read("a.po", content.replace('msgid "Quit"', "Quit").encode("latin1"))


@pytest.mark.parametrize(
    ("entry", "pair"),
    [
        (("_Open File", "Datei ö_ffnen"), ("Open File", "Datei öffnen")),
        (("Open File", "Datei ö_ffnen"), ("Open File", "Datei öffnen")),
        (("E&xit", "Beenden"), ("Exit", "Beenden")),
        (("Save _As…", "Speichern _unter …"), ("Save As…", "Speichern unter …")),
        (("~Insert", "Ein~fügen"), ("Insert", "Einfügen")),
        (("&Print...", "印刷(&P)..."), ("Print...", "印刷...")),
        (("Zoom _in", "拡大(_I)"), ("Zoom in", "拡大")),
        (("From the _left", "Von-_links"), ("From the left", "Von-links")),
        (("Bad krb5_principal", "Falscher krb5_principal"), None),
        (("R&D costs", "F&E-Kosten"), None),
        (("Salt & pepper", "Salz & Pfeffer"), None),
        (("Set max_size first", "Erst max_size setzen"), None),
        (("cannot call _exit", "kann _exit nicht rufen"), None),
        (("Hello %(user_name)s", "Hallo %(user_name)s"), None),
        (("Use A&nbsp;B", "Nimm A&nbsp;B"), None),
        (("Cannot read LC_ALL", "Kann LC_ALL nicht lesen"), None),
        (("Unknown log_level", "Unbekannte Stufe"), None),
    ],
)
def test_accelerators_go_and_names_stay(read, entry, pair):
    assert read("a.po", WRITERS["a.po"]([entry])) == [pair or entry]


def test_translators_credits_are_left_out(read):
    content = WRITERS["a.po"]([("translator-credits", "A Name <a@example.org>"), ("Yes", "Ja")])
    content += '\nmsgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr "A Name"\n'
    assert read("a.po", content) == [("Yes", "Ja")]


def test_short_messages_in_han_or_with_placeholders_have_enough_letters(read):
    entries = [
        ("&Colour:", "色(&C):"),
        ("%1$@ invited %2$@", "%1$@が%2$@を招待"),
        ("Step (2):", "手順 (2):"),
    ]
    filters = Filters(Cleaning())
    assert not any(map(filters.drop_reason, read("a.po", WRITERS["a.po"](entries))))
    assert filters.drop_reason(("%s: %d/%d", "%s: %d / %d")) == "min_letter_share"
