"""The strategy for bounded memory.

It never forks the text stream, as a shift, a window or a cache does: a fork has no backpressure.
"""

from typing import Any

import polars as pl

from polars_tfidf._columns import BLOCK, CODE, COUNT_OR_TOKENS, DOC, IS_FIRST
from polars_tfidf._execution.batching import MAX_DOUBLINGS
from polars_tfidf._execution.kernels import get_kernel
from polars_tfidf._execution.multi_pass import is_repeatable, split_noncontiguous_documents
from polars_tfidf._execution.strategy import ExecutionStrategy
from polars_tfidf._execution.streaming import BatchedStrategy
from polars_tfidf._execution.term_encoding import TermEncoder
from polars_tfidf._frame_ops import group_by_sorted, join_left
from polars_tfidf._input.corpus import Corpus


class OutOfCoreStrategy(BatchedStrategy):
    """Works block by block. Non-contiguous documents take a separate pass, and come last."""

    _max_doublings = MAX_DOUBLINGS

    def select_encoder(self, corpus: Corpus) -> TermEncoder:
        # A dynamic encoder retains every distinct term, and only character n-grams are few enough.
        return TermEncoder.create_dynamic() if corpus.tokenizer.emits_characters else TermEncoder()

    def assign_document_ids(self, corpus: Corpus) -> pl.LazyFrame:
        if not (corpus.keys.doc and is_repeatable(corpus.rows)):
            return self._add_block_ids(super().assign_document_ids(corpus), corpus)
        contiguous, fragments = self._split_documents(corpus)
        fragments = _assign_trailing_ids(fragments, corpus).sort(DOC, maintain_order=True)
        frames = [contiguous.cast({"doc": pl.UInt64}), self._rebatch(fragments, corpus)]
        return self._add_block_ids(pl.concat(frames, how="diagonal"), corpus)

    def tokenize(self, rows: pl.LazyFrame, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        return get_kernel(corpus.tokenizer).tokenize_out_of_core(corpus.prepare_text(rows), encoder)

    def broadcast_per_document(self, rows: pl.LazyFrame, /, **values: pl.Expr) -> pl.LazyFrame:
        if not values:
            return rows
        documents = group_by_sorted(rows, "doc").agg(pl.exclude(*values), **values)
        return documents.explode(pl.selectors.exclude("doc", *values))

    def add_neighbor_columns(self, rows: pl.LazyFrame, /, **columns: pl.Expr) -> pl.LazyFrame:
        blocks = group_by_sorted(rows, "block").agg(pl.exclude(*columns), **columns)
        return blocks.explode(pl.selectors.exclude("block"))

    def filter_by_neighbors(self, rows: pl.LazyFrame, is_kept: pl.Expr) -> pl.LazyFrame:
        return self.add_neighbor_columns(rows, is_kept=is_kept).filter("is_kept").drop("is_kept")

    def sort(self, rows: pl.LazyFrame, by: list[pl.Expr], **order: Any) -> pl.LazyFrame:
        blocks = group_by_sorted(rows, "block").agg(rows=pl.struct(pl.all()).sort_by(by, **order))
        return blocks.explode("rows").unnest("rows")

    def _count_corpus(self, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        """Count the fragments of non-contiguous documents separately, and sum them by key."""
        if not (corpus.keys.doc and is_repeatable(corpus.rows)):
            return super()._count_corpus(corpus, encoder)
        frames = (self._add_block_ids(rows, corpus) for rows in self._split_documents(corpus))
        contiguous, fragments = (self._count_rows(rows, corpus, encoder) for rows in frames)
        count = COUNT_OR_TOKENS.cast(pl.Float64 if corpus.is_fractional else pl.Int64)
        summed = fragments.group_by(*corpus.keys.aliases, CODE).agg(count.sum(), DOC.min())
        summed = _assign_trailing_ids(summed, corpus).sort(DOC, CODE)
        summed = ExecutionStrategy().drop_null_terms(summed).with_columns(block=DOC)
        columns = [pl.col("doc", "block").cast(pl.UInt64), CODE, count, IS_FIRST]
        keys = corpus.keys.aliases
        return pl.concat([contiguous.select(*keys, *columns), summed.select(*keys, *columns)])

    def _split_documents(self, corpus: Corpus) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        batched = self._rebatch(corpus.rows, corpus)
        return split_noncontiguous_documents(corpus.rows, batched, corpus.keys.aliases)

    def _add_block_ids(self, rows: pl.LazyFrame, corpus: Corpus) -> pl.LazyFrame:
        """Add `block`, which has 16 slots. A row takes one slot for each 4 kB of text."""
        slots = pl.int_ranges((corpus.text_bytes // 4096 + 1).clip(1, 16), dtype=pl.UInt8)
        rows = rows.with_columns(slot=slots).explode("slot").with_row_index("block")
        rows = rows.filter(pl.col("slot") == 0).drop("slot").with_columns(BLOCK // 16)
        is_single_row = not corpus.keys.doc and len(corpus.column_weights) == 1
        return rows if is_single_row else self.broadcast_per_document(rows, block=BLOCK.first())


def _assign_trailing_ids(fragments: pl.LazyFrame, corpus: Corpus) -> pl.LazyFrame:
    """Give the rows of each key one `doc`, greater than that of any contiguous document."""
    # Without a cache that is read twice, Polars would share one scan with the contiguous
    # documents, and buffer all its text until `fragments` is read.
    fragments = fragments.cache()
    document_ids = fragments.group_by(corpus.keys.aliases).agg(DOC.min().cast(pl.UInt64) + 2**32)
    return join_left(fragments.drop("doc"), document_ids, corpus.keys.aliases)
