"""Parsing and validation of text input: the columns of a frame, or Python collections."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from polars_tfidf._assertions import build_assertion
from polars_tfidf._columns import DOC, TEXT, WEIGHT_COLUMNS, N, select_column
from polars_tfidf._frame_ops import apply_expressions
from polars_tfidf._input.keys import Keys
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._tokenizers.selection import select_tokenizer
from polars_tfidf._typing import AnyFrame, Names, Text
from polars_tfidf._validation import (
    check_number,
    get_column_dtype,
    get_schema,
    get_type_name,
    is_integer,
    is_table,
)

_LIST_TYPES = (list, tuple, np.ndarray, pl.Series)


@dataclass(frozen=True)
class Corpus:
    """`rows` has the key aliases, `text` and any weight as `count`, per row and text column."""

    frame: AnyFrame
    source_columns: Sequence[str]  # The columns of `frame` that the text is computed from.
    rows: pl.LazyFrame
    keys: Keys
    tokenizer: Tokenizer
    term_dtype: pl.DataType
    is_categorical: bool  # If so, `text` is cast to String per batch, since that copies each row.
    column_weights: tuple[float, ...]
    needs_term_counts: bool = True  # If False, each document's distinct terms suffice.
    progress_expression: pl.Expr | None = None  # Observes each batch of `text`, and returns it.

    @property
    def is_fractional(self) -> bool:
        return not all(map(is_integer, self.column_weights))

    @property
    def is_weighted(self) -> bool:
        return set(self.column_weights) != {1}

    @property
    def preparation_steps(self) -> list[pl.Expr]:
        steps = [TEXT.cast(pl.String)] if self.is_categorical else []
        return steps if self.progress_expression is None else [*steps, self.progress_expression]

    @property
    def text_bytes(self) -> pl.Expr:
        """The size of each `text`, or 0 for a list."""
        if self.tokenizer.reads_lists:
            return TEXT.is_null().cast(pl.UInt32) * 0
        return (TEXT.cat if self.is_categorical else TEXT.str).len_bytes().fill_null(0)

    def prepare_text(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return apply_expressions(rows, self.preparation_steps)

    def merge_column_ids(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Convert `doc` from a row index to an ID that the texts of one input row share."""
        column_count = len(self.column_weights)
        return rows.with_columns(DOC // column_count) if column_count > 1 else rows

    def estimate_text_bytes(self) -> float:
        """Return the size of an eager frame's text, or infinity if it is dictionary-encoded."""
        assert isinstance(self.frame, pl.DataFrame)
        sources = list(map(self.frame.get_column, self.source_columns))
        is_encoded = any(name in str(s.dtype) for s in sources for name in ("Categorical", "Enum"))
        return math.inf if is_encoded else sum(source.estimated_size() for source in sources)


def read_corpus(
    frame: AnyFrame,
    text: Text,
    doc: Names | None,
    by: Names | None,
    tokenizer: Tokenizer | None,
    *,
    use_row_index: bool = False,
    lists_as_given: bool = False,
    reserved: Collection[str] = WEIGHT_COLUMNS,
) -> Corpus:
    """Validate the text and keys. With `use_row_index`, a column `doc` is not the default key."""
    schema = get_schema(frame)
    columns, weights = zip(*parse_text_columns(text), strict=True)
    dtypes = [_resolve_dtype(frame, schema, column) for column in columns]
    sources = [n for c in columns for n in ([c] if isinstance(c, str) else c.meta.root_names())]
    if doc is None and not use_row_index and "doc" in schema and "doc" not in sources:
        doc = "doc"
    keys = Keys.from_schema(schema, doc, by, reserved)
    if "doc" in keys.by and not (keys.doc or use_row_index):
        raise ValueError("by='doc' collides with the row numbers. Rename it, or pass `doc`.")

    if lists_as_given and isinstance(dtypes[0], pl.List | pl.Array):
        tokenizer = None
    tokenizer, dtype = _select_common_tokenizer(tokenizer, dtypes)
    is_categorical = len(columns) == 1 and isinstance(dtypes[0], pl.Categorical | pl.Enum)
    values = [select_column(column) if isinstance(column, str) else column for column in columns]
    if not is_categorical:
        values = [v if d == dtype else v.cast(dtype) for v, d in zip(values, dtypes, strict=True)]
    expressions = [column for column in columns if isinstance(column, pl.Expr)]
    if all(expression.meta.is_length_preserving(schema=schema) for expression in expressions):
        rows = frame.lazy().select(*keys.aliased_columns, text=_concat_columns(values))
    else:
        rows = _select_with_length_check(frame, keys, values)
    rows = _explode_columns(rows, weights)

    sources = schema.names() if expressions else sources  # A selector has no root names.
    term_dtype: Any = dtype.inner if isinstance(dtype, pl.List) else dtype
    return Corpus(frame, sources, rows, keys, tokenizer, term_dtype, is_categorical, weights)


def parse_text_columns(text: Text) -> list[tuple[str | pl.Expr, float]]:
    """Return each column of `text` with its weight, omitting those with weight 0."""
    if isinstance(text, str | pl.Expr):
        return [(text, 1)]
    columns: list[tuple[str | pl.Expr, float]]
    if isinstance(text, Mapping):
        for name, weight in text.items():
            if weight != 0 or isinstance(weight, bool):
                check_number(f"text[{name!r}], unless 0,", weight, 1e-9, 1e6)
        columns = [(name, int(w) if is_integer(w) else float(w)) for name, w in text.items() if w]
    elif isinstance(text, list | tuple):
        columns = [(column, 1) for column in text]
    else:
        expected = "a column name, an expression, a list of them, or a dict of names and weights"
        raise TypeError(f"`text` must be {expected}, got {get_type_name(text)}.")
    if not columns:
        raise ValueError(f"`text` must name a column with a weight above 0, got {text!r}.")
    return columns


def _resolve_dtype(frame: AnyFrame, schema: pl.Schema, text: str | pl.Expr) -> pl.DataType:
    if not isinstance(text, pl.Expr):
        return get_column_dtype(schema, text, "Name the column that holds the text.")
    try:
        dtypes = frame.lazy().select(text).collect_schema().dtypes()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"`text` is invalid for the columns {schema.names()}: {cause}") from None
    if len(dtypes) != 1:
        raise ValueError(f"A `text` expression must be one column, got {len(dtypes)}. Pass a list.")
    return dtypes[0]


def _select_common_tokenizer(
    tokenizer: Tokenizer | None, dtypes: Sequence[pl.DataType]
) -> tuple[Tokenizer, pl.DataType]:
    """Return the tokenizer for all text columns, and the dtype that it reads."""
    dtypes = [dtype for dtype in dtypes if dtype != pl.Null] or dtypes
    tokenizers = [select_tokenizer(tokenizer, dtype) for dtype in dtypes]
    text_dtypes = [t.get_text_dtype(dtype) for t, dtype in zip(tokenizers, dtypes, strict=True)]
    if any(dtype != text_dtypes[0] for dtype in text_dtypes):
        raise TypeError(f"`text` columns must be of one kind, got {dtypes}. Cast to text or lists.")
    return tokenizers[0], text_dtypes[0]


def _concat_columns(values: Sequence[pl.Expr]) -> pl.Expr:
    return values[0] if len(values) == 1 else pl.concat_arr(values)


def _select_with_length_check(frame: AnyFrame, keys: Keys, values: list[pl.Expr]) -> pl.LazyFrame:
    """Select the keys and `values`, asserting at run time that each has one value per row."""
    texts = {f"text{i}": value.implode() for i, value in enumerate(values)}
    differs = pl.any_horizontal(pl.col(name).list.len() != N for name in texts)
    message = "`text` must have a value for each row. Filter, explode or group the frame first."
    row = frame.lazy().select(*map(pl.Expr.implode, keys.aliased_columns), **texts, n=pl.len())
    rows = row.filter(~build_assertion(differs, message)).drop("n").explode(pl.selectors.all())
    return rows.select(*keys.aliases, text=_concat_columns(list(map(pl.col, texts))))


def _explode_columns(rows: pl.LazyFrame, weights: Sequence[float]) -> pl.LazyFrame:
    """Return one row per text column, so that no n-gram spans two columns."""
    names = ["text"]
    if set(weights) != {1}:
        dtype = pl.Int64 if all(map(is_integer, weights)) else pl.Float64
        rows = rows.with_columns(count=_concat_columns([pl.lit(w, dtype) for w in weights]))
        names.append("count")
    return rows.explode(names) if len(weights) > 1 else rows


def parse_text_values(texts: Any, argument: str, *, expect_lists: bool) -> pl.Series:
    """Convert a string, or a collection of strings or (`expect_lists`) token lists, to a Series."""
    if isinstance(texts, pl.Series):
        return texts
    expected = "a list of token lists" if expect_lists else "a string, or a list or Series of them"
    is_ordered = isinstance(texts, Iterable) and not isinstance(texts, bytes | Mapping | set)
    if not is_ordered or is_table(texts):
        hint = " Use pl.from_pandas for a pandas frame." if is_table(texts) else ""
        raise TypeError(f"{argument} must be {expected}, got {get_type_name(texts)}.{hint}")
    values = [texts] if isinstance(texts, str) else replace_missing_with_none(texts)
    types = set(map(type, values)) - {type(None)}
    if not all(issubclass(cls, _LIST_TYPES if expect_lists else str) for cls in types):
        raise TypeError(f"{argument} must be {expected}, got items of {_format_types(types)}.")
    try:
        return _build_list_series(values) if expect_lists else pl.Series(values, dtype=pl.String)
    except UnicodeError as error:
        raise ValueError(f"A text is not valid Unicode: {error}. Decode it again.") from None


def replace_missing_with_none(values: Iterable[Any]) -> list[Any]:
    """Replace NaN and NA, the missing values of pandas, with None."""
    na = getattr(sys.modules.get("pandas"), "NA", None)
    return [None if v is na or (isinstance(v, float) and v != v) else v for v in values]


def _build_list_series(values: list[Any]) -> pl.Series:
    """Reject mixed token types, which Polars would cast to the first one, truncating 2.5 to 2."""
    lists = (row.tolist() if isinstance(row, np.ndarray) else row for row in values)
    rows = [row if row is None else replace_missing_with_none(row) for row in lists]
    types = set(map(type, chain.from_iterable(filter(None, rows)))) - {type(None)}
    if len({np.dtype(cls).kind.replace("u", "i") for cls in types}) > 1:
        raise TypeError(f"Tokens must have one type, got {_format_types(types)}. Convert them.")
    return pl.Series(rows)


def _format_types(types: Iterable[type]) -> str:
    return " and ".join(sorted(cls.__name__ for cls in types))
