"""Pairs, written in each format that holds both languages."""

import csv
import io
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import polib
import pyarrow
from pyarrow import parquet


def tmx(units, languages=("EN-GB", "de-AT"), prologue='<?xml version="1.0"?>', key="xml:lang"):
    """Of texts that are XML already."""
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
        for name, own in files.items():
            archive.writestr(name, own)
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


WRITERS = {
    "a.tmx": lambda own: tmx(escaped(own)),
    "a.xlf": lambda own: xliff(
        "".join(
            f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>"
            for source, target in escaped(own)
        )
    ),
    "a.po": catalogue,
    "a.tsv": lambda own: "en\tde\n" + "".join(f"{source}\t{target}\n" for source, target in own),
    "a.csv": lambda own: table([("English", "German"), *own]),
    "a.xlsx": lambda own: workbook(Sheet=[("source", "target"), *own]),
    "a.jsonl": lambda own: "".join(f"{json.dumps(record)}\n" for record in records(own)),
    "a.parquet": as_parquet,
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content
