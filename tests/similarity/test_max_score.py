"""Dynamic pruning against brute force."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from polars_tfidf._similarity import common_terms, max_score, max_score_batch, top_k


def generate_vectors(generator, row_count, values):
    """Return rows with Zipf-like term frequencies. Few distinct `values` give many ties."""
    has_term = generator.random((row_count, 40)) < 0.9 / np.arange(1, 41)
    return has_term * generator.choice(values, has_term.shape) * np.arange(8, 48) / 8


def search_brute_force(scores, k, min_score):
    order = np.argsort(-scores, kind="stable")
    return [(i, scores[i]) for i in order if scores[i] > 0 and scores[i] >= min_score][:k]


@pytest.mark.parametrize("values", [[1], [0.25, 0.5, 1, 2], [-1, 0.5, 2]], ids=str)
@pytest.mark.parametrize(("k", "min_score"), [(1, 0), (5, 0), (10, 4), (1000, 0)])
@pytest.mark.parametrize("min_length", [1, 60])
def test_pruned_search_matches_brute_force(min_length, k, min_score, values, monkeypatch):
    monkeypatch.setattr(common_terms, "_MIN_LENGTH", min_length)
    monkeypatch.setattr(max_score_batch, "_SEED_COST", -math.inf)
    monkeypatch.setattr(max_score_batch, "_LOOKUPS_PER_BLOCK", 50)
    monkeypatch.setattr(max_score, "_LOOKUPS_PER_BLOCK", 50)
    # The last pass takes every vector, so that no large tie is left to the exhaustive search.
    monkeypatch.setattr(max_score_batch, "_PASSES", (*max_score_batch._PASSES, (600, 0.3)))
    generator = np.random.default_rng(k)
    vectors = generate_vectors(generator, 600, values)
    vectors[:, [17, 39]] = 0  # Terms without postings.
    queries = generate_vectors(generator, 70, values)
    is_allowed = generator.random(len(vectors)) < (0.3 if min_length == 1 else 0.01)
    index = top_k.TopKIndex(csr_matrix(vectors))
    batch = index.find_top_k(csr_matrix(queries), k, min_score)
    for row, scores in enumerate(queries @ vectors.T):
        expected = search_brute_force(scores, k, min_score)
        assert batch.filter(query=row)["match", "score"].rows() == expected
        filtered = index.search_single(csr_matrix(queries[[row]]), k, min_score, is_allowed)
        expected = search_brute_force(scores * is_allowed, k, min_score)
        assert list(zip(filtered.match, filtered.score, strict=True)) == expected


def test_pruned_search_leaves_large_ties_to_the_exhaustive_search(monkeypatch):
    monkeypatch.setattr(common_terms, "_MIN_LENGTH", 1)
    monkeypatch.setattr(max_score_batch, "_SEED_COST", -math.inf)
    generator = np.random.default_rng(1)
    vectors = generate_vectors(generator, 600, [1])
    queries = generate_vectors(generator, 70, [1])
    batch = top_k.TopKIndex(csr_matrix(vectors)).find_top_k(csr_matrix(queries), 1, 0)
    expected = [hit for scores in queries @ vectors.T for hit in search_brute_force(scores, 1, 0)]
    assert batch["match"].to_list() == [match for match, _ in expected]
    assert batch["score"].to_list() == pytest.approx([score for _, score in expected], rel=1e-14)
