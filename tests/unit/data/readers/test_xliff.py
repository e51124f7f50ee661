"""Read XLIFF and its variants."""

import pytest

from halfpint import HalfpintError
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


def unit(source, target, of_unit="", of_target=""):
    sides = f"<source>{source}</source><target {of_target}>{target}</target>"
    return f"<trans-unit {of_unit}>{sides}</trans-unit>"


def test_a_targets_own_language_counts(read):
    units = unit("Dog", "Chien", of_target='xml:lang="fr"') + unit(
        "Cat", "Katze", of_target='xml:lang="de"'
    )
    for content in (xliff(units), xliff(units).replace(' target-language="de-DE"', "")):
        assert read("a.xlf", content) == [("Cat", "Katze")]


def test_phrase_gives_confirmed_units_without_its_tags(read):
    phrase = 'xmlns:m="http://www.memsource.com/mxlf/2.0" m:confirmed='
    units = unit("Ring {1}the {b>bell&lt;b}.", "{2>Läuten&lt;2} Sie.", f'{phrase}"1"')
    units += unit("Mind the step.", "Verstand der Schritt.", f'{phrase}"0"')
    assert read("a.mxliff", xliff(units)) == [("Ring the bell.", "Läuten Sie.")]


def test_drafts_are_counted_by_reason_and_a_setting_takes_them(read):
    units = 2 * unit("Feed it.", "Füttern.", 'approved="no"')
    units += unit(
        "Lock it.", "Sperren.", of_target='state="translated" state-qualifier="mt-suggestion"'
    )
    reasons = r'2 approved="no", 1 state-qualifier="mt-suggestion"\).*`drafts: true`'
    with pytest.raises(HalfpintError, match=reasons):
        read("a.xlf", xliff(units))
    assert len(read("a.xlf", xliff(units), drafts=True)) == 3
    approved = unit("Go.", "Los.", of_target='state="final" state-qualifier="leveraged-mt"')
    assert read("a.xlf", xliff(approved)) == [("Go.", "Los.")]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("We<ph>&amp;apos;</ph>ll bake", "We'll bake"),
        ("Doctor<ph>&amp;nbsp;</ph>Moss", "Doctor Moss"),
        ('Salt <x equiv-text="&amp;amp;"/> pepper', "Salt & pepper"),
        (
            'One<x ctype="lb"/>two<x ctype="x-html-br"/>three<x equiv-text="&#10;"/>four',
            "One two three four",
        ),
        ('One<ph subType="xlf:lb"/>two<cp hex="000B"/>three', "One two three"),
        ('<g ctype="x-html-li">Wash</g><g ctype="x-html-li">Peel</g>', "Wash Peel"),
        ("Wash<ept>&lt;/li></ept><bpt>&lt;li></bpt>Peel", "Wash Peel"),
        ('Un<g ctype="bold">do</g><bpt>&lt;pre></bpt>ne', "Undone"),
    ],
)
def test_a_code_leaves_what_it_stands_for(read, marked, text):
    assert read("a.xlf", xliff(unit(marked, "Ja"))) == [(text, "Ja")]


def test_a_targets_code_means_what_the_sources_does(read):
    content = xliff(unit('Hi <x id="1" equiv-text="{{name}}"/>!', 'Hallo <x id="1"/>!'))
    assert read("a.xlf", content) == [("Hi {{name}}!", "Hallo {{name}}!")]


def test_groups_nest_only_so_deep(read):
    with pytest.raises(HalfpintError, match="nested over 100 deep"):
        read("a.xlf", xliff(f"<group>{unit('A dog', 'Ein Hund')}" * 2000 + "</group>" * 2000))
