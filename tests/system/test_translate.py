"""`halfpint translate` and `Translator`."""

import json
import select
import subprocess
import sys

import pytest

from halfpint import Translator
from halfpint.inference.engine import max_output_length
from helpers import (
    BIN,
    DTYPES,
    assert_one_clear_line,
    environment,
    halfpint,
    random_model,
    sentences,
    vocabulary,
)

SEARCHES = [("native", 1), ("native", 3), ("torch", 1), ("torch", 3)]


@pytest.fixture
def biased(tmp_path):
    def biased(engine, favour):
        random_model(favour=favour).save(tmp_path / "model")
        return Translator(tmp_path / "model", engine=engine, threads=1)

    return biased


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


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_lines_without_letters_pass_through(models, engine):
    lines = [" ", "-", "***", "42", "", "3.5 %"]
    translator = Translator(models["fp32"], engine=engine)
    assert translator.translate(lines) == lines
    assert translator.translate([]) == []


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", ["fp32", "int8"])
@pytest.mark.parametrize("engine", ["native", "torch"])
def test_any_file_runs_in_any_dtype_on_either_engine(models, engine, kind, dtype):
    translator = Translator(str(models[kind]), dtype=dtype, engine=engine)
    assert translator.engine().name == engine
    assert all(translator.translate(sentences(2)))


def test_auto_follows_the_file_and_prefers_the_native_engine(models):
    assert [Translator(models[kind]).dtype for kind in ("fp32", "int8")] == ["fp32", "int8"]
    assert [Translator(models["int8"]).engine(beam).name for beam in (1, 4)] == ["native"] * 2


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_n_best_lists_start_with_the_translation_and_cover_every_line(models, engine):
    lines = [*sentences(2), "", "42", " ".join(sentences(8))]
    arguments = ["translate", "--model", models["int8"], "--engine", engine, "--beam", 3]
    text = "".join(f"{line}\n" for line in lines)
    entries = list(
        map(json.loads, halfpint(*arguments, "--n-best", stdin=text).stdout.splitlines())
    )
    best = Translator(models["int8"], engine=engine).translate(lines, beam=3)
    assert [entry["n_best"][0]["translation"] for entry in entries] == best
    assert [entry["translation"] for entry in entries] == best
    assert [len(entry["n_best"]) > 1 for entry in entries[2:]] == [False, False, True]
    for entry in entries:
        scores = [own["score"] for own in entry["n_best"]]
        assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(("engine", "beam"), SEARCHES)
@pytest.mark.parametrize("favour", [{"</s>": 99}, {"</s>": 99, "▁": 50}, {"<unk>": 99, "</s>": 50}])
def test_a_model_that_wants_to_end_never_gives_an_empty_translation(biased, engine, beam, favour):
    translations = biased(engine, favour).translate(sentences(3), beam=beam)
    assert all(text.strip() and "⁇" not in text for text in translations)


@pytest.mark.parametrize(("engine", "beam"), SEARCHES)
def test_a_model_that_never_ends_is_capped(biased, engine, beam):
    lines = sentences(3)
    limits = [max_output_length([*vocabulary().encode(line), 0]) for line in lines]
    assert biased(engine, {".": 99}).translate(lines, beam=beam) == [
        "." * limit for limit in limits
    ]


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("piece", ["<0xC3>", "<0x80>", "<0x0A>", "<0x0D>", "<0x00>"])
def test_byte_pieces_never_break_the_line_or_its_encoding(biased, engine, piece):
    (text,) = biased(engine, {piece: 99}).translate(["A dog."])
    assert text
    assert text.encode().decode().isprintable()


def test_the_answer_arrives_while_the_pipe_stays_open(models):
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


def test_input_as_people_save_it(models):
    clean = halfpint(
        "translate", "--model", models["int8"], stdin="Ein Bär.\n\n42\nA cat sleeps.\n"
    ).stdout
    saved = "\ufeffEin Ba\u0308r.\r\n\r\n42\r\nA\tcat\u2028sleeps."
    assert halfpint("translate", "--model", models["int8"], stdin=saved, LC_ALL="C").stdout == clean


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
    assert Translator(tmp_path / "model").translate(["4\n2"]) == ["4 2"]
