"""Exact prefix filtering: all pairs above a threshold, without comparing all pairs.

Terms are ordered from rare to common. A vector's suffix norm at a term is its norm from that term
onward, and the product of two suffix norms bounds what those terms add to a score. Where that
product is below `cutoff`, the earlier terms must already sum to `threshold - cutoff`. Only those
are multiplied, and the few candidates are scored in full. Saves 76% for 60,000 names at 0.8.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from polars_tfidf._matrix.csr import get_entries, get_row_sizes, split_by_cost
from polars_tfidf._similarity.products import Matches, multiply_top_k
from polars_tfidf._typing import Array, Matrix

SCORING_COST = 40  # The cost of scoring one pair in full, in multiplications.
_MIN_COSINE = 0.55  # Below this threshold, prefixes are too long to save time.
_CUTOFF_RATIO = 0.8  # Of the threshold. A lower cutoff multiplies more and leaves fewer candidates.
_BANDS = 8  # Postings are partitioned by suffix norm, so that two small norms are never paired.
_EPSILON = 1e-6  # Exceeds the rounding error of a suffix norm or a partial score.
_MIN_WEIGHT = 1e-100  # Weights are clipped to this, so that no product underflows.
_ROWS_PER_TILE = 131_072  # A tile's sums fit the CPU cache, which halves the time for 1M rows.
_ENTRIES_PER_BLOCK = 1_000_000
_PAIRS_PER_BLOCK = 8192
_SKETCH_BUCKETS = 64
_SKETCH_SCALE = 254


class Prefixes(NamedTuple):
    """The leading entries of each vector, by row, scaled so that the largest norm is 1."""

    row: Array
    term: Array  # The term's rank.
    weight: Array  # The absolute value.
    suffix_norm: Array

    @classmethod
    def from_matrix(
        cls, matrix: Matrix, term_ranks: Array, max_norm: float, threshold: float
    ) -> Prefixes:
        chunks = []
        for rows in split_by_cost(np.diff(matrix.indptr) / _ENTRIES_PER_BLOCK):
            block = matrix[rows]
            ranks = term_ranks[block.indices]
            block = sparse.csr_matrix((block.data, ranks, block.indptr), block.shape)
            block.sort_indices()
            row, term, weight = get_entries(block)
            weight = abs(weight) / max_norm
            squares = np.cumulative_sum(weight**2, include_initial=True)
            norm = np.sqrt(squares[block.indptr[1:]][row] - squares[:-1] + _EPSILON**1.5)
            chunk = cls((row + rows.start).astype(np.uint32), term, weight.clip(_MIN_WEIGHT), norm)
            chunks.append(chunk.take(norm >= threshold * _CUTOFF_RATIO))
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    def take(self, indices: Array | slice) -> Prefixes:
        return Prefixes(*(column[indices] for column in self))

    def slice_rows(self, rows: slice) -> Prefixes:
        bounds = np.array([rows.start, rows.stop], np.uint32)
        return self.take(slice(*self.row.searchsorted(bounds)))


def rank_terms_by_cost(costs: Array) -> Array:
    """Return each term's zero-based rank by ascending cost."""
    ranks = np.empty(len(costs), np.int32 if len(costs) < 2**31 else np.int64)
    ranks[costs.argsort(kind="stable")] = np.arange(len(costs))
    return ranks


class PrefixIndex:
    """An inverted index of the prefixes of `size` vectors, by term and band.

    In a self-join, `clusters` may label the rows that are already linked. Each term's largest
    cluster then has a separate band, which its members skip.
    """

    def __init__(
        self, prefixes: Prefixes, size: int, threshold: float, clusters: Array | None = None
    ) -> None:
        row, term, weight, suffix_norm = prefixes
        self._threshold = threshold * (1 - _EPSILON)
        self._cutoff = threshold * _CUTOFF_RATIO
        self._clusters = clusters
        # The last term ID is a sentinel for all terms that occur in no prefix.
        is_used = np.bincount(term, minlength=1) > 0
        term_count = np.count_nonzero(is_used) + 1
        self._term_ids = np.full(len(is_used) + 1, term_count - 1)
        self._term_ids[np.flatnonzero(is_used)] = np.arange(term_count - 1)
        term = self._term_ids[term]
        band = ((suffix_norm - self._cutoff) / (1 + _EPSILON - self._cutoff) * _BANDS).astype(int)
        band = band.clip(max=_BANDS - 1)
        if clusters is not None:
            size_keys = (np.bincount(clusters) * size)[clusters] + clusters
            max_keys = np.zeros(term_count, np.int64)
            np.maximum.at(max_keys, term, size_keys[row])
            self._largest_clusters = max_keys % size
            band[self._largest_clusters[term] == clusters[row]] = _BANDS
        shape = (term_count, _BANDS + (clusters is not None))
        column = term * shape[1] + band
        self._sizes = np.bincount(column, minlength=shape[0] * shape[1]).reshape(shape)
        # Every tile stores an offset for every column, so a large vocabulary gets few tiles.
        tile_count = min(math.ceil(size / _ROWS_PER_TILE), len(row) // self._sizes.size + 1)
        self._tiles: dict[int, Matrix] = {}
        for start, end in pairwise(np.linspace(0, size, tile_count + 1, dtype=np.uint32)):
            span = slice(*row.searchsorted([start, end]))
            entries = (weight[span], (column[span], row[span] - start))
            self._tiles[int(start)] = sparse.csr_matrix(entries, (self._sizes.size, end - start))
        self._max_suffix_norms = np.zeros(shape)
        np.maximum.at(self._max_suffix_norms.reshape(-1), column, suffix_norm)

    def build_probes(self, prefixes: Prefixes, rows: slice) -> Matrix:
        """Build a probe for each of `rows`: a query whose product with any match exceeds 1."""
        row, term, weight, suffix_norm = prefixes.slice_rows(rows)
        term = self._term_ids[term.clip(max=len(self._term_ids) - 1)]
        bounds = self._max_suffix_norms[term] * suffix_norm[:, None]
        if self._clusters is not None:
            bounds[self._largest_clusters[term] == self._clusters[row], _BANDS] = 0
        row_count = rows.stop - rows.start
        entry, band = np.nonzero(bounds >= self._cutoff)
        row = row[entry] - np.int64(rows.start)
        term = term[entry]

        # A strict probe has its cutoff at the threshold, so every pair that it finds is scored.
        # That is cheaper for a row that has many scores just below the threshold.
        sizes = self._sizes[term, band]
        is_leading = bounds[entry, band] >= self._threshold
        strict_costs = np.bincount(row, sizes * is_leading, row_count) * SCORING_COST
        is_strict = (strict_costs < np.bincount(row, sizes, row_count))[row]
        min_partial_score = self._threshold - self._cutoff
        weight = np.where(is_strict, 2 / _MIN_WEIGHT, weight[entry] / min_partial_score)
        is_kept = is_leading | ~is_strict
        column = (term * self._sizes.shape[1] + band)[is_kept]
        starts = row[is_kept].searchsorted(np.arange(row_count + 1))
        return sparse.csr_matrix((weight[is_kept], column, starts), (row_count, self._sizes.size))

    def count_multiplications(self, probes: Matrix) -> Array:
        """Count the multiplications of each probe."""
        row, column, _ = get_entries(probes)
        return np.bincount(row, self._sizes.ravel()[column], probes.shape[0])

    def find_candidates(
        self, probes: Matrix, rows: Array, max_candidates: Array
    ) -> Iterator[tuple[Matches, Array]]:
        """Yield all pairs that may match, and the rows skipped for exceeding `max_candidates`."""
        max_per_tile = max_candidates / len(self._tiles)
        mean_cost = self.count_multiplications(probes[rows]).sum() / (len(rows) + 1)
        for start, tile in self._tiles.items():
            pending = rows
            limit = int(np.clip(mean_cost / len(self._tiles) / 4, 8, 256))
            while len(pending):
                retries = []
                for matches, truncated in multiply_top_k(probes, pending, tile, limit, 1):
                    query, match, score = matches.take(~np.isin(matches.query, truncated))
                    skipped = truncated[max_per_tile[truncated] <= limit]
                    yield Matches(query, match + start, score), skipped
                    retries.append(truncated[max_per_tile[truncated] > limit])
                    rows = rows[~np.isin(rows, skipped)]
                pending = np.concatenate(retries)
                limit *= 16


@dataclass(frozen=True)
class PrefixFilter:
    """Finds the vectors whose dot product with a query reaches `threshold`."""

    vectors: Matrix
    sketches: Array
    index: PrefixIndex
    df: Array
    term_ranks: Array
    query_norm: float  # The largest of any query.
    threshold: float
    cosine: float  # `threshold`, divided by the largest norms.

    @classmethod
    def build(cls, queries: Matrix, postings: Matrix, threshold: float) -> PrefixFilter | None:
        """Index the vectors of `postings`, or return None if that would save no time."""
        vectors = postings.T.tocsr()
        query_norm = _compute_max_norm(queries)
        norm = _compute_max_norm(vectors)
        if not _MIN_COSINE * query_norm * norm <= threshold * (1 + 1e-9) <= 2 * query_norm * norm:
            return None
        cosine = min(threshold / query_norm / norm, 1)
        df = np.diff(postings.indptr).astype(float)
        ranks = rank_terms_by_cost(df * queries.getnnz(axis=0))
        index = PrefixIndex(
            Prefixes.from_matrix(vectors, ranks, norm, cosine), vectors.shape[0], cosine
        )
        sketches = _compute_sketches(vectors, norm)
        return cls(vectors, sketches, index, df, ranks, query_norm, threshold, cosine)

    def find_matches(self, queries: Matrix) -> Iterator[tuple[Matches, Array]]:
        """Yield scored matches, and the rows for which an exhaustive search is cheaper."""
        row_count = queries.shape[0]
        sketches = _compute_sketches(queries, self.query_norm)
        prefixes = Prefixes.from_matrix(queries, self.term_ranks, self.query_norm, self.cosine)
        probes = self.index.build_probes(prefixes, slice(0, row_count))
        row, term, _ = get_entries(queries)
        max_candidates = np.bincount(row, self.df[term], row_count) / SCORING_COST / 8
        for pairs, skipped in self.index.find_candidates(
            probes, np.arange(row_count), max_candidates
        ):
            pairs = self._filter_by_upper_bound(sketches, pairs)
            yield score_pairs(queries, self.vectors, pairs, self.threshold), skipped

    def _filter_by_upper_bound(self, sketches: Array, pairs: Matches) -> Matches:
        """Keep the pairs whose sketches reach the threshold, at a seventh of the scoring cost."""
        bounds = np.empty(len(pairs.query), np.uint32)
        for start in range(0, len(bounds), _PAIRS_PER_BLOCK):
            query, match, _ = pairs.take(block := slice(start, start + _PAIRS_PER_BLOCK))
            operands = (sketches.take(query, axis=0), self.sketches.take(match, axis=0))
            bounds[block] = np.einsum("ij,ij->i", *operands, dtype=np.uint32)
        return pairs.take(bounds >= int(self.cosine * _SKETCH_SCALE**2))


def score_pairs(queries: Matrix, vectors: Matrix, pairs: Matches, threshold: float) -> Matches:
    """Compute the exact dot product of `pairs`, and keep those that reach `threshold`."""
    query, match, _ = pairs
    sizes = get_row_sizes(queries, query) + get_row_sizes(vectors, match)
    score = np.zeros(len(query))
    ones = np.ones(queries.shape[1])
    for block in split_by_cost(sizes / _ENTRIES_PER_BLOCK):
        score[block] = queries[query[block]].multiply(vectors[match[block]]) @ ones
    return Matches(query, match, score).take(score >= threshold)


def _compute_sketches(matrix: Matrix, max_norm: float) -> Array:
    """Return each row's norm per bucket of terms, rounded up. Products of these bound scores."""
    sketches = np.empty((matrix.shape[0], _SKETCH_BUCKETS), np.uint8)
    for rows in split_by_cost((np.diff(matrix.indptr) + _SKETCH_BUCKETS) / _ENTRIES_PER_BLOCK):
        row, term, weight = get_entries(matrix[rows])
        bucket = row * _SKETCH_BUCKETS + term % _SKETCH_BUCKETS
        squares = np.bincount(bucket, (weight / max_norm) ** 2, sketches[rows].size)
        sketches[rows] = np.ceil(np.sqrt(squares) * _SKETCH_SCALE).reshape(-1, _SKETCH_BUCKETS)
    return sketches


def _compute_max_norm(matrix: Matrix) -> float:
    starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
    return math.sqrt(np.add.reduceat(matrix.data**2, starts).max())
