"""Conversion of a long table to a sparse or dense document-term matrix."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypedDict, Unpack, overload

import numpy as np
import polars as pl
lazy from scipy.sparse import csr_matrix

from polars_tfidf._assertions import attach_assertion, build_assertion
from polars_tfidf._columns import HAS_TERM, ROW, TERM, select_column
from polars_tfidf._dependencies import require_extra
from polars_tfidf._execution import collect_query, factorize_keys, factorize_rows, factorize_sorted
from polars_tfidf._frame_ops import group_by_sorted, join_left
from polars_tfidf._input.keys import (
    Keys,
    assert_one_document_per_key,
    format_duplicate_weight_message,
)
from polars_tfidf._input.terms import cast_terms, parse_terms, select_decoded_term
from polars_tfidf._typing import AnyFrame, Array, Names
from polars_tfidf._validation import check_bool, get_numeric_dtype, get_schema, get_term_dtype

MAX_DENSE_CELLS = 500_000_000
_SIZE_MESSAGE = (
    f"A dense matrix can have at most {MAX_DENSE_CELLS:,} cells. "
    "Use pt.to_sparse, or keep fewer terms with `max_features` or `min_df`."
)
_VALUE = pl.col("value")
_CELL = pl.col("cell")  # The row-major index of a matrix cell.


class Sparse(NamedTuple):
    """A SciPy CSR matrix, the key of each of its rows, and the term of each of its columns.

    Examples
    --------
    >>> pt.to_sparse(pt.tfidf(pl.DataFrame({"text": ["red fox", "red"]})))
    Sparse(2 documents by 2 terms, 3 entries, keys=['doc'])
    """

    matrix: "csr_matrix[Any]"  # noqa: UP037 (NamedTuple would evaluate it, and import SciPy)
    docs: pl.DataFrame
    terms: pl.Series

    def __repr__(self) -> str:
        shape = "{} documents by {} terms".format(*self.matrix.shape)
        return f"Sparse({shape}, {self.matrix.nnz} entries, keys={self.docs.columns})"


def to_sparse(
    table: AnyFrame,
    *,
    doc: Names | None = None,
    by: Names | None = None,
    value: str = "weight",
    terms: Iterable[Any] | None = None,
) -> Sparse:
    """Return the document-term matrix of `to_wide` in CSR format. Needs the `sparse` extra.

    Examples
    --------
    >>> counts = pt.count_terms(pl.DataFrame({"text": ["red fox red", ""]}))
    >>> matrix, docs, terms = pt.to_sparse(counts, value="count")
    >>> matrix.toarray().tolist(), docs["doc"].to_list(), terms.to_list()
    ([[1, 2], [0, 0]], [0, 1], ['fox', 'red'])
    """
    require_extra("sparse")
    cells, keys, terms = parse_cells(table, doc, by, value, terms, check_duplicate_terms=False)
    docs, terms, (rows, columns, values) = _factorize_cells(cells, keys, terms, table)
    matrix = csr_matrix((values, (rows, columns)), shape=(len(docs), len(terms)))
    if value == "weight" and matrix.nnz < len(values):  # SciPy has summed duplicate pairs.
        raise ValueError(format_duplicate_weight_message(keys))
    return Sparse(matrix, docs, terms)


class _ColumnNames(TypedDict, total=False):
    doc: Names | None
    by: Names | None
    value: str


@overload
def to_wide(
    table: AnyFrame, *, terms: None = ..., transpose: bool = ..., **names: Unpack[_ColumnNames]
) -> pl.DataFrame: ...
@overload
def to_wide(
    table: pl.DataFrame,
    *,
    terms: Iterable[Any],
    transpose: bool = ...,
    **names: Unpack[_ColumnNames],
) -> pl.DataFrame: ...
@overload
def to_wide(
    table: pl.LazyFrame, *, terms: Iterable[Any], **names: Unpack[_ColumnNames]
) -> pl.LazyFrame: ...
@overload
def to_wide(
    table: pl.LazyFrame, *, terms: Iterable[Any], transpose: bool, **names: Unpack[_ColumnNames]
) -> AnyFrame: ...
def to_wide(
    table: AnyFrame,
    *,
    doc: Names | None = None,
    by: Names | None = None,
    value: str = "weight",
    terms: Iterable[Any] | None = None,
    transpose: bool = False,
) -> AnyFrame:
    """Pivot a long table into the document-term matrix. Rows are sorted by key; absent is 0.

    Parameters
    ----------
    table, doc, by
        A long table and its keys: by default the column `doc`, or else those before `term`.
    value
        The column that fills the cells. Duplicate pairs are summed, but an error for `weight`.
    terms
        The terms to show, in order; by default all, sorted. Given these, a lazy table stays
        lazy unless it is transposed. A term named like a key gets the suffix `_term`.
    transpose
        Return one row per term and one column per document instead.

    Examples
    --------
    >>> counts = pt.count_terms(pl.DataFrame({"text": ["red fox red", ""]}))
    >>> pt.to_wide(counts, value="count").to_dicts()
    [{'doc': 0, 'fox': 1, 'red': 2}, {'doc': 1, 'fox': 0, 'red': 0}]
    """
    check_bool("transpose", transpose)
    cells, keys, terms = parse_cells(table, doc, by, value, terms, check_duplicate_terms=False)
    if isinstance(table, pl.LazyFrame) and terms is not None and not transpose:
        names = _make_column_names(terms, keys.names, "_term")
        return pivot_lazily(cells, keys, terms, names, allow_duplicates=value != "weight")

    docs, terms, (doc_indices, term_indices, values) = _factorize_cells(cells, keys, terms, table)
    check_dense_size(len(docs), len(terms))
    if transpose:
        labels = terms.to_frame()
        names = _make_column_names(format_key_labels(docs, "_"), ["term"], "_doc")
        offsets = doc_indices.astype(np.int64) * len(terms) + term_indices
    else:
        labels = docs
        names = _make_column_names(terms, keys.names, "_term")
        offsets = term_indices.astype(np.int64) * len(docs) + doc_indices
    if value == "weight" and pl.Series(offsets).n_unique() < len(offsets):
        raise ValueError(format_duplicate_weight_message(keys))
    return labels.hstack(build_dense_columns(names, len(labels), offsets, values))


def check_dense_size(document_count: int, term_count: int) -> None:
    """Raise if a dense matrix of this shape would have more than `MAX_DENSE_CELLS` cells."""
    if document_count * term_count > MAX_DENSE_CELLS:
        raise ValueError(f"{document_count:,} documents by {term_count:,} terms: {_SIZE_MESSAGE}")


def build_dense_columns(
    names: Sequence[str], row_count: int, offsets: Array, values: Array
) -> list[pl.Series]:
    """Return columns of zeros, with `values` added at the column-major `offsets`."""
    dense = np.zeros((len(names), row_count), values.dtype)  # Each result column is contiguous.
    np.add.at(dense.ravel(), offsets, values)
    return list(map(pl.Series, names, dense, strict=True))


def parse_cells(
    table: AnyFrame,
    doc: Names | None,
    by: Names | None,
    value: str,
    terms: Iterable[Any] | None,
    *,
    check_duplicate_terms: bool = True,
) -> tuple[pl.LazyFrame, Keys, pl.Series | None]:
    """Return a query of key aliases, `term` and `value`, the keys, and the parsed `terms`."""
    schema = get_schema(table)
    keys = Keys.from_long_table(schema, doc, by, "term", require_single_key=False)
    term_dtype = get_term_dtype(schema)
    values = select_values(schema, value)
    cells = assert_one_document_per_key(
        table, keys, value, check_duplicate_terms=check_duplicate_terms
    )
    cells = cells.select(*keys.aliased_columns, term=select_decoded_term(term_dtype), value=values)
    if terms is None:
        return cells, keys, None
    return cells, keys, cast_terms(parse_terms(terms, "terms"), term_dtype, "terms")


def select_values(schema: pl.Schema, name: str) -> pl.Expr:
    """Select the numeric column `name` as a 64-bit type, with 0 for null."""
    dtype = get_numeric_dtype(schema, name, 'Pass a numeric column, as in value="count".')
    return select_column(name).cast(pl.Int64 if dtype.is_integer() else pl.Float64).fill_null(0)


def _factorize_cells(
    cells: pl.LazyFrame, keys: Keys, terms: pl.Series | None, source: AnyFrame
) -> tuple[pl.DataFrame, pl.Series, tuple[Array, Array, Array]]:
    """Return the sorted keys, the terms, and each cell's row index, column index and value."""
    is_kept = HAS_TERM if terms is None else TERM.is_in(pl.lit(terms.implode())).fill_null(False)
    table = collect_query(cells.with_columns(is_kept=is_kept), source)
    rows, docs = factorize_keys(table.select(keys.aliases))
    if not (mask := table["is_kept"]).all():
        table = table.select("term", "value").filter(mask)
        rows = rows[mask.to_numpy()]
    if terms is None:
        columns, distinct = factorize_sorted(table.select(TERM))
        terms = distinct.to_series()
    else:
        columns = factorize_rows(pl.concat([terms, table["term"]]).to_frame())[0][len(terms) :]
    return docs.select(keys.columns), terms, (rows, columns, table["value"].to_numpy())


def pivot_lazily(
    cells: pl.LazyFrame,
    keys: Keys,
    terms: pl.Series,
    names: Sequence[str],
    *,
    allow_duplicates: bool,
    include_keys: bool = True,
) -> pl.LazyFrame:
    """Pivot `cells`, as from `parse_cells`, into one column per term, with the given `names`.

    The time is linear in the result, whereas `LazyFrame.pivot` reads every row once per term.
    """
    cells = cells.cache()
    width = len(terms)
    is_too_large = pl.len().cast(pl.Int64) * width > MAX_DENSE_CELLS
    docs = cells.select(keys.aliases).unique().sort(keys.aliases).with_row_index("row")
    docs = docs.with_columns(attach_assertion(ROW, is_too_large, _SIZE_MESSAGE)).cache()
    if not width:
        return docs.select(keys.columns)
    columns = terms.to_frame().lazy().with_row_index("column")
    entries = join_left(cells.join(columns, on="term"), docs, keys.aliases)
    row_ends = docs.select(ROW, column=pl.lit(width - 1, pl.get_index_type()))
    entries = pl.concat([entries.select(ROW, "column", _VALUE), row_ends], how="diagonal")
    entries = entries.select(_VALUE, cell=ROW * width + pl.col("column")).sort(_CELL)
    entries = group_by_sorted(entries, "cell").agg(_VALUE.sum(), values=_VALUE.count())
    is_duplicate = build_assertion(pl.col("values") > 1, format_duplicate_weight_message(keys))
    entries = entries if allow_duplicates else entries.filter(~is_duplicate)
    # Run-length encoding: each entry follows a run of zeros.
    gap = _CELL - (_CELL + 1).shift(fill_value=0)
    values = pl.concat_arr(pl.lit(0, cells.collect_schema()["value"]), _VALUE)
    lengths = pl.concat_arr(gap, pl.lit(1, pl.get_index_type()))
    runs = entries.select(row=_CELL // width, value=values, length=lengths)
    runs = runs.explode("value", "length").select(ROW, _VALUE.repeat_by("length"))
    rows = group_by_sorted(runs, "row").agg(_VALUE.explode())
    fields = [str(index) for index in range(width)]
    rows = rows.select(_VALUE.list.to_struct(fields=fields)).unnest("value")
    term_columns = map(pl.Expr.alias, map(pl.col, fields), names, strict=True)
    if not include_keys:
        return rows.select(term_columns)
    return pl.concat([docs, rows], how="horizontal").select(*keys.columns, *term_columns)


def needs_suffix(name: str, reserved: Sequence[str], suffix: str) -> bool:
    """Whether `name` is a `reserved` name plus zero or more suffixes. Escaping is reversible."""
    while name not in reserved and name.endswith(suffix):
        name = name.removesuffix(suffix)
    return name in reserved


def _make_column_names(labels: Iterable[Any], reserved: Sequence[str], suffix: str) -> list[str]:
    """Convert `labels` to unique column names, escaping `reserved` names with `suffix`."""
    names = []
    for name in map(str, labels):
        if needs_suffix(name, reserved, suffix):
            name += suffix
            while name in reserved:
                name += suffix
        names.append(name)
    series = pl.Series(names, dtype=pl.String)
    for name in series.filter(series.is_duplicated()).head(1):
        raise ValueError(f"Two columns would be named {name!r}. Rename one, or use pt.to_sparse.")
    return names


def format_key_labels(keys: pl.DataFrame, separator: str) -> list[str]:
    """Join the values of each row of `keys` into one label."""
    return [separator.join("null" if v is None else str(v) for v in key) for key in keys.rows()]
