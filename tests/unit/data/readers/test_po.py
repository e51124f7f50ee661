"""Read gettext catalogues."""

import pytest

from halfpint.utils.errors import HalfpintError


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
