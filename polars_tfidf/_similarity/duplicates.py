"""Deduplication of equal vectors, so that each is compared only once."""

import numpy as np

from polars_tfidf._matrix.csr import split_by_cost
from polars_tfidf._similarity.products import Matches, rank_within_runs
from polars_tfidf._typing import Array, Matrix

_ENTRIES_PER_BLOCK = 4_000_000


def find_first_duplicates(matrix: Matrix) -> Array:
    """Return each row's original: the index of the first row that equals it."""
    entry_hashes = matrix.indices[: matrix.nnz].astype(np.uint64)
    entry_hashes *= np.uint64(0x9E3779B97F4A7C15)
    entry_hashes ^= matrix.data[: matrix.nnz].astype(float, copy=False).view(np.uint64)
    entry_hashes *= entry_hashes >> np.uint64(32) | np.uint64(1)
    sizes = np.diff(matrix.indptr)
    hashes = np.zeros(len(sizes), np.uint64)
    hashes[sizes > 0] = np.add.reduceat(entry_hashes, matrix.indptr[:-1][sizes > 0])
    _, first_rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    originals: Array = first_rows[inverse]
    # After a hash collision, a row is its own original. That costs only time.
    duplicates = np.flatnonzero(originals != np.arange(len(originals)))
    for block in split_by_cost(sizes[duplicates] / _ENTRIES_PER_BLOCK):
        rows = duplicates[block]
        collisions = rows[np.diff((matrix[rows] - matrix[originals[rows]]).indptr) > 0]
        originals[collisions] = collisions
    return originals


def count_earlier_duplicates(originals: Array) -> Array:
    """Return, for each row, the number of earlier rows with the same original."""
    order = originals.argsort(kind="stable")
    counts = np.empty(len(originals), np.int64)
    counts[order] = rank_within_runs(originals[order])
    return counts


def expand_to_duplicates(matches: Matches, originals: Array) -> Matches:
    """Give each query the `matches` of its original. The result is sorted by query."""
    order = matches.query.argsort(kind="stable")
    sizes = np.bincount(matches.query, minlength=len(originals))
    starts = (sizes.cumsum() - sizes)[originals]
    sizes = sizes[originals]
    order = order[(starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())]
    return Matches(np.arange(len(sizes)).repeat(sizes), matches.match[order], matches.score[order])
