"""Hold the DAG's searches to brute force over all paths of small random graphs."""

import math
from itertools import combinations, pairwise, product

import numpy as np
import pytest

from halfpint.inference import dag_search
from halfpint.inference.dag_search import SentenceGraph
from scripted_engine import translate_scripted

SEEDS = range(20)


def random_transitions(random, size):
    weights = np.triu(random.random((size, size)) ** 3, 1)
    weights[:-1] /= weights[:-1].sum(axis=1, keepdims=True)
    return weights


def random_graph(seed, size=8):
    random = np.random.default_rng(seed)
    with np.errstate(divide="ignore"):
        links = np.log(random_transitions(random, size), dtype=np.float32)
    emissions = np.log([*random.random(size - 1), 1], dtype=np.float32)
    return SentenceGraph(links, list(range(100, 100 + size)), emissions)


@pytest.mark.parametrize("max_length", [3, 99])
@pytest.mark.parametrize("seed", SEEDS)
def test_joint_viterbi_returns_the_best_path_of_each_of_the_best_lengths(seed, max_length):
    graph = random_graph(seed)
    best_of_each_length = [
        max(map(graph.hypothesis, combinations(range(1, 7), length)), key=lambda h: h.score)
        for length in range(1, min(max_length, 6) + 1)
    ]
    expected = sorted(best_of_each_length, key=lambda hypothesis: -hypothesis.score)[:4]
    assert dag_search.joint_viterbi(graph, max_length, 4) == expected


def test_lookahead_weighs_a_link_by_its_vertexs_piece_and_never_ends_at_once():
    transitions = [[0, 0.2, 0.1, 0.7], [0, 0, 0.4, 0.6], [0, 0, 0, 1], [0, 0, 0, 0]]
    with np.errstate(divide="ignore"):
        graph = SentenceGraph(np.log(transitions), [0, 11, 12, 0], np.log([1, 0.3, 0.9, 1]))
    ids, score = dag_search.lookahead(graph, max_length=9)
    assert (ids, score) == ([12], pytest.approx(math.log(0.1 * 0.9) / 2))


@pytest.mark.parametrize("seed", SEEDS)
def test_prefix_probabilities_multiply_to_the_sum_over_paths_and_all_targets_sum_to_one(seed):
    random, size = np.random.default_rng(seed), 5
    transitions = random_transitions(random, size)
    first_piece = random.random(size - 2)
    pieces, eos = [np.r_[0, p, 0] for p in (first_piece, 1 - first_piece)], np.eye(size)[-1]
    total = 0
    for target in (ids for length in range(4) for ids in product((0, 1), repeat=length)):
        emissions = np.array([*(pieces[piece] for piece in target), eos])
        actual = math.exp(sum(dag_search.prefix_log_probabilities(transitions, emissions, 3)))
        expected = sum(
            math.prod(transitions[link] for link in pairwise([0, *path, size - 1]))
            * math.prod(emissions[step] for step in enumerate(path))
            for path in combinations(range(1, size - 1), len(target))
        )
        assert actual == pytest.approx(expected)
        total += actual
    assert total == pytest.approx(1)


def test_tokens_that_no_path_has_room_for_get_the_uniform_probability():
    transitions = np.array([[0, 0.5, 0.5], [0, 0, 1], [0, 0, 0]])
    emissions = np.array([[0, 0.2, 0], [0, 0.2, 0], [0, 0, 1]])
    log_probs = dag_search.prefix_log_probabilities(transitions, emissions, vocab_size=50)
    assert np.exp(log_probs) == pytest.approx([0.1, 1 / 50, 1])


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("The old dog runs home.", "Der alte dog dog rennt.", "Der alte dog rennt."),
        ("The dog dog runs home.", "Der alte dog dog rennt.", "Der alte dog dog rennt."),
        ("The old dog runs home.", "Der Derer Hund rennt.", "Der Derer Hund rennt."),
        ("The dog sees a hundred ships.", "Der Hund sieht 100 Qff.", "Der Hund sieht 100 Qff."),
    ],
)
def test_a_dags_repeated_word_is_merged_unless_the_source_has_one(source, output, expected):
    assert translate_scripted(source, lambda _: output, family="dag")[0] == expected
    assert translate_scripted(source, lambda _: output)[0] == output


def test_a_dag_is_spared_a_quotation_that_is_spelled_in_hundreds_of_bytes():
    quotation = "漢字" * 100
    translation, inputs = translate_scripted(f"The dog says {quotation} now.", family="dag")
    assert quotation in translation
    assert max(map(len, inputs)) < 30
