"""The weights of a query's terms, whose dot product with a document's weights is its score."""

import polars as pl

from polars_tfidf._columns import COUNT
from polars_tfidf._execution import ExecutionStrategy
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._model.state import ModelState
from polars_tfidf._weighting.formulas import BM25


def weighs_queries(state: ModelState) -> bool:
    """Whether queries are weighed as documents. Under BM25, only the documents carry the idf."""
    return not isinstance(state.config.weighting.tf, BM25)


def compute_query_weights(
    state: ModelState, queries: Corpus, strategy: ExecutionStrategy
) -> pl.LazyFrame:
    """Return `doc`, the model's `code` and `weight` for each query and distinct term.

    Every query has a row, and `doc` ascends. Rows with a null `code` do not contribute to a score.
    """
    if weighs_queries(state):
        return state.compute_weights(state.count_terms(queries, strategy))
    counts = strategy.count_terms(queries, state.vocabulary.get_encoder(queries.term_dtype))
    return state.vocabulary.encode_terms(counts.rows, counts).with_columns(weight=COUNT * 1.0)
