"""Test `halfpint translate`, and the `Translator` on inputs that are too slow for unit tests."""

import json
import multiprocessing
import re
import select
import subprocess
import sys

import pytest
from xopen import xopen

from halfpint import HalfpintError, Translator
from helpers import (
    BIN,
    DTYPES,
    FIXTURES,
    assert_one_clear_line,
    environment,
    halfpint,
    random_model,
    sentences,
)

# This maps each line to the texts that its translation must contain exactly once.
PROTECTED = {
    "Çağrı 🐕 runs.": ["Çağrı", "🐕"],
    "The house has 5 m².": ["5", "m²"],
    "It costs 417.35 €.": ["417.35", "€"],
    "See https://example.org/blue-door": ["https://example.org/blue-door"],
    "Write to ann.lind+x@example.org, or see (www.example.org/a_(b)).": [
        "ann.lind+x@example.org",
        "www.example.org/a_(b)",
    ],
    "See bbc.co.uk/news, o'brien@example.de or http://a.org/Tom’s?a[]=1&b=c now.": [
        *("bbc.co.uk/news", "o'brien@example.de", "http://a.org/Tom’s?a[]=1&b=c")
    ],
    "It is -5 at 5\u202f000 m, and $7 for .25 of it.": ["-5", "5 000", "$7", ".25"],
    r"""The "%s" of %<name>d is in C:\Users\tom.""": ['"%s"', "%<name>d", r"C:\Users\tom"],
    "A <i title='a > b'>dog</i> नमस्ते दुनिया runs.": ["<i title='a > b'>", "नमस्ते दुनिया"],
    "Send %1$d boxes to {{city}}.": ["%1$d", "{{city}}"],
    "Press <b>Save</b>.": ["<b>", "</b>"],
    'The <a href="/a?b=1. C">dog <i>sees</i></a> %(who)s at 10:45 on 2024-05-01.': [
        *('<a href="/a?b=1. C">', "<i>", "</i>", "</a>", "%(who)s", "10:45", "2024-05-01")
    ],
    "A dog " + " and ".join(f"{{p{letter}}}" for letter in "abcdefghijkl"): [
        "{pa}",
        "{pi}",
        "{pl}",
    ],
    "A ⟦0⟧ dog has {n, plural, one {# cat} other {# cats}}.": [
        "⟦0⟧",
        "{n, plural, one {",
        "} other {",
    ],
}


@pytest.mark.parametrize(("engine", "beam"), [("native", 1), ("native", 3), ("torch", 1)])
@pytest.mark.parametrize("favoured", ["</s>", "⟦0⟧", "<0x37>"])
def test_spans_survive_an_untrained_model(tmp_path, engine, beam, favoured):
    favour = {"</s>": 4, favoured: 5}
    random_model(favour=favour).save(tmp_path / "model")
    translations = Translator(tmp_path / "model", engine=engine, threads=1).translate(
        PROTECTED, beam=beam
    )
    for (line, protected), translation in zip(PROTECTED.items(), translations, strict=True):
        assert all(translation.count(text) == 1 for text in protected), translation
        assert re.findall("</?[abi]\\b", translation) == re.findall("</?[abi]\\b", line)
        assert translation.count("⟦") == line.count("⟦")
        assert "⁇" not in translation


def test_spans_survive_the_command_and_a_model_of_format_version_1():
    model = FIXTURES / "format-1/model.int8.safetensors"
    result = halfpint("translate", "--model", model, stdin="\n".join(PROTECTED))
    for protected, translation in zip(PROTECTED.values(), result.stdout.splitlines(), strict=True):
        assert all(translation.count(text) == 1 for text in protected), translation


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_line_of_5000_words_between_two_short_ones(tmp_path, engine):
    random_model(favour={"</s>": 99, ".": 50}).save(tmp_path / "model")
    long = " ".join(sentences(800))
    assert len(long.split()) > 5_000
    translated = Translator(tmp_path / "model", engine=engine, threads=1).translate(
        ["A dog.", long, "A cat."]
    )
    assert translated == [".", " ".join("." * 800), "."]


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_blank_lines_stay_where_they_were(tmp_path, engine):
    model = tmp_path / "model"
    random_model(favour={"</s>": 9}).binarized().save(model)
    lines = [line if index % 4 else "" for index, line in enumerate(sentences(1000))]
    result = halfpint(
        "translate", "--model", model, "--engine", engine, stdin="\n".join(lines) + "\n"
    )
    output = result.stdout.split("\n")[:-1]
    assert [bool(line) for line in output] == [bool(line) for line in lines]
    if engine == "native":
        translator = Translator(model)
        assert output[::7] == [translator.translate([line])[0] for line in lines[::7]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("variant", ["fp32", "int8"])
@pytest.mark.parametrize("engine", ["native", "torch"])
def test_any_file_runs_in_any_dtype_on_either_engine(models, engine, variant, dtype):
    translator = Translator(str(models[variant]), dtype=dtype, engine=engine)
    assert translator.engine().name == engine
    assert all(translator.translate(sentences(2)))


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_n_best_lists_start_with_the_translation_and_cover_every_line(models, engine):
    lines = [*sentences(2), "", "42", " ".join(sentences(8))]
    arguments = ["translate", "--model", models["int8"], "--engine", engine, "--beam", 3]
    text = "".join(f"{line}\n" for line in lines)
    records = list(
        map(json.loads, halfpint(*arguments, "--n-best", stdin=text).stdout.splitlines())
    )
    best = Translator(models["int8"], engine=engine).translate(lines, beam=3)
    assert [record["n_best"][0]["translation"] for record in records] == best
    assert [record["translation"] for record in records] == best
    assert [len(record["n_best"]) > 1 for record in records[2:]] == [False, False, True]
    for record in records:
        scores = [hypothesis["score"] for hypothesis in record["n_best"]]
        assert scores == sorted(scores, reverse=True)


def test_each_translation_arrives_while_the_pipe_stays_open(models):
    command = [BIN / "halfpint", "translate", "--model", models["int8"]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        for line in ["a", "", "A dog runs."]:
            process.stdin.write(f"{line}\n".encode())
            assert select.select([process.stdout], [], [], 60)[0]
            assert (
                process.stdout.readline().decode()
                == Translator(models["int8"]).translate([line])[0] + "\n"
            )


def test_bom_crlf_and_decomposed_input_translate_like_clean_input(models):
    clean = halfpint(
        "translate", "--model", models["int8"], stdin="Ein Bär.\n\n42\nA cat sleeps.\n"
    ).stdout
    messy = "\ufeffEin Ba\u0308r.\r\n\r\n42\r\nA\tcat\u2028sleeps."
    assert halfpint("translate", "--model", models["int8"], stdin=messy, LC_ALL="C").stdout == clean


def test_undecodable_input_names_its_line_and_keeps_what_came_before(models):
    result = halfpint("translate", "--model", models["int8"], stdin=b"42\nB\xe4r\n")
    assert_one_clear_line(result, "stdin, line 2", "UTF-8")
    assert result.stdout == "42\n"


def test_json_output_has_a_translation_and_a_score(models):
    result = halfpint(
        "translate", "--model", models["int8"], "--output-type", "json", stdin="A dog.\n\n"
    )
    first, blank = map(json.loads, result.stdout.splitlines())
    assert first["translation"] == Translator(models["int8"]).translate(["A dog."])[0]
    assert first["score"] < 0
    assert blank == {"translation": "", "score": 0}


def test_a_model_without_guided_alignment_gives_confidences_on_request_and_no_links(models):
    options = "--model", models["int8"], "--words", "--n-best", "--beam", 2
    record = json.loads(halfpint("translate", *options, stdin="A dog.\n").stdout)
    expected = Translator(models["int8"]).translate_with_alignment(["A dog."], beam=2)[0]
    assert (record["translation"], record["alignment"]) == (expected.text, None)
    assert (
        [word["text"] for word in record["words"]] == [word.text for word in expected.words] != []
    )
    assert record["n_best"][0]["words"] == record["words"]


@pytest.mark.parametrize("dtype", ["float16", "fp16"])
def test_float16_is_refused_in_one_line(models, dtype):
    assert_one_clear_line(
        halfpint("translate", "--model", models["int8"], "--dtype", dtype), "bf16", "int8"
    )


def test_a_closed_pipe_ends_quietly(models):
    command = [BIN / "halfpint", "translate", "--model", models["int8"]]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        process.stdout.close()
        assert process.communicate(b"A dog.\n")[1] == b""


def test_the_native_engine_imports_neither_torch_nor_pydantic(models):
    code = "import sys, halfpint.cli; halfpint.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "translate", "--model", models["int8"]]
    modules = subprocess.check_output(command, input="A dog.\n", text=True).split()
    assert "halfpint.inference._native" in modules
    assert not {"torch", "pydantic", "sacrebleu"} & set(modules)


def test_the_output_never_replaces_the_model(tmp_path):
    random_model().save(tmp_path / "model")
    result = halfpint("translate", "--model", "model", "--output", "./model", cwd=tmp_path)
    assert_one_clear_line(result, "would be lost")
    assert Translator(tmp_path / "model").translate(["42"]) == ["42"]


@pytest.mark.parametrize("suffix", [".gz", ".xz", ".zst"])
def test_files_are_compressed_by_their_suffix_and_may_end_lines_in_cr(models, tmp_path, suffix):
    source, output = (tmp_path / f"{name}.txt{suffix}" for name in ("in", "out"))
    with xopen(source, "wb") as file:
        file.write("\r".join(sentences(3)).encode())
    halfpint("translate", "--model", models["int8"], "--input", source, "--output", output)
    assert b"\0" in output.read_bytes()
    with xopen(output, "rt", encoding="utf-8") as file:
        assert file.read().splitlines() == Translator(models["int8"]).translate(sentences(3))


def test_a_bad_byte_late_in_a_file_loses_no_work_and_no_older_output(models, tmp_path):
    (tmp_path / "in").write_bytes(b"42\n" * 3_000 + b"B\xe4r\n")
    (tmp_path / "out").write_text("older")
    arguments = ["--model", models["int8"], "--input", "in", "--output", "out"]
    result = halfpint("translate", *arguments, cwd=tmp_path)
    assert_one_clear_line(result, "line 3001", "The first 3,000 lines are in unfinished.out")
    assert (tmp_path / "unfinished.out").read_text() == "42\n" * 3_000
    assert (tmp_path / "out").read_text() == "older"


def test_a_document_is_known_by_its_suffix_and_a_malformed_one_writes_nothing(models, tmp_path):
    (tmp_path / "a.html").write_bytes('<meta charset="latin1"><p>é<p>a dog'.encode("latin1"))
    arguments = ["translate", "--model", models["int8"], "--input", "a.html", "--output"]
    assert halfpint(*arguments, "good.html", cwd=tmp_path).returncode == 0
    assert (tmp_path / "good.html").read_bytes().startswith(b'<meta charset="latin1"><p>\xe9<p>')
    result = halfpint(*arguments, "bad.po", "--format", "po", cwd=tmp_path)
    assert_one_clear_line(result, "a.html, line 1")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "good.html"]


def test_a_memory_answers_for_a_whole_message_in_its_own_layout(models, tmp_path):
    header = 'msgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset=UTF-8\\n"\n\n'
    entry = 'msgid "  --all     see the dog\\n"\nmsgstr "  --all   den Hund\\n     sehen\\n"\n'
    (tmp_path / "de.po").write_text(header + entry)
    translate = Translator(models["int8"], memory=tmp_path / "de.po").translate
    messages = [" --all     see the dog\n\n", "--all see the dog"]
    assert translate(messages) == [" --all   den Hund\n     sehen\n\n", "--all den Hund sehen"]


def test_json_output_says_what_came_from_the_memory(models, tmp_path):
    (tmp_path / "memory.tsv").write_text("en\tde\nThe dog runs.\tDer Hund eilt.\n")
    (tmp_path / "terms.csv").write_text("en,de\ndog,Köter\n", encoding="utf-8")
    files = ["--memory", tmp_path / "memory.tsv", "--glossary", tmp_path / "terms.csv"]
    text = "The dog runs.\nThe dog sleeps.\nThe cat sleeps. The dog runs.\n"
    result = halfpint(
        "translate", "--model", models["int8"], *files, "--output-type=json", stdin=text
    )
    recalled, made, mixed = map(json.loads, result.stdout.splitlines())
    assert recalled == {"translation": "Der Hund eilt.", "score": 0, "origin": "memory"}
    assert (made["origin"], mixed["origin"]) == ("model", "mixed")
    assert "Köter" in made["translation"]
    assert mixed["translation"].endswith(" Der Hund eilt.")


@pytest.mark.parametrize(
    ("item", "error"),
    [(None, TypeError), (b"a", TypeError), ("a" * 1_000_001, HalfpintError)],
    ids=["None", "bytes", "long"],
)
def test_a_bad_item_is_named_by_its_index(models, item, error):
    with pytest.raises(error, match=r"lines\[1\] is"):
        Translator(models["int8"]).translate(["A dog.", item])


def test_a_translator_can_be_sent_to_other_processes(models):
    translator, lines = Translator(models["int8"], "bf16", threads=1), sentences(2)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(translator.translate, [lines]) == [translator.translate(lines)]
