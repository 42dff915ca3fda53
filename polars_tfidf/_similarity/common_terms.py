"""Random access to the longest postings lists, which dynamic pruning avoids scanning."""

import numpy as np

from polars_tfidf._typing import Array, Matrix

MARGIN = 1e-9  # Relative, for bounds. It exceeds the rounding error and the tie tolerance.
_MIN_DENSITY = 1 / 48  # At this fraction of the vectors, a bitmap is as large as the postings.
_MIN_LENGTH = 2000  # A shorter list is scanned in less time than it is looked up.


class CommonTerms:
    """A bitmap of the vectors of each common term. The rank of a bit locates its value.

    `postings` has a row for each term and a column for each vector.
    """

    def __init__(self, postings: Matrix) -> None:
        postings = postings if postings.has_sorted_indices else postings.sorted_indices()
        self.postings = postings
        self._values = postings.data
        self._word_count = postings.shape[1] // 64 + 1
        is_common = np.diff(postings.indptr) >= max(postings.shape[1] * _MIN_DENSITY, _MIN_LENGTH)
        terms = np.flatnonzero(is_common)
        self.slots = np.where(is_common, is_common.cumsum() - 1, -1)  # -1 for a rare term.
        bitmaps = np.empty((len(terms), self._word_count), np.uint64)
        self._extremes = np.zeros((2, len(terms) + 1))  # The last column is for slot -1.
        for slot, term in enumerate(terms):
            entries = slice(postings.indptr[term], postings.indptr[term + 1])
            has_term = np.zeros(self._word_count * 64, bool)
            has_term[postings.indices[entries]] = True
            bitmaps[slot] = np.packbits(has_term, bitorder="little").view("<u8")
            self._extremes[:, slot] = self._values[entries].min(), self._values[entries].max()
        self._bitmaps = bitmaps.ravel()
        ends = np.bitwise_count(bitmaps).cumsum(1, np.int64) + postings.indptr[terms, None]
        self._ends = ends.ravel()  # The offset in `postings` after each word's last entry.

    def compute_upper_bounds(self, slots: Array, weights: Array) -> Array:
        """Bound each term's contribution to a score. A rare term gives 0."""
        bounds: Array = (self._extremes.take(slots, 1) * weights).max(0, initial=0) * (1 + MARGIN)
        return bounds

    def look_up(self, slots: Array, vectors: Array) -> Array:
        """Return the value of each term in each vector, or 0. The arguments are broadcast."""
        words = slots * self._word_count + (vectors >> 6)
        later_bits = self._bitmaps.take(words) >> (vectors & 63).astype(np.uint64)
        offsets = self._ends.take(words) - np.bitwise_count(later_bits)
        values: Array = self._values.take(offsets, mode="clip") * (later_bits & 1)
        return values
