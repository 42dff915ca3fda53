"""Tie-breaking in favor of equal texts: "James Martin" has the vector of "Martin James"."""

import numpy as np
import polars as pl

from polars_tfidf._execution import factorize_rows
from polars_tfidf._similarity.duplicates import count_earlier_duplicates, expand_to_duplicates
from polars_tfidf._similarity.products import Matches, rank_within_runs
from polars_tfidf._similarity.records import TRIGRAMS, Records
from polars_tfidf._typing import Array

# The labels of the left rows and of the right rows. Equal rows share one, and -1 equals nothing.
type Labels = tuple[Array, Array]


def label_equal_texts(records: Records) -> list[Labels]:
    """Label the identical texts, and then those that differ only in case, accents or punctuation.

    Rows that share a label have equal vectors, so no pair scores higher for either of them. Only
    rows that can tie with another text are labeled.
    """
    left_count = records.left.shape[0]
    hashes = _hash_vectors(records)
    _, classes, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    left_sizes = np.bincount(classes[:left_count], minlength=len(sizes))
    # A missing value ties with every other value, so then even a single pair needs labels.
    can_tie = (left_sizes > 0) & (left_sizes < sizes) & ((sizes > 2) | records.has_missing)
    rows = np.flatnonzero(can_tie[classes] & (hashes != 0))
    if not len(rows):
        return []
    first = records.columns[0]
    texts = {f"text{i}": column.text[rows] for i, column in enumerate(records.columns)}
    keys = pl.DataFrame({"class": classes[rows], **texts})
    keys = keys.hstack([first.rows[name][rows] for name in first.source.groups])
    identical, distinct = factorize_rows(keys)
    # It takes two texts with one vector for the first level to matter, and three for the second.
    variant_count = 3 if records.has_missing else np.bincount(distinct["class"]).max()
    levels = [identical] if variant_count > 1 else []
    if variant_count > 2:
        strings = [name for name in texts if keys.schema[name] == pl.String]
        normalized = distinct.with_columns(map(_normalize_column, strings))
        levels.append(factorize_rows(normalized)[0][identical])
    labels = np.full((len(levels), len(hashes)), -1, np.int64)
    labels[:, rows] = np.reshape(levels, (-1, len(rows)))
    return [(level[:left_count], level[left_count:]) for level in labels]


def _normalize_column(name: str) -> pl.Expr:
    """Return the column `name` without case, accents, punctuation and spaces."""
    text = TRIGRAMS.normalize_text(pl.col(name))
    return text.str.replace_all(r"\s", "").fill_null("").alias(name)


def _hash_vectors(records: Records) -> Array:
    """Project each row on a random direction. Rounding absorbs the error of proportional counts."""
    generator = np.random.default_rng(0)
    projections = np.zeros(len(records.columns[0].rows))
    for column in records.columns:
        direction = generator.random(column.left.shape[1])
        projections += np.concatenate([column.left @ direction, column.right @ direction])
    return projections.round(9)


def pair_by_label(left_labels: Array, right_labels: Array, k: int) -> Matches:
    """Pair each left index with the first `k` right indices that have its label."""
    right = np.flatnonzero(right_labels >= 0)
    right = right[count_earlier_duplicates(right_labels[right]) < k]
    left = np.flatnonzero(np.isin(left_labels, right_labels[right]))
    members = Matches(right_labels[right], right, np.zeros(len(right)))
    pairs = expand_to_duplicates(members, left_labels[left])
    return pairs._replace(query=left[pairs.query])


def promote_equal_texts(matches: Matches, text_labels: list[Labels], k: int) -> Matches:
    """Rank the equal texts of each matched left row first, and keep `k` matches."""
    if not text_labels:
        return matches
    is_labeled = text_labels[0][0][matches.query] >= 0
    labeled = matches.take(is_labeled)
    best = labeled.take(rank_within_runs(labeled.query) == 0)
    chunks = []
    for left_labels, right_labels in text_labels:
        index, match, _ = pair_by_label(left_labels[best.query], right_labels, k)
        chunks.append(Matches(best.query[index], match, best.score[index]))
    ranked = Matches.concat([*chunks, labeled])
    ranked = ranked.take(np.sort(np.unique(ranked.query << 32 | ranked.match, True)[1]))
    ranked = Matches.concat([ranked, matches.take(~is_labeled)])
    order = ranked.query.argsort(kind="stable")
    return ranked.take(order[rank_within_runs(ranked.query[order]) < k])
