"""Connected components of the pairs above a threshold, without listing the pairs."""

from collections.abc import Callable, Generator

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csgraph

from polars_tfidf._progress import ProgressCallback, ignore_progress
from polars_tfidf._similarity.duplicates import find_first_duplicates
from polars_tfidf._similarity.prefix_filter import (
    SCORING_COST,
    Prefixes,
    PrefixIndex,
    rank_terms_by_cost,
    score_pairs,
)
from polars_tfidf._similarity.products import Matches
from polars_tfidf._similarity.top_k import estimate_rounding_error
from polars_tfidf._typing import Array, Matrix

type PairVerifier = Callable[[Array, Array], Array]  # Maps row pairs to a validity mask.

_ROWS_PER_BLOCK = 16_384
# The index is rebuilt after this many multiplications per entry. It then omits the processed rows,
# and skips the pairs within a large cluster.
_WORK_PER_ENTRY = 150
_MIN_WORK = 1_000_000


def find_connected_components(
    vectors: Matrix,
    min_score: float,
    advance: ProgressCallback = ignore_progress,
    verify_pairs: PairVerifier | None = None,
) -> Generator[None, None, Array]:
    """Return the first row of each row's connected component. No vector's norm may exceed 1.

    An edge needs a dot product of at least `min_score`, and must pass `verify_pairs`.
    """
    rows = np.arange(vectors.shape[0])
    originals = rows if verify_pairs else find_first_duplicates(vectors)
    has_terms = np.diff(vectors.indptr) > 0
    # In random order, the rows that connect a large cluster come early.
    distinct = np.random.default_rng(0).permutation(rows[has_terms & (originals == rows)])
    threshold = min_score * (1 - estimate_rounding_error(vectors))
    vectors, linkable = _drop_unshared_terms(vectors[distinct], threshold)
    distinct = distinct[linkable]
    advance(len(rows) - len(distinct))
    if not len(distinct):
        return np.where(has_terms, originals, rows)
    labels = np.arange(len(distinct))
    for pairs in _generate_candidates(vectors, threshold, labels, advance):
        # Pairs within a component are dropped before each block is scored.
        while len((pairs := pairs.take(labels[pairs.query] != labels[pairs.match])).query):
            edges = score_pairs(vectors, vectors, pairs.take(slice(len(labels))), threshold)
            if verify_pairs:
                edges = edges.take(verify_pairs(distinct[edges.query], distinct[edges.match]))
            if len(edges.query):
                entries = edges.score, (labels[edges.query], labels[edges.match])
                graph: Matrix = sparse.csr_matrix(entries, (len(labels), len(labels)))
                labels[:] = csgraph.connected_components(graph, directed=False)[1][labels]
            pairs = pairs.take(slice(len(labels), None))
        yield
    first_rows = np.full(len(distinct), len(rows))
    np.minimum.at(first_rows, labels, distinct)
    clusters = rows.copy()
    clusters[distinct] = first_rows[labels]
    return np.where(has_terms, clusters[originals], rows)


def _drop_unshared_terms(vectors: Matrix, threshold: float) -> tuple[Matrix, Array]:
    """Drop the terms of only one row, and the rows that then cannot reach `threshold`.

    Also return the indices of the remaining rows. With bigrams, most terms have only one row.
    """
    shared = vectors[:, np.flatnonzero(vectors.getnnz(axis=0) > 1)]
    norms = np.sqrt(shared.power(2) @ np.ones(shared.shape[1]))
    rows = np.flatnonzero(norms * norms.max(initial=0) >= threshold * (1 - 1e-9))
    return shared[rows], rows


def _generate_candidates(
    vectors: Matrix, threshold: float, labels: Array, advance: ProgressCallback
) -> Generator[Matches]:
    """Yield blocks of pairs that may reach `threshold`. The caller updates `labels` in place."""
    row_count = vectors.shape[0]
    prefixes = Prefixes.from_matrix(
        vectors, rank_terms_by_cost(vectors.getnnz(axis=0)), 1, threshold
    )
    start = 0
    budget = 0.0
    while start < row_count:
        if budget <= 0:
            prefixes = prefixes.slice_rows(slice(start, row_count))
            index = PrefixIndex(prefixes, row_count, threshold, labels.copy())
            budget = _WORK_PER_ENTRY * len(prefixes.row) + _MIN_WORK
        probes = index.build_probes(prefixes, slice(start, min(start + _ROWS_PER_BLOCK, row_count)))
        work = index.count_multiplications(probes)
        block_work = work[: work.cumsum().searchsorted(budget / 4) + 1]
        budget -= block_work.sum() + probes.nnz
        max_candidates = np.full(len(work), np.inf)
        for matches, _ in index.find_candidates(probes, np.flatnonzero(block_work), max_candidates):
            budget -= SCORING_COST * len(matches.query)
            pairs = Matches(matches.query + start, matches.match, matches.score)
            yield pairs.take(pairs.query < pairs.match)
        advance(len(block_work))
        start += len(block_work)
