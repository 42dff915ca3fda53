"""Polars behavior that the query plans rely on. After a failure, see docs/architecture.md."""

import gc
import subprocess
import sys

import polars as pl
import pytest
from support import ENGINES

from polars_tfidf._columns import CODE, TEXT
from polars_tfidf._execution import TermEncoder
from polars_tfidf._execution.batching import rebatch_by_bytes
from polars_tfidf._frame_ops import group_by_sorted, interleave_terms
from polars_tfidf._input.corpus import read_corpus


def test_rebatch_by_bytes_bounds_batch_size_and_keeps_order():
    sizes = []

    def record_size(batch):
        sizes.append(batch.str.len_bytes().sum())
        return batch

    rows = pl.DataFrame({"text": ["x" * 10_000, None, ""] * 2_000}).with_row_index()
    corpus = read_corpus(rows, "text", None, None, None)
    batched = rebatch_by_bytes(rows.lazy(), corpus.tokenizer, corpus.text_bytes, 12)
    observed = batched.with_columns(TEXT.map_batches(record_size, pl.String, is_elementwise=True))
    assert observed.collect(engine="streaming").equals(rows)
    assert sum(sizes) == 20_000_000
    assert max(sizes) < 1_500_000


def test_group_by_sorted_streams():
    query = group_by_sorted(pl.LazyFrame({"doc": [0, 0, 2], "term": [3, 1, 2]}), "doc").agg("term")
    assert "sorted-group-by" in query.show_graph(
        plan_stage="physical", engine="streaming", raw_output=True
    )
    assert query.collect().rows() == [(0, [3, 1]), (2, [2])]


@pytest.mark.parametrize("engine", ENGINES)
def test_term_encoder_codes_are_private_and_live_as_long_as_the_plan(engine):
    def encode_and_decode(terms):
        encoder = TermEncoder.create_dynamic()
        encoded = encoder.encode(pl.LazyFrame({"term": terms}))
        return encoded.select(CODE, one=encoder.decoded_term, all=encoder.all_terms.gather(CODE))

    queries = {term: encode_and_decode([term, None]) for term in ("only here", "and this")}
    gc.collect()
    for term, query in queries.items():
        assert query.collect(engine=engine).rows() == [(0, term, term), (None, None, None)]
        assert term not in pl.Categories()


@pytest.mark.parametrize("engine", ENGINES)
def test_interleave_terms_keeps_nulls(engine):
    rows = pl.LazyFrame({"a": [1, None], "b": [None, None]}).cast(pl.UInt32)
    terms = interleave_terms(rows, [pl.col("a"), pl.col("b")]).collect(engine=engine)["term"]
    assert terms.to_list() == [1, None, None, None]


def test_term_encoder_hash_lookup_works_in_another_process():
    """A model's plan contains a hash table, and may run in another process."""
    encoder = TermEncoder.from_terms(pl.Series(["red", "a term of more than twelve bytes"]))
    plan = encoder.encode(pl.LazyFrame({"term": ["a term of more than twelve bytes", "red", "x"]}))
    program = (
        "import sys, polars; print(polars.LazyFrame.deserialize(sys.stdin.buffer).collect().rows())"
    )
    process = subprocess.run(
        [sys.executable, "-c", program], input=plan.serialize(), capture_output=True, check=True
    )
    assert process.stdout.decode().strip() == "[(1,), (0,), (None,)]"
