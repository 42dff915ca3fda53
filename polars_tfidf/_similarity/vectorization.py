"""Conversion of text columns to unit vectors, and the column handling of two-table calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._columns import CODE, DOC, HAS_CODE, TEXT, WEIGHT
from polars_tfidf._execution import TermCounts, collect_query, factorize_rows, select_text_strategy
from polars_tfidf._input.corpus import Corpus, read_corpus
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import get_common_dtype
from polars_tfidf._matrix.csr import build_csr
from polars_tfidf._model.state import ModelState
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import AnyFrame, Array, Matrix
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.weights import CorpusStatistics, compute_weights


def normalize_rows(matrix: Matrix) -> Matrix:
    """Scale each row to unit norm in place, so that dot products are cosines."""
    matrix.eliminate_zeros()
    sizes = np.diff(matrix.indptr)
    starts = matrix.indptr[:-1][sizes > 0]
    sizes = sizes[sizes > 0]
    # Dividing by the largest weight first keeps the squares from overflowing or underflowing.
    matrix.data /= np.maximum.reduceat(abs(matrix.data), starts).repeat(sizes)
    matrix.data /= np.sqrt(np.add.reduceat(matrix.data**2, starts)).repeat(sizes)
    return matrix


def cast_to_common_groups(left: Keys, right: Keys) -> list[pl.Expr]:
    """Return expressions that cast the `by` columns of either table to a common dtype."""
    columns = zip(left.group_aliases, left.by, left.dtypes, right.dtypes, strict=False)
    return [
        pl.col(alias).cast(get_common_dtype(left_dtype, right_dtype, f"{name!r} in left and right"))
        for alias, name, left_dtype, right_dtype in columns
    ]


def get_right_column_names(
    names: Sequence[str], left_names: set[str], suffix: str = "_right"
) -> dict[str, str]:
    """Map each of the right table's `names` to a unique name in the result."""
    used_names = {*left_names, *names}
    mapping = {name: name for name in names}
    for name in names:
        while name in left_names and mapping[name] in used_names:
            mapping[name] += suffix
        used_names.add(mapping[name])
    return mapping


@dataclass(frozen=True)
class StackedTexts:
    """The text and group columns of one or two frames, concatenated under internal names."""

    rows: pl.LazyFrame
    column_weights: dict[str, float]  # The count multiplier of each text column.
    groups: list[str]
    tokenizer: Tokenizer

    @classmethod
    def from_corpora(cls, *corpora: Corpus) -> StackedTexts:
        first = corpora[0]
        get_common_dtype(first.term_dtype, corpora[-1].term_dtype, "the tokens in left and right")
        groups = cast_to_common_groups(first.keys, corpora[-1].keys)
        frames = []
        column_weights: dict[str, float] = {}
        for corpus in corpora:
            # Two columns are stacked only if their weights are equal. Nulls fill the others.
            weights = corpus.column_weights
            names = [f"text {w}, {weights[:i].count(w)}" for i, w in enumerate(weights)]
            column_weights |= dict(zip(names, weights, strict=True))
            texts = [TEXT.gather_every(len(names), i).alias(name) for i, name in enumerate(names)]
            rows = corpus.prepare_text(corpus.rows)
            frames.append(rows.select(*(key.gather_every(len(names)) for key in groups), *texts))
        rows = pl.concat(frames, how="diagonal_relaxed")
        return cls(rows, column_weights, first.keys.group_aliases, first.tokenizer)

    def bind_weighting(self, weighting: WeightingConfig) -> WeightingConfig:
        """Validate `weighting` against these texts, and bind its vocabulary to their terms."""
        return weighting.bind_corpus(self._read_corpus(self.rows))

    def build_vectors(self, weighting: WeightingConfig | ModelState) -> Matrix:
        """Build unit vectors, such that equal texts have a cosine of 1 under every weighting.

        A residual column, shared only by texts with equal term counts, holds the norm of the
        pruned rare terms, or 1 if no term has a weight. Groups share no column.
        """
        rows = collect_query(self.rows)
        by_count = len(weighting.config.by if isinstance(weighting, ModelState) else self.groups)
        corpus = self._read_corpus(rows, self.groups[:by_count])
        counts = select_text_strategy(corpus).count_terms(corpus)
        group_ids = factorize_rows(rows[self.groups])[0] if self.groups else None

        weights = self._collect_weights(counts, weighting)
        residuals = np.zeros(len(rows))
        if isinstance(weighting, WeightingConfig) and weighting.has_pruning:
            # Terms above max_df are meant to be ignored, as stop words are.
            max_df = weighting.max_df if weighting.vocabulary is None else 1.0
            config = replace(weighting, min_df=1, max_df=max_df, max_features=None, vocabulary=None)
            rare = self._collect_weights(counts, config).join(weights, ["doc", "code"], "anti")
            np.hypot.at(residuals, rare["doc"].to_numpy(), rare["weight"].to_numpy())
        matrix = _build_grouped_matrix(weights, group_ids, len(rows))
        del weights
        residuals[(residuals == 0) & (np.diff(matrix.indptr) == 0)] = 1

        if len(indices := np.flatnonzero(residuals)):
            corpus = self._read_corpus(rows[indices])
            terms = select_text_strategy(corpus).count_terms(corpus).rows.filter(HAS_CODE)
            bag_of_words = pl.struct("code", "count").sort()
            bags = collect_query(terms.group_by(DOC).agg(code=bag_of_words).sort(DOC))
            if len(indices := indices[bags["doc"].to_numpy()]):
                bags = bags.with_columns(doc=indices, weight=residuals[indices])
                residual_matrix = _build_grouped_matrix(bags, group_ids, len(rows))
                matrix = sparse.hstack([matrix, residual_matrix], "csr")
        return normalize_rows(matrix)

    def _read_corpus(self, rows: AnyFrame, by: Sequence[str] = ()) -> Corpus:
        return read_corpus(rows, self.column_weights, None, by, self.tokenizer, use_row_index=True)

    def _collect_weights(
        self, counts: TermCounts, weighting: WeightingConfig | ModelState
    ) -> pl.DataFrame:
        """Return `doc`, `code` and `weight` for the nonzero weights."""
        if isinstance(weighting, ModelState):
            weights = weighting.compute_weights(counts)
        else:
            config = replace(weighting, norm=None)
            weights = compute_weights(counts, CorpusStatistics(config, self.tokenizer), config)
        return counts.strategy.collect(weights.filter(WEIGHT != 0).select(DOC, CODE, WEIGHT))


def _build_grouped_matrix(entries: pl.DataFrame, group_ids: Array | None, row_count: int) -> Matrix:
    """Build a matrix with a column for each distinct pair of group and `code`."""
    terms = entries.select(CODE)
    if group_ids is not None:
        terms = terms.with_columns(group=group_ids[entries["doc"].to_numpy()])
    columns, distinct = factorize_rows(terms)
    matrix = build_csr(entries.with_columns(code=columns), len(distinct), sort_indices=True)
    matrix.resize(row_count, len(distinct))  # type: ignore[call-arg, arg-type]
    return matrix
