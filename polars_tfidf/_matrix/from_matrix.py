"""Conversion of a document-term matrix to a counts table."""

from collections.abc import Iterable, Set
from typing import Any, overload

import numpy as np
import polars as pl

from polars_tfidf._columns import COUNT, ROW, TERM, select_column
from polars_tfidf._execution import collect_query, select_strategy
from polars_tfidf._input.counts import read_counts
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import parse_terms
from polars_tfidf._matrix.to_matrix import needs_suffix
from polars_tfidf._typing import AnyFrame, Array, Names
from polars_tfidf._validation import get_type_name, is_table


@overload
def from_matrix(  # type: ignore[overload-overlap]
    matrix: pl.LazyFrame, *, terms: Iterable[Any] | None = ..., doc: Any = ...
) -> pl.LazyFrame: ...
@overload
def from_matrix(
    matrix: object, *, terms: Iterable[Any] | None = ..., doc: Any = ...
) -> pl.DataFrame: ...
def from_matrix(matrix: Any, *, terms: Iterable[Any] | None = None, doc: Any = None) -> AnyFrame:
    """Turn a document-term matrix of counts into a counts table.

    Parameters
    ----------
    matrix
        A NumPy array, a SciPy sparse matrix, nested lists, or a wide Polars frame.
    terms
        The term of each column. By default a frame's column names, or else 0, 1, 2...
    doc
        For a frame, its key column or columns; by default `doc`, if it has one. For the others,
        the key of each row, as a list, a Series or a frame. Without keys, rows are numbered.

    Examples
    --------
    >>> pt.from_matrix([[3, 0], [0, 0]], terms=["fox", "hen"]).rows()
    [(0, 'fox', 3), (1, None, 0)]
    """
    if not isinstance(matrix, AnyFrame):
        return _convert_array(matrix, terms, doc)
    query = _convert_frame(matrix, terms, doc)
    return query if isinstance(matrix, pl.LazyFrame) else collect_query(query)


def _canonicalize_cells(cells: AnyFrame, doc: Names) -> pl.LazyFrame:
    counts = select_strategy(cells).canonicalize_counts(read_counts(cells, doc, None))
    return counts.to_result(counts.rows, counts.encoder.decoded_term)


def _convert_frame(wide: AnyFrame, terms: Iterable[Any] | None, doc: Any) -> pl.LazyFrame:
    """Unpivot a wide frame into a counts table."""
    schema = wide.collect_schema()
    doc = "doc" if doc is None and "doc" in schema else doc
    keys = Keys.from_schema(schema, doc, None, ("term", "count"))
    names = [name for name in schema if name not in keys.doc]
    for name in names:
        if not schema[name].is_numeric() and schema[name] != pl.Boolean:
            raise TypeError(f"Column {name!r} is not numeric. If it is a key, name it with doc=.")
    is_fractional = any(schema[name].is_float() or schema[name].is_decimal() for name in names)
    dtype = pl.Float64 if is_fractional else pl.Int64
    header = [n.removesuffix("_term") if needs_suffix(n, keys.doc, "_term") else n for n in names]
    terms = pl.Series(header, dtype=pl.String) if terms is None else terms
    labels = _parse_column_terms(terms, len(names))

    # The leading zero has no term, and keeps a row of zeros in the table.
    counts = pl.concat_list(pl.lit(0, dtype), *(select_column(name).cast(dtype) for name in names))
    index = pl.col("index")
    cells = (
        wide.lazy()
        .select(*keys.aliased_columns, row=pl.int_range(pl.len(), dtype=pl.UInt32), count=counts)
        .with_columns(index=pl.int_ranges(-1, COUNT.list.len().cast(pl.Int32) - 1, dtype=pl.Int32))
        .explode("count", "index")
        .filter(COUNT.ne_missing(0) | (index < 0))
        .with_columns(term=pl.lit(labels).gather(pl.when(index >= 0).then(index)))
    )
    key_columns = keys.columns or [ROW.alias("doc")]
    return _canonicalize_cells(cells.select(*key_columns, TERM, COUNT), keys.doc or "doc")


def _convert_array(matrix: Any, terms: Iterable[Any] | None, doc: Any) -> pl.DataFrame:
    """Convert a dense or sparse array into a counts table."""
    (height, width), indptr, columns, counts, may_repeat = _read_csr_arrays(matrix)
    labels = _parse_column_terms(pl.int_range(width, eager=True) if terms is None else terms, width)
    docs = _parse_row_keys(doc, height)
    count_range = np.array([counts.min(initial=0), counts.max(initial=0)])
    extremes = pl.DataFrame({"doc": 0, "term": 0, "count": count_range})
    collect_query(read_counts(extremes, None, None).rows, extremes)  # Raises for invalid counts.

    # An empty row gets one entry with a null term.
    row_sizes = np.diff(indptr)
    gaps = indptr[:-1][row_sizes == 0]
    if len(gaps):
        columns = np.insert(columns, gaps, 0)
        counts = np.insert(counts, gaps, 0)
    term = labels.gather(pl.Series(columns).scatter(gaps + np.arange(len(gaps)), None))
    counts = counts.astype(np.float64 if counts.dtype.kind == "f" else np.int64)
    rows = pl.Series("doc", np.arange(height, dtype=np.uint32).repeat(row_sizes.clip(1)))
    cells = rows.to_frame() if doc is None else docs[rows]
    cells = cells.with_columns(term, count=pl.Series(counts))
    # Most matrices are already canonical, and skipping the sort saves 88% of the time.
    is_canonical = not may_repeat and np.count_nonzero(counts) + len(gaps) == len(counts)
    if is_canonical and (doc is None or not docs.is_duplicated().any()):
        return cells
    return collect_query(_canonicalize_cells(cells, docs.columns), cells)


def _read_csr_arrays(matrix: Any) -> tuple[tuple[int, int], Array, Array, Array, bool]:
    """Return the shape, `indptr`, `indices` and `data`, and whether entries may be duplicated."""
    if type(matrix).__module__.startswith("pandas"):
        raise TypeError("Convert a pandas frame first, to keep its names: pl.from_pandas(frame).")
    if np.ma.is_masked(matrix):
        raise ValueError("`matrix` has masked cells. Fill them first, as with matrix.filled(0).")
    is_sparse = hasattr(matrix, "tocsr")
    try:
        array: Any = matrix if is_sparse else np.asarray(matrix)
    except ValueError:
        raise ValueError("The rows of `matrix` differ in length. Pad them with zeros.") from None
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        actual = f"{array.ndim} and {array.dtype}"
        raise TypeError(f"`matrix` must have two dimensions and a numeric dtype, got {actual}.")
    if is_sparse and array.format != "coo":
        csr = array.tocsr()
        csr = csr if csr.has_sorted_indices else csr.sorted_indices()
        return csr.shape, csr.indptr, csr.indices, csr.data, not csr.has_canonical_format
    # SciPy would sum a COO matrix's duplicates in their own dtype, which can overflow.
    rows, columns = (array.row, array.col) if is_sparse else array.nonzero()
    counts = array.data if is_sparse else array[rows, columns]
    order = rows.argsort(kind="stable")
    indptr = rows[order].searchsorted(np.arange(array.shape[0] + 1))
    return array.shape, indptr, columns[order], counts[order], is_sparse


def _parse_row_keys(doc: Any, height: int) -> pl.DataFrame:
    if doc is None:
        doc = pl.int_range(height, dtype=pl.UInt32, eager=True)
    is_list = isinstance(doc, Iterable) and not isinstance(doc, str | Set) and not is_table(doc)
    if not (is_list or isinstance(doc, pl.DataFrame)):
        raise TypeError(
            "For a matrix, `doc` must be a list, a Series or a Polars frame with one key per row, "
            f"got {get_type_name(doc)}."
        )
    docs = doc if isinstance(doc, pl.DataFrame) else pl.DataFrame({"doc": doc})
    if len(docs) != height:
        raise ValueError(f"`doc` has {len(docs)} keys, but `matrix` has {height} rows.")
    Keys.from_schema(docs.schema, docs.columns, None, ("term", "count"))
    return docs


def _parse_column_terms(terms: Iterable[Any], width: int) -> pl.Series:
    if isinstance(terms, Set):
        raise TypeError("`terms` must be in the order of the columns, got a set. Pass a list.")
    labels = parse_terms(terms, "terms")
    if len(labels) != width:
        raise ValueError(f"`terms` has {len(labels)} entries, but `matrix` has {width} columns.")
    return labels
