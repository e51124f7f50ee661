import re

import pytest
from markdown_it import MarkdownIt

from halfpint import Translator
from halfpint.config.data import Data
from halfpint.data.cleaning import prepare_corpus
from halfpint.formats import layout
from halfpint.metrics.latency import time_translators
from halfpint.report.markdown import _describe_teacher, render_markdown
from halfpint.stages.report import ReportSettings, summarize
from halfpint.utils.files import write_json, write_lines
from helpers import pairs, random_model, write_corpus


@pytest.mark.parametrize(
    ("references", "note"),
    [
        (["Hund", "Rote Katze"], "BLEU is 0 because"),
        (["Ein Hund läuft weg ."] * 2, "not comparable"),
    ],
)
def test_the_summary_explains_misleading_bleu_and_emulated_bf16(
    tmp_path, monkeypatch, references, note
):
    test = write_corpus(tmp_path, "test", list(zip(["Dog", "Red cat"], references, strict=True)))
    prepare_corpus(
        Data(train=write_corpus(tmp_path, "train", pairs(9)), test={"odd": test}), tmp_path
    )
    system, model = ("student", "fp32", "bf16"), tmp_path / layout.model("student", "fp32")
    random_model().save(model)
    monkeypatch.setenv("HALFPINT_KERNEL", "portable")
    write_json(
        tmp_path / layout.timing(*system),
        time_translators([Translator(model, "bf16")], ["Dog"], 1, 1, 1)[0],
    )
    write_lines(tmp_path / layout.translation(*system, "odd"), references)

    settings = ReportSettings(
        name="run", languages={"source": "en", "target": "de"}, systems=[system], tests=["odd"]
    )
    summary = summarize(settings, tmp_path)
    text = "\n".join(render_markdown(summary))
    assert summary["systems"][0]["tests"]["odd"]["chrf"] == 100
    for words in (note, "odd chrF", "kernel portable", "done in fp32"):
        assert words in text


def test_a_teachers_revision_and_licence_stay_text():
    markup = "<img src=x onerror=a()> [a](https://example.org) `b`\n# *c* | d"
    card = {"kind": "huggingface", "name": markup, "revision": markup, "licence": markup}
    summary = {"teachers": {"back_translation": card | {"model": None}}, "distilled": {}}
    summary["systems"] = []
    html = MarkdownIt().render(_describe_teacher("back_translation", summary))
    assert set(re.findall(r"<(\w+)", html)) == {"ul", "li", "code"}
