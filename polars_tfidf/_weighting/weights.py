"""The definition of TF-IDF: weight = tf * idf / norm, for each document and term."""

from dataclasses import dataclass
from typing import Protocol

import polars as pl

from polars_tfidf._columns import COUNT, DF, HAS_CODE, IDF, IS_FIRST, NORM, WEIGHT
from polars_tfidf._execution import TermCounts
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._weighting import formulas
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.pruning import drop_pruned_terms
from polars_tfidf._weighting.statistics import build_corpus_columns

WEIGHT_OUTPUTS = DF.cast(pl.Int64), IDF, WEIGHT  # The columns that weighting adds to the counts.


class Statistics(Protocol):
    """The source of document frequencies and N: the input corpus, or a fitted model."""

    @property
    def idf(self) -> pl.Expr: ...
    def attach_statistics(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame: ...
    def prune_terms(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame: ...


def compute_weights(
    counts: TermCounts, stats: Statistics, weighting: WeightingConfig
) -> pl.LazyFrame:
    """Multiply term frequency by inverse document frequency, and normalize each document."""
    broadcast_per_document = counts.strategy.broadcast_per_document
    weights = (
        broadcast_per_document(counts.rows, **weighting.document_sizes)
        .pipe(stats.attach_statistics, counts)  # Adds df and N.
        .pipe(stats.prune_terms, counts)  # A document that loses every term keeps one row.
        .with_columns(idf=stats.idf)
        .with_columns(weight=(weighting.tf_formula * IDF).fill_null(0))
    )
    if weighting.norm is None:
        return weights
    norm = weighting.build_norm_formula(counts.is_fractional)
    return broadcast_per_document(weights, norm=norm).with_columns(WEIGHT / NORM)


@dataclass(frozen=True)
class CorpusStatistics:
    """The statistics of the input corpus, computed as windows over its counts."""

    weighting: WeightingConfig
    tokenizer: Tokenizer | None = None

    @property
    def idf(self) -> pl.Expr:
        return self.weighting.idf_formula

    def attach_statistics(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
        groups = counts.keys.group_aliases
        corpus = build_corpus_columns(groups, documents=IS_FIRST, tokens=COUNT, pairs=HAS_CODE)
        rows = rows.with_columns(df=formulas.df(term="code", count=None, by=groups))
        return rows.with_columns(**{name: corpus[name] for name in self.weighting.corpus_columns})

    def prune_terms(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
        return drop_pruned_terms(rows, counts, self.weighting, self.tokenizer)
