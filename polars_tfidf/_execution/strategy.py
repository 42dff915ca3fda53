"""The strategy interface with its reference implementation, and the counts that it returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_tfidf._assertions import translate_assertion_errors
from polars_tfidf._columns import BLOCK_ID, CODE, COUNT, DOC, HAS_CODE, IS_FIRST
from polars_tfidf._execution.kernels import get_kernel
from polars_tfidf._execution.term_encoding import TermEncoder
from polars_tfidf._frame_ops import apply_expressions, group_rows_by_document, is_run_start
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._input.counts import InputCounts, cast_to_int64
from polars_tfidf._input.keys import Keys
from polars_tfidf._tokenizers import Tokenizer

_STARTS_DOCUMENT = is_run_start(DOC)
_CODE_COUNT = CODE.count().alias("count")
_INTEGER_COUNT = COUNT.cast(pl.Int64)
_HAS_CODE_OR_IS_FIRST = HAS_CODE | IS_FIRST
_HAS_CODE_OR_IS_LAST = HAS_CODE | DOC.ne_missing(DOC.shift(-1))


@dataclass(frozen=True)
class TermCounts:
    """One row per document and term, with `doc`, `code`, `count`, `first` and the keys."""

    rows: pl.LazyFrame
    keys: Keys
    encoder: TermEncoder
    term_dtype: pl.DataType
    strategy: ExecutionStrategy
    is_fractional: bool = False

    def to_result(self, rows: pl.LazyFrame, term: pl.Expr, *values: pl.Expr) -> pl.LazyFrame:
        """Select the keys, `term`, `count` and `values`, with their public names and dtypes."""
        if isinstance(self.term_dtype, pl.Categorical | pl.Enum):
            term = term.cast(self.term_dtype)
        keys = self.keys.columns if self.keys.doc else [*self.keys.columns, DOC]
        return rows.select(*keys, term, COUNT if self.is_fractional else _INTEGER_COUNT, *values)


class ExecutionStrategy:
    """Builds and runs queries. A subclass changes speed and memory use, but no result.

    `count_terms` and `canonicalize_counts` return `TermCounts`; the four methods after them are
    the stages of `count_terms`. The methods from `drop_null_terms` to `sort` transform rows that
    are grouped by `doc`. `collect` and `match_laziness` run a query.
    """

    def count_terms(self, corpus: Corpus, encoder: TermEncoder | None = None) -> TermCounts:
        """Count the terms of each document, dropping those for which `encoder` has no code."""
        encoder = encoder or self.select_encoder(corpus)
        rows = self._count_corpus(corpus, encoder)
        return TermCounts(rows, corpus.keys, encoder, corpus.term_dtype, self, corpus.is_fractional)

    def canonicalize_counts(self, counts: InputCounts) -> TermCounts:
        """Make each document's rows contiguous, and sum the counts of duplicate terms."""
        total = COUNT * HAS_CODE if counts.is_fractional else cast_to_int64(COUNT * HAS_CODE)
        rows = self._sum_duplicate_counts(counts).with_columns(total)
        dtype = counts.term_dtype
        return TermCounts(rows, counts.keys, TermEncoder(), dtype, self, counts.is_fractional)

    def select_encoder(self, corpus: Corpus) -> TermEncoder:
        """Return the encoder to use when there is no fixed vocabulary."""
        return TermEncoder()

    def assign_document_ids(self, corpus: Corpus) -> pl.LazyFrame:
        """Return the input rows with `doc` added and each document's rows contiguous."""
        if corpus.keys.doc:
            return group_rows_by_document(corpus.rows, corpus.keys.aliases)
        return corpus.merge_column_ids(corpus.rows.with_row_index("doc").cast({"doc": pl.UInt32}))

    def build_term_expressions(self, tokenizer: Tokenizer) -> list[pl.Expr]:
        """Return the steps that turn `text` into the list of its terms."""
        return get_kernel(tokenizer).term_expressions

    def tokenize(self, rows: pl.LazyFrame, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        """Replace each `text` with one row per term's `code`, or with one null if it has none."""
        steps = self.build_term_expressions(corpus.tokenizer)
        return encoder.encode_lists(apply_expressions(corpus.prepare_text(rows), steps), "text")

    def drop_null_terms(self, rows: pl.LazyFrame, *, nulls_last: bool = False) -> pl.LazyFrame:
        """Drop the rows with a null `code`, but keep one for a document without terms."""
        if not nulls_last:
            rows = self.filter_by_neighbors(rows, _HAS_CODE_OR_IS_LAST)
        return self.add_neighbor_columns(rows, first=_STARTS_DOCUMENT).filter(_HAS_CODE_OR_IS_FIRST)

    def broadcast_per_document(self, rows: pl.LazyFrame, /, **values: pl.Expr) -> pl.LazyFrame:
        """Add a column for each aggregation in `values`, evaluated over the row's document."""
        windows = [value.over(DOC).alias(name) for name, value in values.items()]
        return rows.with_columns(windows) if windows else rows

    def add_neighbor_columns(self, rows: pl.LazyFrame, /, **columns: pl.Expr) -> pl.LazyFrame:
        """Add columns that depend on other rows, but only on those of the same document."""
        return rows.with_columns(**columns)

    def filter_by_neighbors(self, rows: pl.LazyFrame, is_kept: pl.Expr) -> pl.LazyFrame:
        """Filter by a predicate that depends on other rows of the same document."""
        return rows.filter(is_kept)

    def sort(self, rows: pl.LazyFrame, by: list[pl.Expr], **order: Any) -> pl.LazyFrame:
        """Sort by the columns `by`, of which `doc` must be the first."""
        return rows.sort(by, **order)

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run `query`, raising a failed assertion as a ValueError."""
        with translate_assertion_errors():
            return query.collect()

    def match_laziness[F: (pl.DataFrame, pl.LazyFrame)](self, frame: F, query: pl.LazyFrame) -> F:
        """Collect `query` if `frame` is eager, and else return it unchanged."""
        return self.collect(query) if isinstance(frame, pl.DataFrame) else query

    def _count_corpus(self, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        return self._count_rows(self.assign_document_ids(corpus), corpus, encoder)

    def _count_rows(self, rows: pl.LazyFrame, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        """Tokenize `rows`, and count each term once or, in a weighted corpus, `count` times."""
        count = (COUNT * HAS_CODE).sum() if corpus.is_weighted else _CODE_COUNT
        pairs = self.tokenize(rows, corpus, encoder).group_by(DOC, CODE, maintain_order=True)
        return self.drop_null_terms(pairs.agg(*map(pl.first, corpus.keys.aliases), count))

    def _sum_duplicate_counts(self, counts: InputCounts) -> pl.LazyFrame:
        rows = group_rows_by_document(counts.rows, counts.keys.aliases)
        pairs = rows.group_by(DOC, CODE, maintain_order=True)
        summed = pairs.agg(pl.exclude("count").first(), COUNT.sum())
        return self.drop_null_terms(summed.with_columns(BLOCK_ID))
