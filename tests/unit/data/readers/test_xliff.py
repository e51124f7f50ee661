"""Read XLIFF and its variants."""

from samples import xliff


def test_xliff_1_gives_finished_translations(read):
    units = """
      <group><trans-unit><source>Hi <g>you</g> <x equiv-text="{{name}}"/><x/></source>
        <target state="final">Hallo <g>du</g> <ph>{{name}}</ph></target>
        <alt-trans><target>Servus</target></alt-trans></trans-unit></group>
      <trans-unit><source>No</source><alt-trans><target>Nein</target></alt-trans></trans-unit>
      <trans-unit><source>Empty</source><target/></trans-unit>
      <trans-unit><source>New</source><target state="needs-review-l10n">Neu</target></trans-unit>
      <trans-unit approved="no"><source>Fuzzy</source><target>Unklar</target></trans-unit>
      <group translate="no"><trans-unit><source>A</source><target>B</target></trans-unit></group>"""
    assert read("a.xliff", xliff(units)) == [("Hi you {{name}}", "Hallo du {{name}}")]
    assert "4 of 5 entries are unfinished" in read.warnings[0]


def test_memoq_gives_confirmed_units_with_their_placeholders(read):
    text = """A<ph>&lt;mq:ch val=" "/></ph><ph>&lt;mq:rxt displaytext="x" val="{0}"/></ph>"""
    units = "".join(
        f'<trans-unit xmlns:mq="MQXliff" mq:status="{status}">'
        f"<source>{text}</source><target>{status}</target></trans-unit>"
        for status in ("PreTranslated", "ManuallyConfirmed")
    )
    assert read("a.mqxliff", xliff(units)) == [("A {0}", "ManuallyConfirmed")]


def test_trados_gives_confirmed_segments_one_by_one(read):
    def marked(*texts):
        ids = ("1", "2_x0020_a", "3")
        marks = (
            f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in zip(ids, texts, strict=True)
        )
        return f"<g>{' '.join(marks)}</g>"

    deleted = '<mrk mtype="x-sdl-deleted">Drei</mrk>'
    unit = f"""<trans-unit><source>One. Two. Three.</source>
      <seg-source>{marked("One.", "Two.", "Three.")}</seg-source>
      <target>{marked("Eins.", f"{deleted}Zwei.", "Entwurf.")}</target>
      <sdl:seg-defs><sdl:seg id="1" conf="Translated"/><sdl:seg id="2 a" conf="ApprovedSignOff"/>
      <sdl:seg id="3" conf="Draft"/></sdl:seg-defs></trans-unit>"""
    assert read("a.docx.sdlxliff", xliff(unit)) == [("One.", "Eins."), ("Two.", "Zwei.")]


def test_xliff_2_gives_finished_segments(read):
    content = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">
      <file><unit><originalData><data id="d">%s</data><data id="e">&lt;b></data></originalData>
        <segment><source><pc>Open</pc> <ph dataRef="d"/><sc dataRef="e"/></source>
          <target><ph dataRef="d"/> <pc>öffnen</pc></target></segment>
        <ignorable><source> </source><target>x</target></ignorable>
        <segment state="initial"><source>Draft</source><target>Entwurf</target></segment>
        <segment state="reviewed"><source>Done</source><target>Fertig</target></segment>
      </unit></file></xliff>"""
    assert read("a.xlf", content) == [("Open %s", "%s öffnen"), ("Done", "Fertig")]
