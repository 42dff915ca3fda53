"""Exact dynamic pruning for one query: MaxScore (Turtle and Flood, 1995).

Only the postings of a query's essential terms are scanned: its rare terms, and then common ones by
descending upper bound. Once the bounds of the skipped terms sum to less than a lower bound of the
kth score, no other vector can enter the top k. Skipped terms are looked up for the candidates only.
"""

import math
from itertools import accumulate

import numpy as np

from polars_tfidf._similarity.common_terms import MARGIN, CommonTerms
from polars_tfidf._typing import Array

SEEDS_PER_MATCH = 3  # The best partial scores that are completed to bound the kth score.
_LOOKUPS_PER_BLOCK = 4096
NO_THRESHOLD = math.ulp(0)


def search_single(
    common: CommonTerms,
    codes: Array,
    weights: Array,
    k: int,
    threshold: float,
    is_allowed: Array | None,
) -> tuple[Array, Array]:
    """Return allowed vectors and their scores, including the top `k` and their ties."""
    slots = common.slots[codes]
    bounds = common.compute_upper_bounds(slots, weights)
    order = np.lexsort((-bounds, slots >= 0))
    codes = codes[order]
    weights = weights[order]
    slots = slots[order]
    suffix_bounds = [*accumulate(bounds[order[::-1]].tolist(), initial=0.0)][::-1]
    rare_count = slots.tolist().count(-1)
    essential_count = max(rare_count, 1)
    threshold = max(threshold, NO_THRESHOLD)

    def complete_scores(vectors: Array, scores: Array) -> tuple[Array, Array]:
        """Add the skipped terms in blocks, dropping the vectors that cannot reach `threshold`."""
        start = essential_count
        while True:
            kept = (scores >= threshold - suffix_bounds[start]).nonzero()[0]
            vectors = vectors[kept]
            scores = scores[kept]
            if start == len(codes) or not len(kept):
                return vectors, scores
            block = slice(start, min(start + _LOOKUPS_PER_BLOCK // len(kept) + 1, len(codes)))
            scores += np.einsum("i,ij", weights[block], common.look_up(slots[block, None], vectors))
            start = block.stop

    while True:
        essential = slice(essential_count)
        vectors, scores = _sum_postings(common, codes[essential], weights[essential], is_allowed)
        if len(scores) >= k:
            seed_count = min(k * SEEDS_PER_MATCH, len(scores))
            seeds = (-scores).argpartition(seed_count - 1)[:seed_count]
            seed_scores = np.sort(complete_scores(vectors[seeds], scores[seeds])[1])
            if len(seed_scores) >= k:
                threshold = max(threshold, float(seed_scores[-k]) * (1 - MARGIN))
        if suffix_bounds[essential_count] < threshold:
            return complete_scores(vectors, scores)
        required_count = sum(bound >= threshold for bound in suffix_bounds)
        if threshold == NO_THRESHOLD:  # Fewer than k matches so far, as under a narrow filter.
            required_count = min(required_count, 2 * essential_count - rare_count + 1)
        essential_count = required_count


def _sum_postings(
    common: CommonTerms, codes: Array, weights: Array, is_allowed: Array | None
) -> tuple[Array, Array]:
    """Return the allowed vectors that have any of `codes`, and their sums. A repeat gets -inf."""
    postings = common.postings
    starts = postings.indptr[codes].tolist()
    spans = list(map(slice, starts, postings.indptr[codes + 1].tolist(), strict=True))
    if sum(span.stop - span.start for span in spans) > postings.shape[1] / 2:
        sums = postings[codes].T @ weights  # Dense sums save up to 45% of a long query.
        vectors = np.flatnonzero(sums != 0 if is_allowed is None else (sums != 0) & is_allowed)
        return vectors, sums[vectors]
    vectors = np.concatenate([postings.indices[span] for span in spans], dtype=np.intp)
    terms = zip(spans, weights.tolist(), strict=True)
    scores = np.concatenate(
        [postings.data[s] if w == 1 else postings.data[s] * w for s, w in terms]
    )
    if is_allowed is not None:
        allowed = is_allowed[vectors].nonzero()[0]
        vectors = vectors[allowed]
        scores = scores[allowed]
    if len(codes) > 1:
        offsets = np.arange(len(vectors), dtype=np.uint32)
        offset_by_vector = np.empty(postings.shape[1], np.uint32)
        offset_by_vector[vectors] = offsets  # One entry of each vector remains, and takes the sum.
        targets = offset_by_vector.take(vectors)
        repeats = (targets != offsets).nonzero()[0]
        np.add.at(scores, targets[repeats], scores[repeats])
        scores[repeats] = -np.inf
    return vectors, scores
