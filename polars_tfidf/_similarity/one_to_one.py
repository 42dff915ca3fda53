"""Greedy one-to-one matching: take pairs by descending score, and use each row once."""

import heapq
from collections import defaultdict

import numpy as np
lazy from scipy import sparse

from polars_tfidf._progress import ProgressCallback, ignore_progress
from polars_tfidf._similarity.duplicates import count_earlier_duplicates, find_first_duplicates
from polars_tfidf._similarity.equal_texts import Labels
from polars_tfidf._similarity.jobs import Job
from polars_tfidf._similarity.products import Matches
from polars_tfidf._similarity.records import Records, multiply_pairs
from polars_tfidf._similarity.ties import is_tie
from polars_tfidf._similarity.top_k import TopKIndex, check_pair_count
from polars_tfidf._typing import Array

_INITIAL_K = 4
_GROWTH_FACTOR = 8
_DECIMALS = 12  # Hashes and heap keys need a transitive equality, so values are rounded.


def match_one_to_one(
    records: Records, text_labels: list[Labels], min_score: float | None, advance: ProgressCallback
) -> Job[Matches]:
    """Match vectors, sorted by left row. Ties go to equal texts, then by left and by right row.

    Equal rows of one side form a group, for which only its first row is searched or indexed. Each
    left group starts with a few candidates, and gets more until no other can change its matches.
    """
    left = records.left
    right = records.right
    stacked = sparse.vstack([left, right], "csr")
    stacked.data = stacked.data.round(_DECIMALS)
    left_labels, right_labels = np.split(find_first_duplicates(stacked), [left.shape[0]])
    del stacked
    equal = _pair_equal_rows([*text_labels, (left_labels, right_labels)], np.diff(left.indptr) > 0)
    if records.has_missing:  # Equal rows with a missing value score below 1.
        scores = multiply_pairs(left, right, equal)
        equal = equal._replace(score=scores.clip(-np.inf if min_score is None else min_score))
        equal = equal.take(is_tie(equal.score, scores))
    rows, next_left = _group_rows(left_labels, equal.query)
    indexed, next_right = _group_rows(right_labels, equal.match)
    advance(left.shape[0] - len(rows))

    index = TopKIndex(right[indexed])
    candidates = Matches()
    chosen = Matches()
    limits = np.full(left.shape[0], _INITIAL_K)
    while len(rows):
        chunks = [candidates.take(~np.isin(candidates.query, rows))]
        for k in np.unique(limits[rows]).tolist():
            batch = rows[limits[rows] == k]
            query, match, score = yield from index.search(left[batch], k, min_score, advance)
            chunks.append(Matches(batch[query], indexed[match], score))
            check_pair_count(sum(len(chunk.query) for chunk in chunks), k)
        advance = ignore_progress
        candidates = Matches.concat(chunks)
        chosen, exhausted = _match_greedily(candidates, next_left, next_right)
        candidate_counts = np.bincount(candidates.query, minlength=len(limits))
        rows = exhausted[candidate_counts[exhausted] == limits[exhausted]]
        limits[rows] *= _GROWTH_FACTOR
    pairs = Matches.concat([equal, chosen])
    return pairs.take(pairs.query.argsort())


def match_candidates(
    candidates: Matches, left_originals: Array, right_originals: Array, text_labels: list[Labels]
) -> Matches:
    """Match the rows whose originals are paired in `candidates`, sorted by left row."""
    equal = _pair_equal_rows(text_labels, np.isin(left_originals, candidates.query))
    first_rows = []
    next_rows = []
    for originals, used_rows in ((left_originals, equal.query), (right_originals, equal.match)):
        rows, successors = _group_rows(originals, used_rows)
        first_rows.append(np.full(len(originals), -1))
        first_rows[-1][originals[rows]] = rows
        next_rows.append(successors)
    query = first_rows[0][candidates.query]
    match = first_rows[1][candidates.match]
    unused = Matches(query, match, candidates.score).take((query >= 0) & (match >= 0))
    pairs = Matches.concat([equal, _match_greedily(unused, *next_rows)[0]])
    return pairs.take(pairs.query.argsort())


def _pair_equal_rows(levels: list[Labels], is_eligible: Array) -> Matches:
    """Pair eligible left rows with right rows of the same label, in order, for each level in turn.

    No other pair scores higher for either row, so these need no search.
    """
    pairs = Matches()
    for left_labels, right_labels in levels:
        left_rows = np.setdiff1d(
            np.flatnonzero(is_eligible & (left_labels >= 0)), pairs.query, True
        )
        right_rows = np.setdiff1d(np.flatnonzero(right_labels >= 0), pairs.match, True)
        left_keys, right_keys = (
            labels << 32 | count_earlier_duplicates(labels)
            for labels in (left_labels[left_rows], right_labels[right_rows])
        )
        _, query, match = np.intersect1d(left_keys, right_keys, True, return_indices=True)
        equal = Matches(left_rows[query], right_rows[match], np.ones(len(query)))
        pairs = Matches.concat([pairs, equal])
    return pairs


def _group_rows(labels: Array, used_rows: Array) -> tuple[Array, dict[int, int]]:
    """Return the first unused row of each label, and the next row of the label of each row."""
    rows = np.delete(np.arange(len(labels)), used_rows)
    rows = rows[labels[rows].argsort(kind="stable")]
    is_first = np.diff(labels[rows], prepend=-1) != 0
    later = np.flatnonzero(~is_first)
    next_rows = zip(rows[later - 1].tolist(), rows[later].tolist(), strict=True)
    return np.sort(rows[is_first]), dict(next_rows)


def _match_greedily(
    candidates: Matches, next_left: dict[int, int], next_right: dict[int, int]
) -> tuple[Matches, Array]:
    """Match the rows of the groups in `candidates`, each of which is named by its first row.

    Also return the left groups for which a further candidate could change the result. Heap keys
    only increase, so an entry is updated when it reaches the top.
    """
    heaps = defaultdict[int, list[tuple[float, int, int, float]]](list)
    priorities = -candidates.score.round(_DECIMALS)
    columns = (column.tolist() for column in (*candidates, priorities))
    for group, match, score, priority in zip(*columns, strict=True):
        heaps[group].append((priority, match, match, score))
    for heap in heaps.values():
        heap.sort()
    last_keys = {group: heap[-1][:2] for group, heap in heaps.items()}
    queue = sorted((heap[0][0], group, group) for group, heap in heaps.items())
    free_rows: dict[int, int | None] = {}  # Of the right groups that have been matched.
    chosen = []
    exhausted = set()
    while queue:
        queued_priority, row, group = heapq.heappop(queue)
        heap = heaps[group]
        while heap and (free_row := free_rows.get(heap[0][2], heap[0][2])) != heap[0][1]:
            priority, _, right_group, score = heapq.heappop(heap)
            if free_row is not None:
                heapq.heappush(heap, (priority, free_row, right_group, score))
        if not heap or heap[0][:2] > last_keys[group]:
            exhausted.add(group)
        if not heap:
            continue
        priority, match, right_group, score = heap[0]
        if priority == queued_priority:
            chosen.append((row, match, score))
            free_rows[right_group] = next_right.get(match)
            if row not in next_left:
                continue
            row = next_left[row]
        heapq.heappush(queue, (priority, row, group))
    return Matches(*map(np.array, zip(*chosen, strict=True))), np.array(sorted(exhausted), np.int64)
