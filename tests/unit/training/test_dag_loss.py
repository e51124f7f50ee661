"""Hold the DAG's loss, its gradient and its best path to brute force over all paths."""

import math
from itertools import combinations, pairwise

import numpy as np
import pytest
import torch

from halfpint import HalfpintError
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.models.transformer import PaddedBatch, build_model
from halfpint.training.batching import BatchSampler
from halfpint.training.dag_loss import DagLoss, best_paths, log_likelihoods
from halfpint.training.losses import Batch
from halfpint.training.schedule import plateau_end, scheduled_glancing
from halfpint.training.tasks import _warn_of_short_graphs
from helpers import random_dag
from trainings import CPU, make_recipe

# With 2 inner vertices per source token, the graphs have 2, 6, 4, 8, 4 and 2.
SOURCES = [[0], [7, 8, 0], [9, 0], [5, 6, 7, 0], [4, 0], [0]]
TARGETS = [[5, 0], [6, 6, 9, 0], [4, 5, 6, 7, 0], [8, 9, 10, 11, 0], [0], [5, 6, 7, 0]]


def dag_model(dropout=0.0):
    model_file = random_dag(2)
    model = build_model(model_file.architecture, dropout)
    model.import_tensors(model_file.tensors)
    return model


def batch_of(sources=SOURCES, targets=TARGETS, glancing=0):
    sides = (PaddedBatch.from_ids(side, CPU) for side in (sources, targets))
    return Batch(*sides, glancing=glancing)


def graph_of(model, batch):
    return model.graph(batch.source, model.encoder_states(batch.source))


def path_scores(model, source, target):
    """Return the log-probability of each path that emits the target, with no padding anywhere."""
    graph = graph_of(model, batch_of([source], [target]))
    emissions, end = model.embedding(graph.states[0]).log_softmax(dim=1), int(graph.ends)
    return {
        path: sum(graph.transitions[0][link].log() for link in pairwise([0, *path, end]))
        + sum(emissions[vertex, piece] for vertex, piece in zip(path, target, strict=False))
        for path in combinations(range(1, end), len(target) - 1)
    }


def brute_force(model):
    scores = (path_scores(model, *pair) for pair in zip(SOURCES, TARGETS, strict=True))
    return [torch.stack([*x.values()]).logsumexp(0) if x else torch.zeros(()) for x in scores]


def test_each_vertex_but_the_end_has_a_distribution_over_the_later_ones():
    graph = graph_of(dag_model(), batch_of())
    for transitions, end in zip(graph.transitions, graph.ends, strict=True):
        expected = torch.arange(len(transitions)) < end
        torch.testing.assert_close(transitions.sum(dim=1), expected.float())
        assert not transitions.tril().any()
        assert not transitions[:, end + 1 :].any()


def test_the_likelihood_sums_over_all_paths_and_a_target_with_none_counts_as_zero():
    model, batch = dag_model(), batch_of()
    graph = graph_of(model, batch)
    actual = log_likelihoods(graph, model.emissions(graph, batch.target).target, batch.target.mask)
    assert actual.tolist() == pytest.approx([x.item() for x in brute_force(model)], abs=1e-4)
    assert actual[-1] == 0


def test_the_gradient_is_that_of_the_sum_over_all_paths():
    model = dag_model()
    actual = torch.autograd.grad(DagLoss(model)(batch_of()), model.parameters())
    expected = torch.autograd.grad(-sum(brute_force(model)), model.parameters())
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


def test_the_best_path_is_the_likeliest_of_all():
    model, batch = dag_model(), batch_of()
    graph = graph_of(model, batch)
    paths = best_paths(graph, model.emissions(graph, batch.target).target, batch.target.mask)
    for source, target, path in zip(SOURCES[:-1], TARGETS, paths.tolist(), strict=False):
        scores, end = path_scores(model, source, target), 2 * len(source) + 1
        best = max(scores, key=scores.get)
        assert path == [*best, *[end] * (len(path) - len(best))]


@pytest.mark.parametrize("ratio", [0.3, 0.5, 1])
def test_glancing_reveals_its_share_of_the_mistakes_on_the_best_path(ratio):
    model, batch = dag_model(), batch_of(glancing=ratio)
    inputs = DagLoss(model)._glance(batch, model.encoder_states(batch.source))
    predictions = model.embedding(graph_of(model, batch).states).argmax(dim=2)
    for row, (source, target) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        scores = path_scores(model, source, target)
        pieces = dict(zip(max(scores, key=scores.get, default=()), target, strict=False))
        mistakes = sum(predictions[row, vertex] != piece for vertex, piece in pieces.items())
        revealed = {vertex: x for vertex, x in enumerate(inputs[row].tolist()) if x > UNKNOWN}
        assert revealed.items() <= pieces.items()
        assert len(revealed) == math.floor(ratio * mistakes + 0.5)
        assert inputs[row, 0] == inputs[row, 2 * len(source) + 1] == EOS


def test_both_passes_have_the_same_dropout(monkeypatch):
    model, states = dag_model(dropout=0.3), []
    model.links.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))
    DagLoss(model)(batch_of(glancing=1e-6))  # That reveals nothing.
    assert torch.equal(*states)


def test_glancing_decays_with_the_learning_rate_so_that_a_longer_training_can_resume():
    short, long = (make_recipe(updates=updates, glancing=0.5) for updates in (100, 1_000))
    assert {scheduled_glancing(recipe, plateau_end(100)) for recipe in (short, long)} == {0.5}
    assert scheduled_glancing(short, 71) == pytest.approx(0.3)
    assert scheduled_glancing(short, 100) == pytest.approx(0.1, abs=0.01)
    assert scheduled_glancing(make_recipe(glancing=0), 1) == 0


def test_pretraining_counts_the_lines_that_noise_leaves_too_short_a_graph(capsys):
    _warn_of_short_graphs([([5, 0], [5, 6, 7, 8, 0]), ([5, 0], [5, 6, 7, 8, 9, 0])], upsample=2)
    assert "1 of 2 validation lines are longer than their graphs" in capsys.readouterr().err


def test_targets_that_are_longer_than_their_graphs_are_counted_and_left_out():
    def sampler(*lengths):
        corpus = EncodedCorpus(np.full(sum(lengths), 5), np.array(lengths))
        return BatchSampler(corpus, make_recipe(), seed=1, upsample=2)

    three_pairs = sampler(2, 5, 2, 6, 300, 2)
    assert (three_pairs.targets_longer_than_graph, three_pairs.overlong_pairs) == (1, 1)
    assert np.concatenate(three_pairs.buckets(1)).tolist() == [0]
    with pytest.raises(HalfpintError, match=r"none fits into its graph. Raise model.upsample"):
        sampler(2, 6)
