"""Test libhalfpint as it is installed: through ctypes, and in the example programs."""

import json
import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest
import safetensors.numpy
from sentencepiece import sentencepiece_model_pb2

import builds
import opus_mt
from c_interface import Library, LibraryError, shared_library
from halfpint import Translator
from halfpint.formats import model_file
from helpers import (
    BIN,
    DTYPES,
    FIXTURES,
    ROOT,
    environment,
    random_dag,
    random_model,
    random_shortlist,
    sentences,
)
from library import (
    RELEASED_MODELS,
    bidirectional_model,
    plain_sentences,
    short_name,
)
from mutations import write_mutated

MODEL = FIXTURES / "format-1/model.int8.safetensors"
LINES = sentences(40)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    flags = "-DCMAKE_CXX_FLAGS=-D_GLIBCXX_ASSERTIONS", "-DCMAKE_INSTALL_LIBDIR=lib"
    folder = builds.build("library", *flags, project=ROOT / "engine")
    installed = tmp_path_factory.mktemp("prefix")
    subprocess.run([BIN / "cmake", "--install", folder, "--prefix", installed], check=True)
    return installed


@pytest.fixture
def library(prefix, capfd):
    yield Library(shared_library(prefix / "lib"))
    assert capfd.readouterr() == ("", "")


def saved(model, folder):
    model.save(path := folder / "model.safetensors")
    return path


@pytest.mark.parametrize("path", RELEASED_MODELS, ids=short_name)
@pytest.mark.parametrize("dtype", ["auto", *DTYPES])
def test_every_released_format_gives_pythons_text(library, path, dtype):
    lines = plain_sentences(path, 10)
    assert len(lines) >= 3
    for beam in (1, 3):
        expected = Translator(path, dtype).translate(lines, beam=beam)
        assert library.translate_lines(path, lines, dtype=dtype, beam=beam) == expected


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("family", ["ssru", "attention", "dag"])
def test_threads_batches_and_kernels_change_no_translation(library, tmp_path, family, bits):
    model = random_dag() if family == "dag" else random_model(family, favour={"</s>": 2.5})
    path = saved(replace(model, shortlist=random_shortlist()).binarized(bits), tmp_path)
    expected = Translator(path).translate(LINES)
    for settings in ({}, {"threads": 3}, {"batch_size": 3}, {"kernel": "portable"}):
        assert library.translate_lines(path, LINES, **settings) == expected
    unlisted = Translator(path, shortlist=False).translate(LINES)
    assert library.translate_lines(path, LINES, no_shortlist=1) == unlisted != expected


def test_a_model_opens_from_memory_at_any_alignment(library):
    expected = library.translate_lines(MODEL, LINES[:3])
    content = MODEL.read_bytes()
    (size,) = struct.unpack_from("<Q", content)
    for spaces in range(4):
        shifted = struct.pack("<Q", size + spaces) + b" " * spaces + content[8:]
        assert library.translate_lines(shifted, LINES[:3]) == expected


def test_the_checksum_is_pythons_for_any_header(library, tmp_path):
    for length in range(66):  # These end the hashed text at each place in a block.
        model = replace(random_model(width=4), licence="é😀\x7f\n" + "x" * length)
        library.c.halfpint_close(library.open(saved(model, tmp_path)))


def test_one_model_serves_many_threads(library, models):
    handle, texts = library.open(models["int8"]), ["\n".join(LINES[i::8]) for i in range(8)]
    expected = [library.translate(handle, text) for text in texts]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: library.translate(handle, text), texts)) == expected


def test_text_as_people_save_it_gives_the_clean_result(library, models):
    handle = library.open(models["int8"])
    clean = library.translate(handle, "The café's dog.\nA cat.\n")
    assert clean.count("\n") == 2
    assert clean.endswith("\n")
    assert library.translate(handle, "\ufeff The\tcafe\u0301’s  dog.\r\nA\u00a0cat. \r\n") == clean


@pytest.mark.parametrize("text", ["", "\n", "\n\n", " ", "***\n42\n\n😀"])
def test_lines_with_no_letters_pass_through(library, text):
    assert library.translate(library.open(MODEL), text) == text


def test_a_long_line_is_cut_at_the_ends_of_its_sentences(library, tmp_path):
    path = saved(random_model(favour={"</s>": 2.5}), tmp_path)
    sentence = " ".join(["the dog"] * 60) + "."
    assert 100 < len(Translator(path).model.vocabulary.encode(sentence)) <= 200
    (once,) = library.translate_lines(path, [sentence])
    assert library.translate_lines(path, [" ".join([sentence] * 4)]) == [" ".join([once] * 4)]


def test_a_hallucinated_placeholder_is_deleted_as_in_python(library, tmp_path):
    path = saved(random_dag(favour={"⟦3⟧": 4, ".": 4, "▁dog": 4}), tmp_path)
    translator = Translator(path)
    vocabulary = translator.model.vocabulary
    sources = list(map(vocabulary.encode_source, LINES))
    hypotheses = translator.engine().translate(sources, batch_size=8, beam=1, scores=False)
    assert any("⟦3⟧" in vocabulary.decode(ids) for ids, _ in hypotheses)
    assert library.translate_lines(path, LINES) == translator.translate(LINES)


def test_a_model_with_two_targets_asks_for_one(library, tmp_path):
    path = saved(bidirectional_model(), tmp_path)
    by_target = {to: library.translate_lines(path, LINES, to) for to in ("de", "en", "de-AT")}
    assert by_target["de-AT"] == by_target["de"] != by_target["en"]
    assert by_target["en"] == Translator(path).translate(LINES, to="en")
    with pytest.raises(LibraryError, match=r"several target languages.*de, en\."):
        library.translate_lines(path, LINES)
    with pytest.raises(LibraryError, match=r"not translate into fr.*de, en\."):
        library.translate_lines(path, LINES, "fr")
    with pytest.raises(LibraryError, match="not translate into fr, but into de"):
        library.translate_lines(MODEL, LINES, "fr")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"fine\ncaf\xe9", "line 2: not valid UTF-8"),
        (b"\xed\xa0\x80", "line 1: not valid UTF-8"),
        (b"\n\n" + b"a" * 1_000_001, "line 3: longer than 1,000,000"),
        (None, "the text is NULL"),
    ],
    ids=["latin-1", "surrogate", "long", "null"],
)
def test_bad_text_is_an_error(library, text, message):
    with pytest.raises(LibraryError, match=message):
        library.translate(library.open(MODEL), text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dtype": "fp16"}, "unknown dtype fp16. Use int8"),
        ({"kernel": "none"}, "lacks the kernel none. Use one of: .*portable"),
        ({"beam": 65}, "beam must be from 1 to 64, not 65"),
        ({"threads": -1}, "threads must be from 1"),
        ({"reserved": (0, 1)}, "unknown field"),
    ],
)
def test_a_bad_option_is_an_error(library, settings, message):
    with pytest.raises(LibraryError, match=message):
        library.open(MODEL, **settings)


def test_null_pointers_are_no_crash(library):
    assert not library.c.halfpint_open(None, None, None)
    assert not library.c.halfpint_open_memory(None, 9, None, None)
    assert not library.c.halfpint_translate_to(None, b"a", None, None)
    assert not library.c.halfpint_source_language(None)
    library.c.halfpint_free(None)
    library.c.halfpint_close(None)


def test_it_knows_its_version_and_the_models_language(library):
    assert library.c.halfpint_version().decode() == version("halfpint")
    assert library.c.halfpint_source_language(library.open(MODEL)) == b"en"


def test_an_unusable_file_is_named_with_its_cause(library, tmp_path):
    content, (header, tensors) = MODEL.read_bytes(), model_file.FORMAT.read(MODEL)
    newer = replace(model_file.FORMAT, version=model_file.FORMAT.version + 1)
    newer.write(tmp_path / "newer", header, tensors)
    deep = json.dumps({"__metadata__": {"halfpint": "[" * 100_000 + "]" * 100_000}}).encode()
    files = {
        "empty": b"",
        "short": content[:-1],
        "flipped": content[:-1] + bytes([content[-1] ^ 1]),
        "other": safetensors.numpy.save({"a": np.zeros(1)}),
        "deep": struct.pack("<Q", len(deep)) + deep,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for name, cause in {
        "missing": "cannot be read: No such file",
        ".": "cannot be read: Is a directory",
        "empty": "is cut short, damaged, or not a halfpint model",
        "short": "is damaged: it is cut short",
        "flipped": "is damaged: its checksum does not match",
        "other": "is a safetensors file, but not a halfpint model",
        "deep": "is damaged: its header is unreadable",
        "newer": f"has format version {newer.version}, .* Upgrade halfpint",
    }.items():
        with pytest.raises(LibraryError, match=f"^{tmp_path / name} {cause}"):
            library.open(tmp_path / name)


@pytest.mark.parametrize("kind", ["fp32", "int8", "int4", "dag"])
def test_a_mutated_file_gives_an_error_or_a_translation(library, tmp_path, kind, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    outcomes = Counter()
    for path, random in write_mutated(kind, tmp_path, count=150):
        try:
            lines = library.translate_lines(path, ["A dog.", "é"], dtype=random.choice(DTYPES))
        except LibraryError:
            outcomes["refused"] += 1
        else:
            assert list(map(bool, lines)) == [True, True]
            outcomes["translated"] += 1
    assert min(outcomes["refused"], outcomes["translated"]) > 10


def test_a_vocabulary_that_lacks_its_source_side_is_refused(library, tmp_path):
    with safetensors.safe_open(
        FIXTURES / "fuzz/vocabulary-without-source.safetensors", "np"
    ) as file:
        vocabulary = file.get_tensor("vocabulary")
    header, tensors = model_file.FORMAT.read(FIXTURES / "format-4/model.fp32.safetensors")
    model_file.FORMAT.write(tmp_path / "model", header, tensors | {"vocabulary": vocabulary})
    with pytest.raises(LibraryError, match="its vocabulary is unreadable"):
        library.open(tmp_path / "model")


def trie_rules(units, replacements=b"x\0"):
    """Return SentencePiece's normalization rules, given the units of their trie by index."""
    leaves = [units.get(index, 1 << 31) for index in range(256)]
    return struct.pack("<257I", 1024, *leaves) + replacements


def test_a_vocabulary_that_would_crash_or_hang_sentencepiece_is_refused(library, models, tmp_path):
    parse = sentencepiece_model_pb2.ModelProto.FromString
    nfkc = parse(opus_mt.sentencepiece_model(0)).normalizer_spec.precompiled_charsmap
    header, tensors = model_file.FORMAT.read(models["int8"])

    def model_with(rules=b"", decoding_rules=b"", last_piece="▁zzz"):
        proto = parse(tensors["vocabulary"].tobytes())
        proto.normalizer_spec.precompiled_charsmap = rules
        proto.denormalizer_spec.precompiled_charsmap = decoding_rules
        proto.pieces[-1].piece = last_piece
        vocabulary = np.frombuffer(proto.SerializeToString(), np.uint8)
        model_file.FORMAT.write(tmp_path / "model", header, tensors | {"vocabulary": vocabulary})
        return tmp_path / "model"

    assert len(set(library.translate_lines(model_with(nfkc), ["a big dog", "a big ｄog"]))) == 1
    root, outside, a = {0: 1 << 10}, 0x7FFFFC00, ord("a")
    library.open(model_with(trie_rules(root), trie_rules(root)))
    for damage in (
        {"rules": trie_rules({0: outside})},
        {"rules": trie_rules(root | {1 ^ a: a << 10 | 0x100 | a})},  # A node is its own child.
        {"rules": trie_rules(root, b"x")},
        {"rules": trie_rules(root, b"x" * 800_000 + b"\0")},
        {"rules": b"abc"},
        {"decoding_rules": trie_rules(root | {1: outside})},  # Only the piece <0x00> leads there.
        {"last_piece": "q" * 200_000},
    ):
        with pytest.raises(LibraryError, match="its vocabulary is unreadable"):
            library.open(model_with(**damage))


def test_the_libraries_define_no_name_that_a_program_might_have(prefix):
    listing = subprocess.check_output(["nm", "-g", prefix / "lib/libhalfpint.a"], text=True)
    defined = re.findall(r" [TDBR] (\S+)", listing)
    assert len(defined) > 100
    assert [name for name in defined if "halfpint" not in name] == []


def pkg_config(prefix, *options):
    variables = environment(PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    command = ["pkg-config", *options, "halfpint"]
    return subprocess.check_output(command, env=variables, text=True).split()


@pytest.mark.parametrize("way", ["pkg-config", "pkg-config, static", "cmake"])
def test_the_c_example_builds_and_translates(prefix, models, tmp_path, way):
    program, example = tmp_path / "translate", ROOT / "examples/c"
    compiler = [
        "cc",
        "-std=c99",
        "-Wall",
        "-Werror",
        "-pedantic",
        example / "translate.c",
        "-o",
        program,
    ]
    if way == "cmake":
        configure = ["-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"]
        commands = [[BIN / "cmake", *configure], [BIN / "cmake", "--build", tmp_path]]
    elif way == "pkg-config":
        commands = [
            [*compiler, *pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
        ]
    else:
        flags = pkg_config(prefix, "--cflags", "--libs", "--static")
        flags[flags.index("-lhalfpint")] = prefix / "lib/libhalfpint.a"
        commands = [[*compiler, *flags]]
    for command in commands:
        subprocess.run(command, check=True)

    output = subprocess.check_output([program, models["int8"], *LINES[:3]]).decode()
    assert output.splitlines() == Translator(models["int8"]).translate(LINES[:3])
    failure = subprocess.run([program, tmp_path / "no", "a"], capture_output=True, check=False)
    assert (failure.returncode, failure.stderr.count(b"\n")) == (1, 1)


def test_the_rust_example_builds_and_translates(prefix, models, tmp_path):
    if not shutil.which("rustc") and not os.environ.get("CI"):
        pytest.skip("there is no rustc")
    program, rpath = tmp_path / "translate", f"link-arg=-Wl,-rpath,{prefix}/lib"
    source = ROOT / "examples/rust/translate.rs"
    flags = ["--edition=2021", "-Dwarnings", "-C", rpath, *pkg_config(prefix, "--libs")]
    subprocess.run(["rustc", source, *flags, "-o", program], check=True)
    output = subprocess.check_output([program, models["int8"]], input="\n".join(LINES).encode())
    assert output.decode().split("\n") == Translator(models["int8"]).translate(LINES)
