"""Files as Marian and Firefox leave them, and files that are unfit, damaged or hostile."""

import gzip
import io
import pickle
import shutil
import struct
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML
from sentencepiece import SentencePieceTrainer

from halfpint import HalfpintError, Translator
from halfpint.converters import binary, npz, options
from halfpint.converters.exporting import export_model
from halfpint.converters.importing import import_model
from halfpint.converters.parameters import to_marian
from halfpint.converters.search import find_files
from halfpint.formats.vocabulary import Vocabulary
from helpers import (
    assert_one_clear_line,
    halfpint,
    pairs,
    random_model,
    random_shortlist,
    sentences,
    vocabulary,
)

WEIGHTS, LISTS = "model.ende.intgemm.alphas.bin", "lex.50.50.ende.s2t.bin"


def imported(given):
    return import_model(find_files(given, None, None), None, None)


def write_marian(folder, model=None, changes=None, spoil=None, container=npz):
    model = model or random_model()
    described = YAML(typ="safe").load(options.describe(model.architecture)[:-1]) | (changes or {})
    described = {key: value for key, value in described.items() if value is not None}
    parameters = to_marian(model)
    if spoil:
        spoil(parameters)
    content = container.write(parameters, options.yaml_lines(described) + b"\0")
    (folder / ("model.npz" if container is npz else "model.bin")).write_bytes(content)
    (folder / "vocab.spm").write_bytes(model.vocabulary.serialized)
    return folder


def foreign_vocabulary(**special):
    written = io.BytesIO()
    SentencePieceTrainer.Train(
        sentence_iterator=(side for pair in pairs(200) for side in pair),
        model_writer=written,
        vocab_size=96,
        minloglevel=2,
        **special,
    )
    return Vocabulary(written.getvalue())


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
    ours, reference = (Translator(tmp_path / "new", "fp32", name) for name in ("native", "torch"))
    assert (ours.model.source_language, ours.model.target_language) == ("en", "de")
    assert ours.model.shortlist.first == 10
    np.testing.assert_equal(ours.model.tensors, imported(bergamot).tensors)
    scores = [own.translate_with_scores(["A dog."])[0].score for own in (ours, reference)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize("container", [npz, binary])
def test_a_training_folder_imports_exactly_and_missing_options_mean_marians_defaults(
    tmp_path, container
):
    harmless = {
        "transformer-ffn-activation": None,
        "transformer-dropout": 0.1,
        "transformer-postprocess": "an",
        "transformer-tied-layers": [],
        "transformer-decoder-dim-ffn": 48,
        "layer-normalization": True,
    }
    write_marian(tmp_path, random_model("attention"), harmless, container=container)
    (tmp_path / "model.npz.optimizer.npz").write_bytes(b"other")
    shutil.copy(tmp_path / "vocab.spm", tmp_path / "trgvocab.spm")
    model = imported(tmp_path)
    assert (model.architecture.activation, model.source_language) == ("swish", "und")
    np.testing.assert_equal(model.tensors, random_model("attention").tensors)


def test_marians_own_8_bit_file_has_float_embeddings(tmp_path, monkeypatch):
    model, floats = replace(random_model(), scales="tensor").binarized(), random_model()
    monkeypatch.setattr(binary, "BERGAMOT_INT8", binary.MARIAN_INT8)
    table = {"Wemb": floats.tensors["embedding.weight"]}
    write_marian(tmp_path, model, spoil=lambda own: own.update(table), container=binary)
    monkeypatch.undo()
    found = imported(tmp_path).tensors
    for name, source in (("embedding", floats.binarized()), ("decoder.0.history.gate", model)):
        assert (found[f"{name}.weight"] == source.tensors[f"{name}.weight"]).all()


def test_the_vocabulary_keeps_its_own_normalizer(tmp_path):
    theirs = foreign_vocabulary(eos_id=0, unk_id=1, bos_id=-1, normalization_rule_name="nfkc_cf")
    model = random_model()
    tensors = model.tensors | {k: v[:96] for k, v in model.tensors.items() if "embedding" in k}
    shape = replace(model.architecture, vocab_size=96)
    write_marian(tmp_path, replace(model, architecture=shape, vocabulary=theirs, tensors=tensors))
    imported(tmp_path).save(tmp_path / "new")
    folded, plain = Translator(tmp_path / "new").translate_with_scores(
        ["THE ＤOG 🐕", "the dog 🐕"]
    )
    assert folded == plain


def test_a_table_of_probabilities_serves_as_the_shortlist(tmp_path):
    source, *targets = map(vocabulary().piece, range(270, 373))
    lines = [f"{target} {source} {rank + 1}e-4" for rank, target in enumerate(targets)]
    text = "\r\n".join([*lines, f"NULL {source} 0.9", "", ""])
    (write_marian(tmp_path) / "lex.s2t.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    allowed = np.flatnonzero(imported(tmp_path).shortlist.allowed([270])).tolist()
    assert allowed == [*range(100), 270, *range(273, 373)]
    (tmp_path / "lex.s2t").write_text(f"{lines[0]}\nHund dog\n")
    with pytest.raises(HalfpintError, match=r"lex\.s2t: line 2"):
        imported(tmp_path)
    assert halfpint("import", ".", "--output", "x", "--no-shortlist", cwd=tmp_path).returncode == 0
    assert Translator(tmp_path / "x").model.shortlist is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [("a a nan\n", "no probability"), ("a a 0.5\n_Hund _dog 0.5\n", "50% of its lines")],
)
def test_a_table_for_another_vocabulary_or_of_no_probabilities_is_refused(tmp_path, text, reason):
    (write_marian(tmp_path) / "lex.s2t.pruned").write_text(text)
    with pytest.raises(HalfpintError, match=reason):
        imported(tmp_path)


@pytest.mark.parametrize("name", ["model.npz.gz", "lex.s2t.gz"])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, name):
    (write_marian(tmp_path) / name.removesuffix(".gz")).unlink(missing_ok=True)
    (tmp_path / name).write_bytes(gzip.compress(b"PK") + gzip.compress(bytes(1 << 24)) * 30)
    with pytest.raises(HalfpintError, match="100 times its size"):
        imported(tmp_path)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("type", "s2s"),
        ("type", None),
        ("tied-embeddings-all", False),
        ("transformer-preprocess", "n"),
        ("transformer-postprocess", "da"),
        ("transformer-postprocess-emb", "nd"),
        ("transformer-postprocess-top", "n"),
        ("transformer-ffn-activation", "gelu"),
        ("transformer-ffn-depth", 3),
        ("transformer-decoder-dim-ffn", 96),
        ("transformer-decoder-autoreg", "average-attention"),
        ("transformer-attention-mask", "alibi"),
        ("transformer-disable-position-embeddings", True),
        ("transformer-train-position-embeddings", True),
        ("transformer-tied-layers", [1, 1]),
        ("transformer-of-the-future", 1),
        ("dec-cell", "gru"),
        ("layer-normalization", True),
        ("right-left", True),
    ],
)
def test_an_architecture_that_we_cannot_run_is_refused_by_the_options_name(tmp_path, option, value):
    with pytest.raises(HalfpintError, match=rf"model\.npz: it has {option}: "):
        imported(write_marian(tmp_path, changes={option: value}))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda own: own.pop("decoder_l2_rnn_Wf"), "lacks decoder_l2_rnn_Wf"),
        (lambda own: own.pop("Wemb"), "lacks Wemb"),
        (lambda own: own.update(Wpos=own["Wemb"]), "holds 'Wpos'"),
        (
            lambda own: own.update(encoder_l1_ffn_W1=own["encoder_l1_ffn_W2"]),
            "ffn_W1 has the shape",
        ),
        (lambda own: own["encoder_l1_self_bq"].fill(np.nan), "self_bq holds NaN"),
    ],
)
@pytest.mark.parametrize("container", [npz, binary])
def test_tensors_must_be_just_those_that_the_options_call_for(tmp_path, container, spoil, reason):
    with pytest.raises(HalfpintError, match=reason):
        imported(write_marian(tmp_path, spoil=spoil, container=container))


def test_a_folder_that_leaves_doubt_is_refused_with_the_remedy(tmp_path):
    def refusal(*options):
        return halfpint("import", tmp_path, "--output", tmp_path / "new", *options)

    assert_one_clear_line(refusal(), "no .npz or .bin")
    shutil.copy(write_marian(tmp_path) / "model.npz", tmp_path / "model.iter9.npz")
    assert_one_clear_line(refusal(), "model.iter9.npz, model.npz")
    assert imported(tmp_path / "model.iter9.npz").kind == "fp32"
    (tmp_path / "model.iter9.npz").unlink()
    assert_one_clear_line(refusal("--output", tmp_path / "model.npz"), "would be lost")

    other = tmp_path / "other.spm"
    other.write_bytes(foreign_vocabulary(eos_id=0, unk_id=1, bos_id=-1).serialized)
    assert_one_clear_line(refusal(), "joint", "--vocab")
    assert_one_clear_line(refusal("--vocab", other), "96 pieces")
    other.write_bytes(foreign_vocabulary().serialized)
    assert_one_clear_line(refusal("--vocab", other), "eos_id 0")
    for content in (b"", b"version https://git-lfs.github.com/spec/v1\n"):
        other.write_bytes(content)
        assert_one_clear_line(refusal("--vocab", other), "not a SentencePiece model")
    assert not (tmp_path / "new").exists()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_hostile_files_are_refused_and_nothing_is_unpickled(tmp_path):
    def archive(**members):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as written:
            for name, member in members.items():
                written.writestr(f"{name}.npy", member)
        return content.getvalue()

    def header(shape, descr):
        content = io.BytesIO()
        described = {"descr": descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(content, described)
        return content.getvalue()

    trap = pickle.dumps(Trap(tmp_path / "sprung"))
    laughs = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
    )
    parameters = to_marian(random_model())
    for name, content, reason in [
        ("a.npz", trap, "not a NumPy archive"),
        ("a.npz", archive(Wemb=header((1,), "|O") + trap), "not an array of numbers"),
        ("a.npz", archive(Wemb=header((10**6, 10**6), "<f4")), "cut short"),
        ("a.npz", archive(Wemb=header((0,), "<f4")), "lacks special:model.yml"),
        ("a.npz", npz.write(parameters, f"{laughs}type: *a30".encode()), "it has type"),
        ("a.npz", npz.write(parameters, b"[" * 9000), "not a YAML mapping"),
        ("a.npz", npz.write(parameters, b"a: !!python/object/apply:exit []"), "not a YAML"),
        ("a.bin", struct.pack("<2Q", 1, 2**60), "not a Marian model"),
        ("a.bin", struct.pack("<6Q", 1, 1, 2, 0x404, 2, 2**60), "larger than the limit"),
        ("a.bin", struct.pack("<6Q", 1, 1, 2**60, 0x404, 2, 8), "header is damaged"),
        ("a.bin.gz", gzip.compress(bytes(10**7)), "not a Marian model"),
        ("a.bin.gz", b"<!doctype html>", "Not a gzipped file"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(HalfpintError, match=reason) as refusal:
            imported(tmp_path / name)
        assert len(str(refusal.value)) < 500
    assert not (tmp_path / "sprung").exists()


@pytest.fixture(scope="module")
def originals(bergamot, tmp_path_factory):
    marian = write_marian(tmp_path_factory.mktemp("marian"))
    packed = shutil.copytree(bergamot, marian.parent / "packed")
    (packed / f"{WEIGHTS}.gz").write_bytes(gzip.compress((packed / WEIGHTS).read_bytes()))
    (packed / WEIGHTS).unlink()
    own = shutil.copytree(bergamot, marian.parent / "plain")
    return [
        marian / "model.npz",
        packed / f"{WEIGHTS}.gz",
        own / WEIGHTS,
        own / LISTS,
        own / "vocab.ende.spm",
    ]


@settings(max_examples=300)
@given(
    which=st.integers(0, 4),
    place=st.integers(-6000, 6000),
    byte=st.none() | st.integers(0, 255),
)
def test_a_damaged_file_gives_a_model_or_one_line_and_a_cut_one_never_a_model(
    originals, which, place, byte
):
    path = originals[which]
    whole = path.read_bytes()
    place %= len(whole)
    rest = b"" if byte is None else bytes([byte]) + whole[place + 1 :]
    path.write_bytes(whole[:place] + rest)
    try:
        message = imported(path.parent) and ""
    except HalfpintError as error:
        message = str(error)
    finally:
        path.write_bytes(whole)
    assert "\n" not in message
    # A vocabulary that is cut between two of its last fields is still one.
    assert message or byte is not None or path.suffix == ".spm"
