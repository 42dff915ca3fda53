"""Weighting of an index's documents and queries, and ranking by their dot product."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._columns import CODE, DOC, WEIGHT
from polars_tfidf._execution import select_text_strategy
from polars_tfidf._input.corpus import read_corpus
from polars_tfidf._matrix.csr import collect_weight_matrix
from polars_tfidf._model.state import ModelConfig, ModelState
from polars_tfidf._search.document_store import DocumentStore
from polars_tfidf._search.queries import (
    encode_single_query,
    extract_query_terms,
    rewrites_queries,
    simplify_tokenizer,
    split_ascii_query,
)
from polars_tfidf._search.query_weights import compute_query_weights, weighs_queries
from polars_tfidf._similarity.explanation import explain_scores
from polars_tfidf._similarity.top_k import TopKIndex
from polars_tfidf._tokenizers import Tokenizer, Tokens
from polars_tfidf._typing import Array, Matrix

_MAX_DICT_TERMS = 500_000  # A Python dict takes about 100 bytes per term.


class Scorer:
    """The model and the inverted index that are derived from a `DocumentStore`."""

    def __init__(self, documents: DocumentStore, config: ModelConfig, *, allow_empty: bool) -> None:
        statistics = documents.aggregate_term_statistics()
        self.state = ModelState.from_statistics(statistics, config, allow_empty, sort=False)
        self._terms = self.state.table["term"]
        self._index = TopKIndex(_build_postings(documents, self.state).T)  # Not a copy.
        self._weighs_queries = weighs_queries(self.state)
        self._rewrites_queries = rewrites_queries(config.text, config.tokenizer)

    def weigh_queries(self, texts: pl.Series) -> Matrix:
        """Return a row for each query, with one entry per distinct term."""
        state = self.state
        tokenizer = state.config.tokenizer
        assert tokenizer is not None
        if self._rewrites_queries and state.config.text is not None and texts.dtype == pl.String:
            texts = extract_query_terms(texts, state.config.text, tokenizer)
            tokenizer = Tokens()
        is_text = texts.dtype == pl.String and not tokenizer.reads_lists
        if is_text and len(texts) == 1 and not self._weighs_queries:
            counts = Counter(self._encode_query(texts[0] or "", tokenizer))
            values = np.fromiter(counts.values(), float)
            entries = (values, np.fromiter(counts, np.int32), np.array([0, len(counts)], np.int32))
            return sparse.csr_matrix(entries, (1, len(self._terms)))

        encoder = None if tokenizer.reads_lists else state.vocabulary.get_encoder(pl.String())
        corpus = read_corpus(texts.to_frame("text"), "text", None, None, tokenizer)
        if is_text:
            joined = texts.alias("text").str.join(" ").item()
            corpus = replace(corpus, tokenizer=simplify_tokenizer(tokenizer, joined))
        strategy = select_text_strategy(corpus)
        if encoder and not self._weighs_queries:  # The matrix sums the repeated terms.
            terms = strategy.tokenize(strategy.assign_document_ids(corpus), corpus, encoder)
            weights = terms.with_columns(weight=1.0)
        else:
            weights = compute_query_weights(state, corpus, strategy)
        matrix = collect_weight_matrix(weights, strategy, len(self._terms))
        matrix.sum_duplicates()
        return matrix

    def _encode_query(self, text: str, tokenizer: Tokenizer) -> list[int]:
        """Return the codes of the in-vocabulary terms of `text`."""
        words = split_ascii_query(text, tokenizer) if len(self._terms) <= _MAX_DICT_TERMS else None
        if words is not None:
            return [self._codes[word] for word in words if word in self._codes]
        encoder = self.state.vocabulary.get_encoder(pl.String())
        assert encoder is not None
        return encode_single_query(text, tokenizer, encoder)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self._terms.to_list(), range(len(self._terms)), strict=True))

    def find_top_k(self, queries: Matrix, k: int, is_allowed: Array | None) -> list[pl.Series]:
        """Return the columns `query`, `match`, `score` and `rank`, among the allowed documents."""
        if queries.shape[0] == 1:
            return self._index.search_single(queries, k, is_allowed=is_allowed).to_columns()
        if is_allowed is None:
            return self._index.find_top_k(queries, k, None).get_columns()
        rows = np.flatnonzero(is_allowed)
        terms = np.unique(queries.indices)
        index = TopKIndex(self._index.postings[terms].T[rows])
        query, match, score, rank = index.find_top_k(queries.T[terms].T, k, None)
        return [query, pl.Series("match", rows[match.to_numpy()]), score, rank]

    def explain(self, queries: Matrix, query: pl.Series, match: pl.Series) -> pl.Series:
        """Return each hit's terms with their contributions to its score, largest first."""
        return explain_scores(queries, self._weights, query, match, self._terms)

    @cached_property
    def _weights(self) -> Matrix:
        return self._index.postings.T.tocsr()


def _build_postings(documents: DocumentStore, state: ModelState) -> Matrix:
    """Return the weights, with a row for each term of `state` and a column for each document."""
    are_all_kept = state.table["term"].equals(documents.terms)
    counts = documents.to_term_counts(are_all_kept=are_all_kept)
    weights = state.compute_weights(counts)
    shape = (len(state.table), len(documents.table))
    if are_all_kept:  # The postings then share the index arrays of the counts.
        values = counts.strategy.collect(weights.select(WEIGHT)).to_series().to_numpy(writable=True)
        return sparse.csr_matrix((values, documents.counts.indices, documents.counts.indptr), shape)
    entries = counts.strategy.collect(weights.select(CODE, DOC, WEIGHT))
    code, doc, weight = map(pl.Series.to_numpy, entries)
    return sparse.csr_matrix((weight, (code, doc)), shape)
