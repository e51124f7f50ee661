"""Test `halfpint import` on Firefox's files, and on ambiguous, damaged or hostile ones."""

import gzip
import io
import pickle
import shutil
import struct
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversion import foreign_vocabulary, import_from, write_marian
from halfpint import HalfpintError, Translator
from halfpint.cli import main
from halfpint.converters import marian_npz
from halfpint.converters.exporting import export_model
from halfpint.converters.parameters import to_marian
from helpers import (
    assert_one_clear_line,
    halfpint,
    random_model,
    random_shortlist,
    sentences,
    vocabulary,
)

WEIGHTS, SHORTLIST = "model.ende.intgemm.alphas.bin", "lex.50.50.ende.s2t.bin"


@pytest.fixture(scope="module")
def bergamot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    model = replace(random_model(width=64, feed_forward=64), shortlist=random_shortlist())
    model.save(folder / "model")
    export_model(folder / "model", "bergamot", folder / "ende", sentences(2))
    (folder / "ende/halfpint.json").unlink()
    return folder / "ende"


def test_firefoxs_gzipped_files_import_with_their_languages_and_translate(bergamot, tmp_path):
    for path in bergamot.iterdir():
        (tmp_path / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    (tmp_path / "qualityModel.ende.bin.gz").write_bytes(b"other")
    (tmp_path / f"._{WEIGHTS}.gz").write_bytes(b"from a Mac")
    assert halfpint("import", tmp_path, "--output", tmp_path / "new").returncode == 0
    native, reference = (Translator(tmp_path / "new", "fp32", name) for name in ("native", "torch"))
    assert (native.model.source_language, native.model.target_language) == ("en", "de")
    assert native.model.shortlist.first == 10
    np.testing.assert_equal(native.model.tensors, import_from(bergamot).tensors)
    scores = [
        translator.translate_with_scores(["A dog."])[0].score for translator in (native, reference)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_a_lexical_table_serves_as_the_shortlist(tmp_path):
    source, *targets = map(vocabulary().piece, range(270, 373))
    lines = [f"{target} {source} {rank + 1}e-4" for rank, target in enumerate(targets)]
    text = "\r\n".join([*lines, f"NULL {source} 0.9", "", ""])
    (write_marian(tmp_path) / "lex.s2t.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    allowed = np.flatnonzero(import_from(tmp_path).shortlist.allowed([270])).tolist()
    assert allowed == [*range(100), 270, *range(273, 373)]
    (tmp_path / "lex.s2t").write_text(f"{lines[0]}\nHund dog\n")
    with pytest.raises(HalfpintError, match=r"lex\.s2t: line 2"):
        import_from(tmp_path)
    assert halfpint("import", ".", "--output", "x", "--no-shortlist", cwd=tmp_path).returncode == 0
    assert Translator(tmp_path / "x").model.shortlist is None


@pytest.mark.parametrize("name", ["model.npz.gz", "lex.s2t.gz"])
def test_a_decompression_bomb_is_rejected(tmp_path, name):
    (write_marian(tmp_path) / name.removesuffix(".gz")).unlink(missing_ok=True)
    (tmp_path / name).write_bytes(gzip.compress(b"PK") + gzip.compress(bytes(1 << 24)) * 30)
    with pytest.raises(HalfpintError, match="100 times its size"):
        import_from(tmp_path)


def test_an_ambiguous_folder_is_rejected_with_the_remedy(tmp_path, capfd):
    command = "import", tmp_path, "--output", tmp_path / "new"

    def run_import(*flags):
        capfd.readouterr()
        status = main([*map(str, command + flags)])
        return SimpleNamespace(returncode=status, stderr=capfd.readouterr().err)

    assert_one_clear_line(halfpint(*command), "no .npz or .bin")
    shutil.copy(write_marian(tmp_path) / "model.npz", tmp_path / "model.iter9.npz")
    assert_one_clear_line(run_import(), "model.iter9.npz, model.npz")
    assert import_from(tmp_path / "model.iter9.npz").kind == "fp32"
    (tmp_path / "model.iter9.npz").unlink()
    assert_one_clear_line(run_import("--output", tmp_path / "model.npz"), "would be lost")

    other = tmp_path / "other.spm"
    other.write_bytes(foreign_vocabulary(eos_id=0, unk_id=1, bos_id=-1).serialized)
    assert_one_clear_line(run_import(), "joint", "--vocab")
    assert_one_clear_line(run_import("--vocab", other), "96 pieces")
    other.write_bytes(foreign_vocabulary().serialized)
    assert_one_clear_line(run_import("--vocab", other), "eos_id 0")
    for content in (b"", b"<!doctype html>"):
        other.write_bytes(content)
        assert_one_clear_line(run_import("--vocab", other), "not a SentencePiece model")
    assert not (tmp_path / "new").exists()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_hostile_files_are_rejected_and_nothing_is_unpickled(tmp_path):
    def archive(**members):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as zip_file:
            for name, member in members.items():
                zip_file.writestr(f"{name}.npy", member)
        return content.getvalue()

    def header(shape, descr):
        content = io.BytesIO()
        fields = {"descr": descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(content, fields)
        return content.getvalue()

    trap = pickle.dumps(Trap(tmp_path / "sprung"))
    yaml_bomb = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
    )
    parameters = to_marian(random_model())
    for name, content, reason in [
        ("a.npz", trap, "not a NumPy archive"),
        ("a.npz", archive(Wemb=header((1,), "|O") + trap), "not an array of numbers"),
        ("a.npz", archive(Wemb=header((10**6, 10**6), "<f4")), "truncated"),
        ("a.npz", archive(Wemb=header((0,), "<f4")), "lacks special:model.yml"),
        (
            "a.npz",
            marian_npz.serialize(parameters, f"{yaml_bomb}type: *a30".encode()),
            "it has type",
        ),
        ("a.npz", marian_npz.serialize(parameters, b"[" * 9000), "not a YAML mapping"),
        (
            "a.npz",
            marian_npz.serialize(parameters, b"a: !!python/object/apply:exit []"),
            "not a YAML",
        ),
        ("a.bin", struct.pack("<2Q", 1, 2**60), "not a Marian model"),
        ("a.bin", struct.pack("<6Q", 1, 1, 2, 0x404, 2, 2**60), "larger than the limit"),
        ("a.bin", struct.pack("<6Q", 1, 1, 2**60, 0x404, 2, 8), "header is damaged"),
        ("a.bin.gz", gzip.compress(bytes(10**7)), "not a Marian model"),
        ("a.bin.gz", b"<!doctype html>", "Not a gzipped file"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(HalfpintError, match=reason) as error:
            import_from(tmp_path / name)
        assert len(str(error.value)) < 500
    assert not (tmp_path / "sprung").exists()


@pytest.fixture(scope="module")
def originals(bergamot, tmp_path_factory):
    marian = write_marian(tmp_path_factory.mktemp("marian"))
    gzipped = shutil.copytree(bergamot, marian.parent / "gzipped")
    (gzipped / f"{WEIGHTS}.gz").write_bytes(gzip.compress((gzipped / WEIGHTS).read_bytes()))
    (gzipped / WEIGHTS).unlink()
    plain = shutil.copytree(bergamot, marian.parent / "plain")
    return [
        marian / "model.npz",
        gzipped / f"{WEIGHTS}.gz",
        plain / WEIGHTS,
        plain / SHORTLIST,
        plain / "vocab.ende.spm",
    ]


@settings(max_examples=300)
@given(
    file_index=st.integers(0, 4),
    offset=st.integers(-6000, 6000),
    byte=st.none() | st.integers(0, 255),
)
def test_a_corrupted_file_imports_or_fails_in_one_line_and_a_truncated_one_always_fails(
    originals, file_index, offset, byte
):
    path = originals[file_index]
    content = path.read_bytes()
    offset %= len(content)
    rest = b"" if byte is None else bytes([byte]) + content[offset + 1 :]
    path.write_bytes(content[:offset] + rest)
    try:
        message = import_from(path.parent) and ""
    except HalfpintError as error:
        message = str(error)
    finally:
        path.write_bytes(content)
    assert "\n" not in message
    # A vocabulary that is cut between two of its last fields is still one.
    assert message or byte is not None or path.suffix == ".spm"
