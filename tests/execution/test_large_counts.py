"""Eager counts large enough to be checked for canonical form before they are sorted."""

import polars as pl
import pytest
from support import assert_tables_equal, generate_sentences, make_text_frame

import polars_tfidf as pt
from polars_tfidf._execution.selection import MAX_IN_MEMORY_ROWS


@pytest.mark.parametrize(
    "trailing_rows",
    [
        [],
        [(-1, "red", 0)],
        [(-1, None, 4)],
        [(-1, "red", 1), (-1, "red", 2)],
        [(-1, "red", 1), (-1, "fox", 0)],
        [(-1, None, 1), (-1, "fox", 1)],
        [(-1, "red", 1), (None, "red", 1)],
        [(-1, "red", 1), (5, "new", 1)],
    ],
    ids=str,
)
def test_weigh_handles_large_table_with_canonical_prefix(trailing_rows):
    counts = pt.count_terms(make_text_frame(generate_sentences(1500) * 12))
    counts = counts.with_columns(pl.col("doc").cast(pl.Int64).replace(0, None))
    counts = pl.concat([counts, pl.DataFrame(trailing_rows, counts.schema, orient="row")])
    assert len(counts) > MAX_IN_MEMORY_ROWS
    weights = pt.weigh(counts)
    assert_tables_equal(weights, pt.weigh(counts.lazy()))
    assert (
        weights["doc"].unique(maintain_order=True).equals(counts["doc"].unique(maintain_order=True))
    )
    assert_tables_equal(pt.term_stats(counts), pt.term_stats(counts.lazy()))


def test_weigh_rejects_negative_count_at_end_of_large_table():
    counts = pl.select(doc=pl.int_range(MAX_IN_MEMORY_ROWS + 2), term=pl.lit("red"))
    with pytest.raises(ValueError, match="negative"):
        pt.weigh(counts.with_columns(count=MAX_IN_MEMORY_ROWS - pl.col("doc")))
