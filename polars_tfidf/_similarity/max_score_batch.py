"""MaxScore for many queries at once, with a sparse product over their essential terms.

Each pass raises the queries' lower bounds of the kth score, and completes those for which no vector
outside the candidates can reach that bound. `max_score` describes the method.
"""

import math

import numpy as np
lazy from scipy import sparse

from polars_tfidf._matrix.csr import get_entries, get_row_sizes, split_by_cost
from polars_tfidf._similarity.common_terms import MARGIN, CommonTerms
from polars_tfidf._similarity.max_score import NO_THRESHOLD, SEEDS_PER_MATCH
from polars_tfidf._similarity.products import Matches, multiply_top_k, rank_within_runs
from polars_tfidf._typing import Array, Matrix

# Each pass's candidates per seed, and the largest share of the kth score that it may skip.
_PASSES = ((1, math.inf), (8, 0.5), (64, 0.3))
# Costs in multiplications of the product: per seed, and per candidate and skipped term.
_SEED_COST = 1000
_LOOKUP_COST = 20
_LOOKUPS_PER_BLOCK = 1_000_000


class PrunedBatch:
    """A search for the top `k` of `queries`, at or above `threshold`."""

    def __init__(self, common: CommonTerms, queries: Matrix, k: int, threshold: float) -> None:
        self._common = common
        self._k = k
        self._shape = queries.shape
        self._thresholds = np.full(queries.shape[0], max(threshold, NO_THRESHOLD))
        self._is_complete = np.zeros(queries.shape[0], bool)
        # One item per query and term: rare terms first, and then by descending upper bound.
        self._query, term, weight = get_entries(queries)
        slot = common.slots[term]
        bound = common.compute_upper_bounds(slot, weight)
        order = np.lexsort((-bound, slot >= 0, self._query))
        self._term = term[order]
        self._weight = weight[order]
        self._bound = bound[order]
        self._slot = slot[order]
        self._df = get_row_sizes(common.postings, self._term).astype(np.int64)
        prefix_df = self._df.cumsum() - self._df
        self._prefix_df = prefix_df - prefix_df[queries.indptr[self._query]]
        total_bound = self._bound.cumsum()  # Its rounding error affects only the choice of terms.
        last_entries = queries.indptr[self._query + 1] - 1
        self._suffix_bound = total_bound[last_entries] - total_bound + self._bound

    def search(self) -> tuple[Matches, Array]:
        """Return the sorted matches of the completed queries, and a mask of those queries."""
        seed_count = self._k * SEEDS_PER_MATCH
        is_skippable = (self._slot >= 0) & (self._prefix_df >= seed_count)
        is_pending = ~self._is_complete
        chunks = []
        for candidates_per_seed, max_share in _PASSES:
            max_bound = max_share * self._thresholds[self._query]
            is_skipped = is_skippable & (self._suffix_bound < max_bound)
            limit = seed_count * candidates_per_seed
            savings = np.where(is_skipped, self._df - _LOOKUP_COST * limit, -self._df)
            is_pending &= self._sum_by_query(savings) > _SEED_COST * seed_count
            if is_pending.any():
                chunks += self._run_pass(is_pending, is_skipped, limit)
                is_pending &= ~self._is_complete
        return Matches.concat(chunks), self._is_complete

    def _run_pass(self, is_pending: Array, is_skipped: Array, limit: int) -> list[Matches]:
        """Score each pending query's best `limit` vectors by the terms that are not skipped."""
        skipped_bounds = self._sum_by_query(self._bound * is_skipped)
        cutoffs = self._thresholds - skipped_bounds  # The partial score that a candidate needs.
        essential = self._build_matrix(~is_skipped, self._term)
        skipped = self._build_matrix(is_skipped, self._slot)
        rows = np.flatnonzero(is_pending)
        chunks = []
        for partial, truncated in multiply_top_k(essential, rows, self._common.postings, limit, 0):
            candidates = partial.take(partial.score >= cutoffs[partial.query])
            matches = self._select_by_threshold(self._complete_scores(candidates, skipped))
            unseen_bounds = skipped_bounds.copy()  # Of the vectors that the product omitted.
            last_candidates = partial.query.searchsorted(truncated, "right") - 1
            unseen_bounds[truncated] += partial.score[last_candidates]
            self._is_complete[partial.query] = (unseen_bounds < self._thresholds)[partial.query]
            chunks.append(matches.take(self._is_complete[matches.query]))
        return chunks

    def _complete_scores(self, partial: Matches, skipped: Matrix) -> Matches:
        """Add the contributions of each query's `skipped` terms, whose columns are slots."""
        scores = partial.score.copy()
        for block in split_by_cost(get_row_sizes(skipped, partial.query) / _LOOKUPS_PER_BLOCK):
            index, slot, weight = get_entries(skipped[partial.query[block]])
            values = self._common.look_up(slot.astype(np.intp), partial.match[block][index])
            scores[block] += np.bincount(index, weight * values, block.stop - block.start)
        return partial._replace(score=scores)

    def _select_by_threshold(self, matches: Matches) -> Matches:
        """Raise each threshold to its kth score, and return the sorted matches that reach it."""
        matches = matches.take(matches.score >= self._thresholds[matches.query])
        matches = matches.take(np.lexsort((-matches.score, matches.query)))
        kth = matches.take(rank_within_runs(matches.query) == self._k - 1)
        np.maximum.at(self._thresholds, kth.query, kth.score * (1 - MARGIN))
        return matches.take(matches.score >= self._thresholds[matches.query])

    def _sum_by_query(self, values: Array) -> Array:
        return np.bincount(self._query, values, self._shape[0])

    def _build_matrix(self, is_included: Array, columns: Array) -> Matrix:
        indptr = self._query[is_included].searchsorted(np.arange(self._shape[0] + 1))
        entries = (self._weight[is_included], columns[is_included], indptr)
        return sparse.csr_matrix(entries, self._shape)
