"""The internal columns of a query. Key columns have aliases, so their names cannot collide."""

import polars as pl

from polars_tfidf._typing import Names

TEXT = pl.col("text")  # One input row's text: a string, a list of tokens, or null.
TERM = pl.col("term")  # A decoded term. Null only for a document without terms.
CODE = pl.col("code")  # An encoded term: an integer or the term itself. Null where TERM is.
ROW = pl.col("row")  # The index of an input row.
DOC = pl.col("doc")  # An ascending document ID, so each document's rows are contiguous.
BLOCK = pl.col("block")  # An ascending ID that a few adjacent documents share.
BLOCK_ID = (DOC // 16).alias("block")  # Sorting 16 documents at once saves up to 30% of `tfidf`.
COUNT = pl.col("count")  # The term's count in the document. 0 for a null term.
IS_FIRST = pl.col("first")  # True on exactly one row of each document.
HAS_TERM = TERM.is_not_null()
HAS_CODE = CODE.is_not_null()
# Where no per-term count is needed, `tokens` may replace `count` or `total`. Only its sum, the
# length of the document or corpus, is meaningful.
COUNT_OR_TOKENS = pl.selectors.by_name("count", "total", "tokens", require_all=False).as_expr()

# Statistics, all computed before pruning.
DF = pl.col("df")  # The number of documents that contain the term.
TOTAL = pl.col("total")  # The term's count in all documents.
DOCUMENT_COUNT = pl.col("documents")  # The documents whose IS_FIRST row has the term. Sums to N.
N = pl.col("n")  # The number of documents in the corpus, including empty ones.
CORPUS_COLUMNS = ("n", "largest_df", "mean_length", "mean_distinct")  # One value per corpus.

IDF = pl.col("idf")  # Null for a null term.
WEIGHT = pl.col("weight")  # tf * idf, finally divided by NORM. Never null.
NORM = pl.col("norm")  # The divisor of a document's weights. Never 0.
WEIGHT_COLUMNS = ("term", "count", "df", "idf", "weight")  # The result columns after the keys.


def select_column(name: str) -> pl.Expr:
    """Select the column of exactly this name, even if it is a wildcard or a regex."""
    is_selector = name == "*" or name.startswith("^")
    return pl.selectors.by_name(name).as_expr() if is_selector else pl.col(name)


def parse_names(names: Names | None, argument: str = "doc or by") -> tuple[str, ...]:
    """Convert None, a column name or a list of names to a tuple."""
    items = () if names is None else names if isinstance(names, list | tuple) else (names,)
    if not all(isinstance(name, str) for name in items):
        raise TypeError(
            f"{argument} must be a column name or a list of names, got {names!r}. "
            "Add a computed key to the frame with `with_columns` first."
        )
    return tuple(map(str, items))


def select_columns(*keys: Names | None) -> list[pl.Expr]:
    return [select_column(name) for key in keys for name in parse_names(key)]


def apply_window(value: pl.Expr, *keys: Names | None) -> pl.Expr:
    """Evaluate `value` over `keys` or, if there are none, over the whole table."""
    return value.over(columns) if (columns := select_columns(*keys)) else value


def is_string_dtype(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)
