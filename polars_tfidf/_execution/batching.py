"""Batches of bounded byte size, and the counting of terms within blocks of documents."""

from functools import cache

import polars as pl

from polars_tfidf._columns import CODE, COUNT, DOC, TEXT
from polars_tfidf._frame_ops import group_by_sorted, join_left
from polars_tfidf._tokenizers import Tokenizer

MAX_DOUBLINGS = 17  # A row with 2**17 copies fills a batch.
_BYTES_PER_WORD = 6
_COPIES_PER_TERM = 0.6  # Polars' batches have 100,000 rows, which gives about 170,000 terms.
_NULL_CODE = 2**32 - 1  # Sorts after every valid code.
_PAIR = pl.col("pair")  # doc << 32 | code


def rebatch_by_bytes(
    rows: pl.LazyFrame, tokenizer: Tokenizer, size: pl.Expr, max_doublings: int = MAX_DOUBLINGS
) -> pl.LazyFrame:
    """Return `rows` in batches with similar term counts, which saves 44% of `tfidf`'s memory.

    Polars rebatches by row count after a join. So a join repeats each row in proportion to its
    `size` in bytes, without copying the text, and a filter keeps one copy.
    """
    if tokenizer.reads_lists:  # The join would copy each list in full.
        return rows
    bytes_per_item = 1 if tokenizer.emits_characters else _BYTES_PER_WORD
    copies = size * (len(tokenizer.ngram_sizes) / bytes_per_item * _COPIES_PER_TERM)
    doublings = copies.clip(1, 2**max_doublings).log(2).round().cast(pl.UInt32)
    table = _build_copy_table(max_doublings).lazy()
    rows = join_left(rows.with_columns(doublings=doublings), table, ["doublings"])
    # The second condition stops the optimizer from pushing the filter below the join.
    return rows.filter((pl.col("copy") == 0) | TEXT.is_null()).drop("doublings", "copy")


@cache
def _build_copy_table(max_doublings: int) -> pl.DataFrame:
    """Return 2**`doublings` rows, indexed by `copy`, for each value of `doublings`."""
    doublings = pl.select(doublings=pl.int_range(max_doublings + 1, dtype=pl.UInt32))
    copies = pl.int_ranges(2 ** pl.col("doublings"), dtype=pl.UInt32)
    return doublings.with_columns(copy=copies).explode("copy")


def pack_document_and_code(code: pl.Expr) -> pl.Expr:
    return DOC.cast(pl.UInt64) * 2**32 + code.fill_null(_NULL_CODE)


def count_by_sorting(terms: pl.LazyFrame) -> pl.LazyFrame:
    """Sort each `block` by `doc` and `code`, and count the runs. It saves up to 23% of `tfidf`."""
    pairs = terms.with_columns(pair=pack_document_and_code(CODE)).drop("doc", "code")
    blocks = group_by_sorted(pairs, "block")
    # The sort moves no pair out of its document, so the key columns stay aligned.
    if "count" in terms.collect_schema():
        ordered = blocks.agg(pl.exclude("pair", "count"), pl.col("pair", "count").sort_by(_PAIR))
        count = COUNT.sum()
    else:
        ordered = blocks.agg(pl.all()).with_columns(_PAIR.list.sort())
        count = pl.len()
    runs = group_by_sorted(ordered.explode(pl.selectors.exclude("block")), "pair")
    code = (_PAIR & _NULL_CODE).cast(pl.UInt32)  # A wrapping cast would keep the sorted flag.
    counts = runs.agg(pl.exclude("count").first(), count=count).with_columns(
        doc=(_PAIR // 2**32).cast(pl.UInt32),
        code=pl.when(code != _NULL_CODE).then(code),
        count=COUNT * (code != _NULL_CODE),
    )
    return counts.drop("pair")
