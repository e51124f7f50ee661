"""Write sentence pairs in each bilingual file format, and read such files back."""

import csv
import io
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import polib
import pyarrow
from pyarrow import parquet

from halfpint.config.corpora import BilingualFile
from halfpint.data.bilingual import read_bilingual
from halfpint.data.readers import ReadContext

PAIRS = [
    ("A dog runs, and barks.", "Ein Hund läuft; er bellt."),
    ('Say "yes" to Tom & Ann.', "Sag „ja“ zu Tom & Ann."),
    ("Good night!", "Gute Nacht!"),
]


def tmx(units, languages=("EN-GB", "de-AT"), prologue='<?xml version="1.0"?>', key="xml:lang"):
    """Return a TMX document. The texts must already be escaped as XML."""
    body = "\n".join(
        "<tu>{}</tu>".format(
            "".join(
                f'<tuv {key}="{code}"><seg>{text}</seg></tuv>'
                for code, text in (
                    unit.items() if isinstance(unit, dict) else zip(languages, unit, strict=True)
                )
            )
        )
        for unit in units
    )
    return f'{prologue}\n<tmx><header srclang="{languages[0]}"/><body>\n{body}\n</body></tmx>\n'


def escaped(corpus):
    return [tuple(map(escape, pair)) for pair in corpus]


def xliff(body):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="urn:sdl">'
        f'<file source-language="en-US" target-language="de-DE"><body>{body}</body></file></xliff>'
    )


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def records(corpus):
    return [
        {"id": str(n), "translation": {"de": de, "en": en}} for n, (en, de) in enumerate(corpus)
    ]


def as_parquet(corpus):
    parquet.write_table(pyarrow.Table.from_pylist(records(corpus)), content := io.BytesIO())
    return content.getvalue()


def catalogue(corpus):
    entries = polib.POFile()
    entries.metadata = {"Language": "de"}
    entries.extend(polib.POEntry(msgid=source, msgstr=target) for source, target in corpus)
    return str(entries)


def compiled_catalogue(corpus):
    """Return an MO file. It is no entry of WRITERS, since it sorts its messages."""
    return polib.pofile(catalogue(corpus)).to_binary()


def wmt_xml(corpus):
    def side(tag, language, texts):
        segments = "".join(f'<seg id="{n}">{text}</seg>\n' for n, text in enumerate(texts))
        return f'<{tag} lang="{language}"><p>{segments}</p></{tag}>'

    sources, targets = zip(*escaped(corpus), strict=True)
    sides = [("hyp", "de", sources), ("src", "en", sources), ("ref", "de", targets)]
    sides += [("ref", "de", sources)]
    return (
        f'<?xml version="1.0"?>\n<dataset><doc>{"".join(side(*s) for s in sides)}</doc></dataset>'
    )


WRITERS = {
    "a.xml": wmt_xml,
    "a.tmx": lambda corpus: tmx(escaped(corpus)),
    "a.xlf": lambda corpus: xliff(
        "".join(
            f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>"
            for source, target in escaped(corpus)
        )
    ),
    "a.po": catalogue,
    "a.tsv": lambda corpus: (
        "en\tde\n" + "".join(f"{source}\t{target}\n" for source, target in corpus)
    ),
    "a.csv": lambda corpus: table([("English", "German"), *corpus]),
    "a.xlsx": lambda corpus: workbook(Sheet=[("source", "target"), *corpus]),
    "a.jsonl": lambda corpus: "".join(f"{json.dumps(record)}\n" for record in records(corpus)),
    "a.parquet": as_parquet,
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


class SampleReader:
    """A `SampleReader` saves content as a file, reads its pairs, and keeps the warnings."""

    def __init__(self, folder):
        self.folder = folder
        self.warnings = []

    def __call__(self, name, content, languages=("en", "de"), *, strict=False, **options):
        (self.folder / name).write_bytes(as_bytes(content))
        settings = BilingualFile(file=str(self.folder / name), **options)
        self.warnings = []
        return list(read_bilingual(ReadContext(settings, languages, strict, self.warnings)))
