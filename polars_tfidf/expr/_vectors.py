"""Sparse vectors for a vector database, indexed by a hash of each term."""

import zlib
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import polars as pl

from polars_tfidf._columns import CODE, DOC, HAS_CODE, WEIGHT
from polars_tfidf._execution import pack_document_and_code, select_text_strategy
from polars_tfidf._frame_ops import group_by_sorted
from polars_tfidf._model.model import Model, get_model_state
from polars_tfidf._model.state import ModelState
from polars_tfidf._search.query_weights import compute_query_weights
from polars_tfidf._typing import Text
from polars_tfidf.expr._adapter import TextWeights, Weighter, map_rows

_INDICES = pl.col("indices")
_VALUES = pl.col("values")
_FIELDS = pl.col("indices", "values")


def encode_document(text: Text, *, model: Model) -> pl.Expr:
    """Return each row's weights as a sparse vector, for a vector database.

    The dtype is `Struct(indices: List(UInt32), values: List(Float32))`. A term's index is
    `zlib.crc32(str(term).encode("utf-8"))`, so it is the same for every model. Indices are sorted
    and unique: the weights of terms whose hashes collide are summed. Out-of-vocabulary terms and
    zeros are omitted, and a null text gives a null.

    Parameters
    ----------
    text
        As for `tfidf`. A string is a column name.
    model
        The vocabulary and weighting. For BM25, fit it with `**pt.presets.BM25`. The values include
        the idf, so the database must not apply its own.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["fox", ""]})
    >>> frame.select(pt.expr.encode_document("text", model=pt.fit(frame))).to_series().to_list()
    [{'indices': [262201574], 'values': [1.0]}, {'indices': [], 'values': []}]
    """
    return _encode_rows(text, model, is_query=False)


def encode_query(text: Text, *, model: Model) -> pl.Expr:
    """Return each row's query as a sparse vector, with the dtype and indices of `encode_document`.

    The dot product of the two is the value of `score_query`, unless hashes collide. Under BM25 the
    values are the term counts, and under other weightings they are the weights of a document.

    Parameters
    ----------
    text
        The queries, as for `tfidf`. A string is a column name, so pass a single query in `pl.lit`.
        If an expression rewrote the documents' text, apply it to the queries too.
    model
        The model that encoded the documents.

    Examples
    --------
    >>> model = pt.fit(pl.DataFrame({"text": ["red fox"]}), **pt.presets.BM25)
    >>> pl.select(pt.expr.encode_query(pl.lit("fox, old fox"), model=model)).item()
    {'indices': [262201574], 'values': [2.0]}
    """
    return _encode_rows(text, model, is_query=True)


@dataclass(frozen=True)
class _HashedModel:
    """A model's `state`, and the hash of the term of each of its codes."""

    state: ModelState
    hashes: pl.Series


_HASHED_MODELS: WeakKeyDictionary[ModelState, _HashedModel] = WeakKeyDictionary()


def _hash_terms(state: ModelState) -> _HashedModel:
    """Hash the terms, once per model, and renumber their codes in hash order.

    Weights that are ordered by code then need no sort, which saves up to 38% of `encode_document`.
    """
    if state not in _HASHED_MODELS:
        values = [zlib.crc32(str(term).encode()) for term in state.table["term"].to_list()]
        hashes = pl.Series(values, dtype=pl.UInt32)
        order = hashes.arg_sort()
        reordered = replace(state, table=state.table[order])
        _HASHED_MODELS[state] = _HashedModel(reordered, hashes[order])
    return _HASHED_MODELS[state]


def _encode_rows(text: Text, model: Model, *, is_query: bool) -> pl.Expr:
    hashed = _hash_terms(get_model_state(model))
    weighter = replace(Weighter.from_arguments(model), state=hashed.state)

    def compute_vectors(batch: pl.DataFrame, text_weights: TextWeights) -> pl.Series:
        corpus = weighter.read_corpus(batch, text_weights)
        strategy = select_text_strategy(corpus)
        if is_query:
            weights = compute_query_weights(hashed.state, corpus, strategy)
        else:
            weights, _ = weighter.compute_weights(corpus)
        # A row with a null code is a zero, which keeps a document that has no terms.
        indices = pl.lit(hashed.hashes).gather(CODE).fill_null(0)
        entries = strategy.collect(weights.select(DOC, indices=indices, values=WEIGHT * HAS_CODE))
        rows = _sort_and_sum(entries).cast({"values": pl.Float32})
        vectors = group_by_sorted(rows, "doc").agg(_FIELDS.filter(_VALUES != 0))
        return strategy.collect(vectors.select(pl.struct(_FIELDS))).to_series()

    return map_rows(compute_vectors, weighter, text)


def _sort_and_sum(entries: pl.DataFrame) -> pl.LazyFrame:
    """Sort each document's entries by index, and sum the values of equal indices."""
    doc = entries["doc"]
    indices = entries["indices"]
    if ((indices[:-1] < indices[1:]) | (doc[:-1] < doc[1:])).all():
        return entries.lazy()
    ordered = entries.lazy().with_columns(key=pack_document_and_code(_INDICES)).sort("key")
    return group_by_sorted(ordered, "key").agg(DOC.first(), _INDICES.first(), _VALUES.sum())
