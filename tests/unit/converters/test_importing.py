"""Test the import of Marian's files, and the rejection of unsupported ones."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from conversion import foreign_vocabulary, import_from, write_marian
from halfpint import HalfpintError, Translator
from halfpint.converters import marian_bin, marian_npz
from helpers import random_model


@pytest.mark.parametrize("container", [marian_npz, marian_bin])
def test_a_training_folder_imports_exactly_and_missing_options_mean_marians_defaults(
    tmp_path, container
):
    ignored = {
        "transformer-ffn-activation": None,
        "transformer-dropout": 0.1,
        "transformer-postprocess": "an",
        "transformer-tied-layers": [],
        "transformer-decoder-dim-ffn": 48,
        "layer-normalization": True,
    }
    write_marian(tmp_path, random_model("attention"), ignored, container=container)
    (tmp_path / "model.npz.optimizer.npz").write_bytes(b"other")
    shutil.copy(tmp_path / "vocab.spm", tmp_path / "trgvocab.spm")
    model = import_from(tmp_path)
    assert (model.architecture.activation, model.source_language) == ("swish", "und")
    np.testing.assert_equal(model.tensors, random_model("attention").tensors)


def test_marians_8_bit_file_has_float_embeddings(tmp_path, monkeypatch):
    model, floats = replace(random_model(), scales="tensor").binarized(), random_model()
    monkeypatch.setattr(marian_bin, "BERGAMOT_INT8", marian_bin.MARIAN_INT8)
    embedding = {"Wemb": floats.tensors["embedding.weight"]}
    write_marian(
        tmp_path, model, edit=lambda params: params.update(embedding), container=marian_bin
    )
    monkeypatch.undo()
    tensors = import_from(tmp_path).tensors
    for name, source in (("embedding", floats.binarized()), ("decoder.0.history.gate", model)):
        assert (tensors[f"{name}.weight"] == source.tensors[f"{name}.weight"]).all()


def test_the_vocabulary_keeps_its_normalizer(tmp_path):
    foreign = foreign_vocabulary(eos_id=0, unk_id=1, bos_id=-1, normalization_rule_name="nfkc_cf")
    model = random_model()
    tensors = model.tensors | {k: v[:96] for k, v in model.tensors.items() if "embedding" in k}
    architecture = replace(model.architecture, vocab_size=96)
    write_marian(
        tmp_path, replace(model, architecture=architecture, vocabulary=foreign, tensors=tensors)
    )
    import_from(tmp_path).save(tmp_path / "new")
    folded, plain = Translator(tmp_path / "new").translate_with_scores(
        ["THE ＤOG 🐕", "the dog 🐕"]
    )
    assert folded == plain


@pytest.mark.parametrize(
    ("text", "reason"),
    [("a a nan\n", "not a probability"), ("a a 0.5\n_Hund _dog 0.5\n", "50% of its lines")],
)
def test_a_lexical_table_with_unknown_pieces_or_invalid_probabilities_is_rejected(
    tmp_path, text, reason
):
    (write_marian(tmp_path) / "lex.s2t.pruned").write_text(text)
    with pytest.raises(HalfpintError, match=reason):
        import_from(tmp_path)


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
def test_an_unsupported_architecture_is_rejected_by_the_options_name(tmp_path, option, value):
    with pytest.raises(HalfpintError, match=rf"model\.npz: it has {option}: "):
        import_from(write_marian(tmp_path, changes={option: value}))


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda params: params.pop("decoder_l2_rnn_Wf"), "lacks decoder_l2_rnn_Wf"),
        (lambda params: params.pop("Wemb"), "lacks Wemb"),
        (lambda params: params.update(Wpos=params["Wemb"]), "holds 'Wpos'"),
        (
            lambda params: params.update(encoder_l1_ffn_W1=params["encoder_l1_ffn_W2"]),
            "ffn_W1 has the shape",
        ),
        (lambda params: params["encoder_l1_self_bq"].fill(np.nan), "self_bq holds NaN"),
    ],
)
@pytest.mark.parametrize("container", [marian_npz, marian_bin])
def test_tensors_must_match_the_options_exactly(tmp_path, container, edit, reason):
    with pytest.raises(HalfpintError, match=reason):
        import_from(write_marian(tmp_path, edit=edit, container=container))
