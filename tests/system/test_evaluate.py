"""Score models and ready translations with `halfpint evaluate`."""

import csv
import gzip
import json
import subprocess
import unicodedata
from dataclasses import replace

import pytest

from halfpint import Translator, cli
from helpers import BIN, assert_one_clear_line, halfpint, pairs, random_model, write_corpus
from samples import WRITERS, as_bytes

CORPUS = [*pairs(60), ("Pay 417 to {name}.", "Zahle 417 an {name}."), ("", "")][::-1]
REFERENCES = [target for _, target in CORPUS]


def corrupt(start, step):
    return [f"Nein {line[9:]}" if n % step == start else line for n, line in enumerate(REFERENCES)]


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path, "test", CORPUS)
    for name, lines in {"even": corrupt(0, 2), "odd": corrupt(1, 2), "good": corrupt(2, 9)}.items():
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))

    def evaluate(*arguments, files=("--source", "test.en", "--reference", "test.de"), form="json"):
        assert cli.main(["evaluate", *map(str, arguments), *files, "--format", form]) == 0
        output = capsys.readouterr().out
        return json.loads(output)["systems"] if form == "json" else output

    return evaluate


def sacrebleu(*arguments):
    command = [BIN / "sacrebleu", *arguments, "--metrics", "bleu", "chrf", "--width", "2"]
    return json.loads(subprocess.check_output(command))


def test_scores_and_signatures_equal_those_of_sacrebleus_command(evaluate, models, tmp_path):
    with (tmp_path / "test.de").open("r+") as file:  # Normalizing would change these.
        file.write("Tu\u0308r &eacute;\u00a0\n" + "\n".join(REFERENCES[1:]) + "\n")
    translations = Translator(models["int8"]).translate([source for source, _ in CORPUS])
    (tmp_path / "model").write_text("".join(f"{line}\n" for line in translations))
    vendor, model = evaluate("--hypothesis", "good", "--model", models["int8"])
    for system, file in ((vendor, "good"), (model, "model")):
        for metric, expected in zip(
            ("bleu", "chrf"), sacrebleu("test.de", "-i", file), strict=True
        ):
            assert system[metric] == expected["score"]
            assert system[f"{metric}_signature"] == expected["signature"]
            assert (
                system[f"{metric}_interval"][0] <= system[metric] <= system[f"{metric}_interval"][1]
            )
    assert (vendor["bytes"], model["bytes"]) == (None, models["int8"].stat().st_size)
    low, high = model["words_per_second_range"]
    assert 0 < low <= model["words_per_second"] <= high


def test_each_system_is_compared_with_the_first(evaluate):
    first, same, odd, good = evaluate("--hypothesis", "even", "even", "odd", "good")
    assert first["bleu_result"] is None
    assert [system["bleu_result"] for system in (same, odd, good)] == ["tie", "tie", "better"]
    assert (same["chrf_p_value"], good["chrf_result"]) == (1, "better")
    assert good["bleu_p_value"] < 0.05 < odd["bleu_p_value"]
    assert (odd["changed_numbers"], good["changed_numbers"], good["loops"]) == (1, 0, 0)
    assert ", tie, p=" in evaluate("--hypothesis", "even", "odd", form="text")


@pytest.mark.parametrize("name", WRITERS)
def test_a_test_set_in_any_format_gives_the_same_scores(evaluate, tmp_path, name):
    (expected,) = evaluate("--hypothesis", "good")
    (tmp_path / name).write_bytes(as_bytes(WRITERS[name](CORPUS[1:])))
    saved = "\ufeff" + "\r\n".join(corrupt(2, 9)[1:]) + "\r\n\r\n"
    (tmp_path / "good.gz").write_bytes(gzip.compress(saved.encode()))
    files = [
        "--source",
        name,
        *(["--languages", "en", "de"] if name in ("a.xlsx", "a.jsonl", "a.parquet") else []),
    ]
    (system,) = evaluate("--hypothesis", "good.gz", files=files)
    assert (system["bleu"], system["chrf"]) == (expected["bleu"], expected["chrf"])


def test_names_stay_text_in_csv_and_latex(evaluate, tmp_path):
    name = "=1+1,_50%\\x&"
    (tmp_path / "good").rename(name)
    rows = list(csv.DictReader(evaluate("--hypothesis", "even", name, form="csv").splitlines()))
    assert (rows[1]["model"], rows[0]["bleu_result"]) == (f"'{name}", "")
    assert float(rows[1]["bleu_interval_low"]) < float(rows[1]["bleu"])
    assert r"=1+1,\_50\%\textbackslash{}x\& & " in evaluate("--hypothesis", name, form="latex")


def test_a_keyed_hypothesis_is_matched_by_key_where_the_reference_lacks_one(evaluate, tmp_path):
    sources, targets = (dict(enumerate(side)) for side in zip(*pairs(9), strict=True))
    shuffled = dict(reversed(targets.items()))
    del targets[0]
    for name, texts in {"en": sources, "de": targets, "vendor": shuffled}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(texts))
    files = ["--source", "en.json", "--reference", "de.json"]
    assert evaluate("--hypothesis", "vendor.json", files=files)[0]["bleu"] == 100


def test_a_decomposed_or_untranslated_hypothesis_gets_a_note(evaluate, tmp_path):
    (tmp_path / "nfd").write_text(unicodedata.normalize("NFD", (tmp_path / "test.de").read_text()))
    text = evaluate("--hypothesis", "nfd", "test.en", form="text")
    assert "nfd is not in Unicode's form NFC" in text
    assert "test.en is no closer to the reference than the source is" in text


def test_korean_is_scored_by_characters(evaluate, tmp_path):
    (tmp_path / "test.de").rename("test.ko")
    files = ["--source", "test.en", "--reference", "test.ko"]
    assert "tok:char" in evaluate("--hypothesis", "good", files=files)[0]["bleu_signature"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--hypothesis short --source test.en --reference test.de", "short has 2 lines, but"),
        ("--hypothesis good --source test.en --reference short", "short has 2 lines, but"),
        ("--model en-de --source test.de --reference test.en", "translates en to de, not de to en"),
        ("--model en-de en-fr --source test.en --reference good", "en-fr translates en to fr"),
        ("--model en-de --source short --reference short.ru", "are in Cyrillic script"),
        ("--model en-fr --source a.tmx", "cannot tell which texts are en and fr"),
        ("--model en-de --source missing --reference good", "missing does not exist"),
        ("--hypothesis good --source test.en", "Give its translation as --reference"),
    ],
)
def test_a_mismatch_gets_one_clear_error(evaluate, tmp_path, arguments, words):
    for name in ("short", "short.ru"):
        (tmp_path / name).write_text("Собака.\nКошка.\n")
    (tmp_path / "a.tmx").write_text(WRITERS["a.tmx"](CORPUS[1:]))
    random_model().save(tmp_path / "en-de")
    replace(random_model(), target_language="fr").save(tmp_path / "en-fr")
    assert_one_clear_line(halfpint("evaluate", *arguments.split()), words)
