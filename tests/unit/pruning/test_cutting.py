"""Cut layers, units and heads by their importance."""

from dataclasses import replace

import numpy as np
import pytest

from halfpint.config.pruning import Prune
from halfpint.formats.model_file import EMBEDDING, ModelFile
from halfpint.formats.vocabulary import EOS
from halfpint.inference.translator import build_engine
from halfpint.pruning.importance import ImportanceMeter
from halfpint.stages.prune import PruneSettings, prune_model
from halfpint.utils.files import write_tsv
from helpers import assert_one_clear_line, halfpint, pairs, random_model

CORPUS = pairs(40)


@pytest.fixture
def prune(tmp_path):
    write_tsv(path := tmp_path / "pairs.tsv", CORPUS)

    def prune(parent, **keys):
        settings = PruneSettings(prune=Prune(vocab_size=len(parent.vocabulary), **keys))
        return prune_model(parent, settings, [path])

    return prune


def log_probabilities(model, engine="native"):
    sides = zip(*model.vocabulary.encode_pairs(CORPUS[:5]), strict=True)
    sources, targets = ([[*ids, EOS] for ids in side] for side in sides)
    scorer = build_engine(model, "fp32", engine, threads=1)
    return np.concatenate(scorer.log_probabilities(sources, targets, batch_size=2))


def with_zero_columns(model, suffix, columns):
    tensors = {name: tensor.copy() for name, tensor in model.tensors.items()}
    for name in tensors:
        if name.endswith(suffix):
            tensors[name][:, columns] = 0
    return replace(model, tensors=tensors)


def test_dead_units_go_first_and_change_nothing(prune):
    parent = with_zero_columns(random_model("attention"), "contract.weight", slice(0, None, 3))
    student = prune(parent, feed_forward=32)
    assert student.architecture.feed_forward == 32
    np.testing.assert_allclose(log_probabilities(student), log_probabilities(parent), atol=1e-3)


def test_dead_heads_go_first(prune):
    parent = with_zero_columns(random_model("attention", heads=4), "output.weight", slice(8, 24))
    student = prune(parent, heads=2)
    assert (student.architecture.heads, student.architecture.width) == (2, 16)
    for name in (name for name in student.tensors if name.endswith("value.bias")):
        kept = parent.tensors[name][np.r_[:8, 24:32]]
        np.testing.assert_array_equal(student.tensors[name], kept)


@pytest.mark.parametrize("idle", [0, 1])
def test_the_layer_that_does_nothing_is_dropped(idle):
    parent, wanted = random_model("attention"), 300
    tensors = dict(parent.tensors)
    for name in filter(lambda name: name.startswith("decoder."), parent.tensors):
        tensors[name] = np.full_like(tensors[name], name.endswith("norm.weight"))
    # The other layer does nothing but push the state towards the one token of every target.
    tensors[f"decoder.{1 - idle}.feed_forward.contract.bias"] = 20 * tensors[EMBEDDING][wanted]
    parent, sample = replace(parent, tensors=tensors), [([5, 6], [wanted]), ([7], [wanted])]
    assert ImportanceMeter(parent, sample).choose_layers("decoder", 1) == [1 - idle]


@pytest.mark.parametrize("decoder", ["attention", "ssru"])
@pytest.mark.parametrize("is_binarized", [False, True])
def test_a_student_of_every_cut_runs_alike_in_both_engines(prune, tmp_path, decoder, is_binarized):
    parent = random_model(decoder, heads=4, activation="swish")
    keys = {"encoder_layers": 1, "decoder_layers": 1, "feed_forward": 20, "heads": 3}
    student = prune(parent.binarized() if is_binarized else parent, decoder="ssru", **keys)
    student.save(tmp_path / "student")
    student = ModelFile.load(tmp_path / "student")
    assert student.architecture == replace(parent.architecture, width=24, decoder="ssru", **keys)
    np.testing.assert_allclose(
        log_probabilities(student), log_probabilities(student, "torch"), atol=1e-3
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('{"encoder_layers": 3}', ["prune.encoder_layers", "has only 2"]),
        ('{"decoder": "attention"}', ["prune.decoder", "no self-attention"]),
        ('{"vocab_size": 16}', ["prune.vocab_size", "to spell"]),
        ('{"width": 16}', ["width", "Use heads"]),
    ],
)
def test_a_cut_that_the_parent_cannot_give_is_refused(models, tmp_path, keys, words):
    files = ["--parent", models["fp32"], "--pairs", "none", "--output", tmp_path / "student"]
    assert_one_clear_line(halfpint("prune", "--settings", f'{{"prune": {keys}}}', *files), *words)
