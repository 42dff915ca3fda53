"""The vectors of two tables whose rows are compared column by column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._execution import collect_query, factorize_rows
from polars_tfidf._model.state import ModelState
from polars_tfidf._similarity.prefix_filter import score_pairs
from polars_tfidf._similarity.products import Matches
from polars_tfidf._similarity.top_k import estimate_rounding_error
from polars_tfidf._similarity.vectorization import StackedTexts
from polars_tfidf._tokenizers import Chars
from polars_tfidf._typing import Array, Matrix
from polars_tfidf._weighting.config import WeightingConfig

TRIGRAMS = Chars(within_words=True, fold=True, strip_punctuation=True)
MISSING_SCORE = 0.5  # The score of a column in which either row has no terms.


@dataclass(frozen=True)
class TextColumn:
    """One compared column. `rows` has the left rows, then the right rows."""

    rows: pl.DataFrame
    source: StackedTexts
    left: Matrix
    right: Matrix
    weight: float

    @classmethod
    def from_texts(
        cls,
        texts: StackedTexts,
        weighting: WeightingConfig | ModelState,
        left_count: int,
        weight: float,
    ) -> TextColumn:
        rows = collect_query(texts.rows)
        vectors = replace(texts, rows=rows.lazy()).build_vectors(weighting)
        return cls(rows, texts, vectors[:left_count], vectors[left_count:], weight)

    @cached_property
    def text(self) -> pl.Series:
        """Each row's text or token list, with pooled columns concatenated."""
        names = list(self.source.column_weights)
        if len(names) == 1:
            return self.rows[names[0]]
        if self.source.tokenizer.reads_lists:
            return self.rows.select(pl.concat_list(pl.col(names).fill_null([]))).to_series()
        return self.rows.select(pl.concat_str(names, separator=" ", ignore_nulls=True)).to_series()

    @cached_property
    def has_terms(self) -> Array:
        return np.concatenate([np.diff(self.left.indptr), np.diff(self.right.indptr)]) > 0

    def find_missing(self, pairs: Matches) -> Array:
        """Return, for each pair, whether either row has no terms."""
        has_terms = self.has_terms[pairs.query] & self.has_terms[self.left.shape[0] :][pairs.match]
        return np.logical_not(has_terms)

    def compute_scores(self, pairs: Matches) -> Array:
        """Return the cosine similarity of each pair, or `MISSING_SCORE`."""
        scores = multiply_pairs(self.left, self.right, pairs)
        scores[self.find_missing(pairs)] = MISSING_SCORE
        return scores


@dataclass(frozen=True)
class Records:
    """Vectors whose dot product is the weighted mean of the scores of `columns`."""

    columns: Sequence[TextColumn]
    left: Matrix
    right: Matrix
    has_missing: bool = False  # Whether a row has terms in some columns only.

    @classmethod
    def from_columns(cls, columns: Sequence[TextColumn]) -> Records:
        first = columns[0]
        if len(columns) == 1:
            return cls(columns, first.left, first.right)
        blocks = [(c.left * c.weight**0.5, c.right * c.weight**0.5) for c in columns]
        blocks += _build_missing_indicators(columns)
        left, right = (
            sparse.csr_matrix(sparse.hstack(side, "csr")) for side in zip(*blocks, strict=True)
        )
        return cls(columns, left, right, len(blocks) > len(columns))


def multiply_pairs(left: Matrix, right: Matrix, pairs: Matches) -> Array:
    """Return the dot product of each pair. One within rounding error of 1 is exactly 1."""
    scores = score_pairs(left, right, pairs, -np.inf).score
    scores[abs(scores - 1) < estimate_rounding_error(left)] = 1
    return scores


def _build_missing_indicators(columns: Sequence[TextColumn]) -> list[tuple[Matrix, Matrix]]:
    """Return left and right features whose products add `MISSING_SCORE` for a missing value.

    One feature pairs a missing left value with any right value, and another a present left value
    with a missing right value. Each group has its own features. A row without terms has none.
    """
    first = columns[0]
    groups = first.rows.select(first.source.groups)
    group_ids = factorize_rows(groups)[0] if groups.width else np.zeros(len(first.rows), int)
    is_left = np.arange(len(group_ids)) < first.left.shape[0]
    has_terms = np.any([column.has_terms for column in columns], axis=0)
    blocks = []
    for column in columns:
        is_missing = has_terms & ~column.has_terms
        for missing_rows, other_rows in (
            (is_missing & is_left, has_terms & ~is_left),
            (is_missing & ~is_left, column.has_terms & is_left),
        ):
            if missing_rows.any():
                values = (missing_rows + MISSING_SCORE * other_rows) * column.weight**0.5
                rows = np.flatnonzero(values)
                shape = (len(values), int(group_ids.max()) + 1)
                block = sparse.csr_matrix((values[rows], (rows, group_ids[rows])), shape)
                blocks.append((block[is_left], block[~is_left]))
    return blocks
