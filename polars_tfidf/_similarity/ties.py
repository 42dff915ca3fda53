"""Ranking of matches. Of two vectors with tied scores, the lower index ranks first."""

from collections.abc import Iterator

import numpy as np
lazy from scipy import sparse

from polars_tfidf._similarity.products import Matches, multiply_top_k, rank_within_runs
from polars_tfidf._typing import Array, Matrix

TIE_TOLERANCE = 1e-13  # Relative. The last bits of a sum depend on the order of its terms.


def is_tie(higher: Array, lower: Array) -> Array:
    return np.asarray(lower >= higher * (1 - TIE_TOLERANCE))


def order_ties(matches: Matches) -> Matches:
    """Sort each tie by vector and equalize its scores. `matches` is sorted by query and score."""
    query, match, score = matches
    starts_tie = np.ones(len(query), bool)
    starts_tie[1:] = (query[1:] != query[:-1]) | ~is_tie(score[:-1], score[1:])
    tie = starts_tie.cumsum() - 1
    order = (tie * 2**32 + match).argsort(kind="stable")
    return Matches(query, match[order], score[starts_tie][tie])


def select_top_k(matches: Matches, k: int, *, is_sorted: bool = False) -> Matches:
    """Return each query's `k` best matches, by descending score."""
    if not is_sorted:
        matches = matches.take(np.lexsort((-matches.score, matches.query)))
    return order_ties(matches).take(rank_within_runs(matches.query) < k)


def break_ties(
    queries: Matrix, rows: Array, postings: Matrix, top_scores: Array, limit: int, threshold: float
) -> Iterator[Matches]:
    """Yield the lowest-index vectors that have each row's `top_scores`, however many tie.

    Lower indices are scaled up slightly, so the product returns them first. If that displaces
    a marginally better vector, the scores differ and the row is retried with a larger `limit`.
    """
    k = top_scores.shape[1]
    subset = queries[rows]
    terms, columns = np.unique(subset.indices, return_inverse=True)
    subset = sparse.csr_matrix((subset.data, columns, subset.indptr), (len(rows), len(terms)))
    biased = _bias_postings(postings, terms)
    products = multiply_top_k(subset, np.arange(len(rows)), biased, limit, threshold)
    for (query, match, score), truncated in products:
        best = select_top_k(Matches(query, match, score / _compute_bias(match, postings)), k)
        scores = best.score[np.isin(best.query, truncated)].reshape(-1, k)
        failed = truncated[~is_tie(top_scores[truncated], scores).all(1)]
        query, match, score = best.take(~np.isin(best.query, failed))
        yield Matches(rows[query], match, score)
        if len(failed):
            expected = top_scores[failed]
            yield from break_ties(queries, rows[failed], postings, expected, 8 * limit, threshold)


def _bias_postings(postings: Matrix, terms: Array) -> Matrix:
    """Return the scaled postings of `terms`, each reversed, which halves the time of large ties."""
    subset = postings[terms[::-1]]  # Reversing all entries restores the order of the terms.
    vectors = subset.indices[::-1].copy()
    weights = subset.data[::-1] * _compute_bias(vectors, postings)
    return sparse.csr_matrix((weights, vectors, subset.nnz - subset.indptr[::-1]), subset.shape)


def _compute_bias(vectors: Array, postings: Matrix) -> Array:
    return np.asarray(1 + 4 * TIE_TOLERANCE * (postings.shape[1] - 1 - vectors))
