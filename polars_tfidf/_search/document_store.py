"""The stored state of a search index: keys, kept columns and term counts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._columns import CODE, HAS_CODE, is_string_dtype, select_columns
from polars_tfidf._execution import (
    ExecutionStrategy,
    TermCounts,
    TermEncoder,
    collect_query,
    factorize_rows,
    factorize_sorted,
)
from polars_tfidf._frame_ops import sort_rows
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import get_common_dtype
from polars_tfidf._matrix.csr import build_token_matrix, sum_duplicates_to_csc
from polars_tfidf._typing import AnyFrame, Array, Matrix
from polars_tfidf._validation import get_column_dtype, is_table

type _Counts = sparse.csc_matrix[Any]


@dataclass(frozen=True, eq=False)
class DocumentStore:
    """An immutable set of documents, from which every statistic of an index is derived."""

    table: pl.DataFrame  # The keys, then the kept columns. Sorted by key, which breaks ties.
    keys: tuple[str, ...]
    terms: pl.Series  # Unsorted and unpruned. Each occurs in some document.
    counts: _Counts  # A row for each row of `table`, and a column for each of `terms`.
    next_id: int = 0  # The ID of the next document without a key.

    @classmethod
    def from_corpus(cls, corpus: Corpus, first_number: int) -> DocumentStore:
        """Count the terms of `corpus`. Documents without keys get IDs from `first_number`."""
        if corpus.keys.doc:
            table, tokens, terms = _build_token_matrix_by_key(corpus)
            next_id = 0
        else:
            tokens, terms = build_token_matrix(corpus)
            next_id = first_number + tokens.shape[0]
            table = pl.select(pl.int_range(first_number, next_id).cast(pl.UInt32))
        names = corpus.keys.doc or ("doc",)
        terms, counts = _drop_unused_terms(terms, sum_duplicates_to_csc(tokens))
        return cls(build_named_frame(table, names), names, terms, counts, next_id)

    @property
    def key_table(self) -> pl.DataFrame:
        return build_named_frame(self.table.get_columns()[: len(self.keys)], self.keys)

    @property
    def kept_columns(self) -> tuple[str, ...]:
        return tuple(self.table.columns[len(self.keys) :])

    def with_kept_columns(self, kept: pl.DataFrame, names: tuple[str, ...]) -> DocumentStore:
        table = build_named_frame([*self.table, *kept], self.keys + names)
        return replace(self, table=table.rechunk())

    def remove_documents(self, keys: pl.DataFrame) -> DocumentStore:
        if not (is_removed := is_in_keys(self.key_table, keys)).any():
            return self
        terms, counts = _drop_unused_terms(self.terms, self.counts[~is_removed])
        # Unlike a filter, a gather drops the nested values of removed rows from the saved file.
        remaining = build_aliased_frame(self.table)[np.flatnonzero(~is_removed)]
        table = build_named_frame(remaining, self.table.columns).rechunk()
        return DocumentStore(table, self.keys, terms, counts, self.next_id)

    def add_documents(self, new: DocumentStore) -> DocumentStore:
        """Merge in the documents of `new`, which replace those with equal keys."""
        old = self.remove_documents(new.key_table)
        table = concat_tables(old.table, new.table)
        for (name, dtype), merged_dtype in zip(old.table.schema.items(), table.dtypes, strict=True):
            if isinstance(dtype, pl.Enum) and not isinstance(merged_dtype, pl.Enum):
                raise ValueError(
                    f"Column {name!r} has a value outside the index's Enum, and a String would "
                    "lose the order. Cast the new column to an Enum of all the categories."
                )
        codes, distinct = factorize_rows(concat_tables(old.terms.to_frame(), new.terms.to_frame()))
        terms = distinct.to_series().alias("term").rechunk()
        sides = zip((old.counts, new.counts), np.split(codes, [len(old.terms)]), strict=True)
        counts = sparse.vstack([_scatter_columns(*side, len(terms)) for side in sides], "csc")
        order = argsort_keys(table[:, : len(self.keys)])
        if not order.is_sorted():
            table = table[order]
            counts = counts[order.to_numpy()]
        counts.sort_indices()  # The postings share the indices, so nothing may sort them later.
        table = build_named_frame(table.rechunk(), self.table.columns)
        return DocumentStore(table, self.keys, terms, counts, new.next_id)

    def aggregate_term_statistics(self) -> pl.DataFrame:
        """Return `total` and `df` per term. The null term's row has the number of `documents`."""
        df = np.pad(np.diff(self.counts.indptr).astype(np.int64), (0, 1))
        total = np.pad(self.counts.T @ np.ones(len(self.table)), (0, 1))
        documents = np.pad([len(self.table)], (len(self.terms), 0))
        terms = self.terms.extend_constant(None, 1)
        statistics = pl.DataFrame({"term": terms, "total": total, "df": df, "documents": documents})
        return statistics if len(self.table) else statistics.clear()

    def to_term_counts(self, *, are_all_kept: bool) -> TermCounts:
        """Return the counts as a long table sorted by `code`, which is an index into `terms`."""
        code = np.arange(len(self.terms), dtype=np.uint32).repeat(np.diff(self.counts.indptr))
        doc = self.counts.indices.astype(np.uint32)
        rows = pl.DataFrame({"doc": doc, "code": code, "count": self.counts.data}).lazy()
        term = pl.lit(self.terms).gather(CODE).alias("term")
        encoder = TermEncoder(decoded_term=term, is_integer=True, is_fixed=are_all_kept)
        is_float = self.counts.dtype.kind == "f"
        return TermCounts(rows, Keys(), encoder, self.terms.dtype, _PostingsStrategy(), is_float)


class _PostingsStrategy(ExecutionStrategy):
    """Keeps rows in the order of the postings, which then need no second sort."""

    def drop_null_terms(self, rows: pl.LazyFrame, *, nulls_last: bool = False) -> pl.LazyFrame:
        return rows.filter(HAS_CODE)  # The matrix has a row for every document regardless.


def _build_token_matrix_by_key(corpus: Corpus) -> tuple[pl.DataFrame, Matrix, pl.Series]:
    """Return the sorted keys, a token matrix with a row for each, and the terms of its columns."""
    rows = collect_query(corpus.rows, corpus.frame)
    ranks, keys = factorize_sorted(rows.select(corpus.keys.aliases))
    order = ranks.argsort(kind="stable")
    starts = ranks[order].searchsorted(np.arange(len(keys) + 1, dtype=ranks.dtype))
    # Tokenizing with the key columns would take a third more memory.
    rows = (rows if pl.Series(ranks).is_sorted() else rows[order]).drop(corpus.keys.aliases)
    tokens, terms = build_token_matrix(replace(corpus, rows=rows.lazy(), keys=Keys()))
    # The rows of a key are contiguous, so dropping the offsets between them merges them.
    offsets = tokens.indptr[starts // len(corpus.column_weights)]
    matrix = sparse.csr_matrix((tokens.data, tokens.indices, offsets), (len(keys), len(terms)))
    return keys.rechunk(), matrix, terms


def _drop_unused_terms(terms: pl.Series, counts: _Counts) -> tuple[pl.Series, _Counts]:
    is_used = np.diff(counts.indptr) > 0
    terms = terms.filter(pl.Series(is_used)).rechunk()
    offsets = counts.indptr[np.append(is_used, True)]
    shape = (counts.shape[0], len(terms))
    return terms, sparse.csc_matrix((counts.data, counts.indices, offsets), shape)


def _scatter_columns(counts: _Counts, indices: Array, column_count: int) -> _Counts:
    """Move the columns of `counts` to `indices` in a matrix of `column_count` columns."""
    sizes = np.zeros(column_count + 1, counts.indptr.dtype)
    sizes[indices + 1] = np.diff(counts.indptr)
    ordered = counts.T[indices.argsort(kind="stable")]
    arrays = (ordered.data, ordered.indices, sizes.cumsum(dtype=sizes.dtype))
    return sparse.csc_matrix(arrays, (counts.shape[0], column_count))


def build_named_frame(values: Iterable[pl.Series], names: Iterable[str]) -> pl.DataFrame:
    """Build a frame with exactly these `names`. Polars' constructor would replace an empty one."""
    frame = build_aliased_frame(values)
    frame.columns = list(names)
    return frame


def build_aliased_frame(values: Iterable[pl.Series]) -> pl.DataFrame:
    """Build a frame with generated names, since Series methods may read a name as a selector."""
    return pl.DataFrame([column.alias(f"column{i}") for i, column in enumerate(values)])


def argsort_keys(keys: pl.DataFrame) -> pl.Series:
    keys = build_aliased_frame(keys)
    return sort_rows(keys.with_row_index("row"), *keys.columns)["row"]


def select_kept_columns(
    frame: pl.DataFrame, doc: tuple[str, ...], keep: tuple[str, ...]
) -> pl.DataFrame:
    """Return the `keep` columns with one row per document, sorted by the key `doc`."""
    kept = build_aliased_frame(map(frame.get_column, keep))
    if not doc:
        return kept
    document_ids, keys = factorize_rows(build_aliased_frame(map(frame.get_column, doc)))
    first_rows = kept.filter(pl.Series(document_ids).is_first_distinct())
    for name, actual, expected in zip(keep, kept, first_rows[document_ids], strict=True):
        if not actual.equals(expected):
            raise ValueError(
                f"Rows with equal {list(doc)} differ in the kept column {name!r}. Give all rows "
                "of a document the same value, or add the column to `doc`."
            )
    return first_rows[argsort_keys(keys)]


def parse_keys(keys: Any, schema: pl.Schema) -> pl.DataFrame:
    """Convert the `keys` argument to a frame with a column for each key column in `schema`."""
    if isinstance(keys, AnyFrame):
        for name in schema:
            get_column_dtype(keys.collect_schema(), name, "It is a key of this index.")
        return collect_query(keys.lazy().select(select_columns(schema.names())), keys)
    if isinstance(keys, pl.Series) and len(schema) == 1:
        return keys.to_frame()
    expected = "a key, a list or Series of keys" if len(schema) == 1 else "a list of tuples"
    error = TypeError(
        f"keys must be {expected}, or a Polars frame, with exact values of {dict(schema)}. "
        "Convert them to that type, time zone and precision first."
    )
    if is_table(keys) or isinstance(keys, Mapping):
        raise error
    is_single = isinstance(keys, str | bytes) or not isinstance(keys, Iterable)
    if len(schema) > 1 and isinstance(keys, tuple):
        is_single = not all(isinstance(key, tuple) for key in keys)
    rows = [(key,) if len(schema) == 1 else key for key in ([keys] if is_single else keys)]
    if not all(isinstance(row, tuple | list) and len(row) == len(schema) for row in rows):
        raise error
    columns = ([row[index] for row in rows] for index in range(len(schema)))
    try:
        return build_aliased_frame(map(_convert_keys, columns, schema.dtypes(), strict=True))
    except TypeError, ValueError, OverflowError, pl.exceptions.PolarsError:
        raise error from None


def _convert_keys(values: list[Any], dtype: pl.DataType) -> pl.Series:
    """Convert `values` to keys of the index's `dtype`, or raise if that would change one."""
    if dtype.is_integer() and any(isinstance(value, int) and value >= 2**63 for value in values):
        return pl.Series(values, dtype=pl.Int128)
    can_infer = is_string_dtype(dtype) or dtype.is_integer() or dtype == pl.Boolean
    keys = pl.Series(values, dtype=None if can_infer else dtype)
    if not _are_equal(values, keys.to_list()):
        raise ValueError(f"A key is not exactly representable as {dtype}.")
    return keys


def _are_equal(left: Any, right: Any) -> bool:
    """Compare nested Python values. NaN equals NaN, as in Polars."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_are_equal(left[k], right[k]) for k in left)
    if isinstance(left, list | tuple | np.ndarray | pl.Series) and isinstance(right, list):
        return len(left) == len(right) and all(map(_are_equal, left, right, strict=True))
    return bool(left == right or (left != left and right != right))


def is_in_keys(table: pl.DataFrame, keys: pl.DataFrame) -> Array:
    """Return whether each row of `table` occurs in `keys`. A null equals a null."""
    row_ids, _ = factorize_rows(concat_tables(table, keys))
    return np.isin(row_ids[: len(table)], row_ids[len(table) :])


def concat_tables(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Concatenate two frames by column position, under generated names."""
    columns = zip(build_aliased_frame(old), build_aliased_frame(new), old.columns, strict=True)
    return build_aliased_frame(_concat_columns(*arguments) for arguments in columns)


def _concat_columns(old: pl.Series, new: pl.Series, name: str) -> pl.Series:
    """Concatenate in the dtype of `old` or `new` if that is lossless, or else in a supertype."""
    if old.dtype == new.dtype:
        return pl.concat([old, new])
    supertype = get_common_dtype(old.dtype, new.dtype, f"{name!r} in the index and in this call")
    values = pl.concat([old.cast(supertype), new.cast(supertype)])
    casts = (values.cast(d, strict=False) for d in (old.dtype, new.dtype) if d != pl.Null)
    return next((cast for cast in casts if cast.cast(supertype).equals(values)), values)
