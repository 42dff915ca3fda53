"""Invariants of TF-IDF weights, tested on generated frames."""

import io
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXECUTION_MODES,
    assert_close,
    assert_tables_equal,
    make_keyed_frame,
    run_in_mode,
    to_dense,
)

import polars_tfidf as pt

KEYS = {"doc": "id", "by": "lang"}
TEXT = st.none() | st.lists(st.sampled_from(["red", "Fox", "hen", "é", "id", "किताब", ","])).map(
    " ".join
)
ROWS = st.tuples(st.none() | st.integers(0, 9), st.sampled_from(["en", None]), TEXT)
FRAMES = st.lists(ROWS, max_size=25).map(
    lambda rows: pl.DataFrame(
        [(0, "en", "red fox"), *rows],
        {"id": pl.Int8, "lang": pl.String, "text": pl.String},
        orient="row",
    )
)
TOKENIZERS = st.sampled_from(
    [pt.Words(), pt.Words(ngram_range=(1, 2)), pt.Chars(), pt.Chars(within_words=True)]
)
OPTIONS = st.sampled_from(
    [{}, {"max_features": 3}, {"norm": pt.Pivoted(), "idf": "max"}, pt.presets.BM25]
)
MODES = st.sampled_from(EXECUTION_MODES)


@given(FRAMES, TOKENIZERS, MODES, st.sampled_from([("l1", 1), ("l2", 2), ("max", np.inf)]))
def test_tfidf_documents_have_unit_norm(frame, tokenizer, mode, norm):
    matrix = to_dense(
        run_in_mode(mode, pt.tfidf, frame, tokenizer=tokenizer, norm=norm[0], **KEYS), **KEYS
    )
    assert_close(np.linalg.norm(matrix, norm[1], axis=1), matrix.any(1) * 1.0)


@given(FRAMES, TOKENIZERS, OPTIONS, MODES, st.integers(1, 9))
def test_tfidf_is_invariant_to_row_order_chunks_and_engine(frame, tokenizer, options, mode, size):
    shuffled = pl.concat(
        frame.sample(fraction=1, shuffle=True, seed=size).iter_slices(size), rechunk=False
    )
    arguments = {"tokenizer": tokenizer, **KEYS, **options}
    expected = pt.tfidf(frame, **arguments)
    assert_tables_equal(run_in_mode(mode, pt.tfidf, shuffled, **arguments), expected)
    shuffled.write_parquet(file := io.BytesIO(), row_group_size=size)
    scan = pl.scan_parquet(file.getvalue())
    assert_tables_equal(pt.fit(scan, **arguments).transform(scan), expected)


@given(FRAMES, OPTIONS, MODES)
def test_tfidf_by_matches_separate_calls(frame, options, mode):
    group_weights = [
        pt.tfidf(group, doc=["lang", "id"], **options) for group in frame.partition_by("lang")
    ]
    assert_tables_equal(
        run_in_mode(mode, pt.tfidf, frame, **KEYS, **options), pl.concat(group_weights)
    )


@given(FRAMES, OPTIONS, MODES)
def test_model_from_stats_matches_refit(frame, options, mode):
    partitions = [
        pt.count_terms(partition, **KEYS) for _, partition in frame.group_by(pl.col("id") % 3)
    ]
    stats = pl.concat(
        run_in_mode(mode, pt.term_stats, partition, **KEYS) for partition in partitions
    )
    model = pt.Model.from_stats(stats, by="lang", tokenizer=pt.Words(), **options)
    assert_tables_equal(model.transform(frame, doc="id"), pt.tfidf(frame, **KEYS, **options))


@given(frame=FRAMES, tokenizer=TOKENIZERS, options=OPTIONS)
def test_model_save_load_round_trip(frame, tokenizer, options, tmp_path):
    model = pt.fit(frame, tokenizer=tokenizer, **KEYS, **options)
    model.save(tmp_path / "m")
    assert pt.Model.load(tmp_path / "m").transform(frame).equals(model.transform(frame))


@given(FRAMES, TOKENIZERS)
def test_to_wide_from_matrix_round_trip(frame, tokenizer):
    counts = pt.count_terms(frame, tokenizer=tokenizer, **KEYS)
    assert_tables_equal(
        pt.from_matrix(pt.to_wide(counts, value="count", **KEYS), doc=["lang", "id"]), counts
    )


@pytest.mark.parametrize(("thread_count", "batch_size"), [(1, 100_000), (5, 700)])
def test_tfidf_is_invariant_to_thread_count_and_batch_size(thread_count, batch_size, tmp_path):
    frame = make_keyed_frame(900)
    frame.write_parquet(tmp_path / "in", row_group_size=100)
    program = """
import polars as pl, polars_tfidf as pt
scan = pl.scan_parquet("in")
for i, tokenizer in enumerate([pt.Words(), pt.Words(ngram_range=(1, 2)), pt.Chars()]):
    arguments = dict(doc="id", by="lang", tokenizer=tokenizer, min_df=2)
    pt.tfidf(scan, **arguments).sink_parquet(f"tfidf{i}")
    pt.fit(scan, **arguments).transform(scan).sink_parquet(f"model{i}")
"""
    environment = {
        "POLARS_MAX_THREADS": str(thread_count),
        "POLARS_IDEAL_MORSEL_SIZE": str(batch_size),
    }
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | environment, check=True
    )
    for i, tokenizer in enumerate([pt.Words(), pt.Words(ngram_range=(1, 2)), pt.Chars()]):
        for name in ("tfidf", "model"):
            assert_tables_equal(
                pl.read_parquet(tmp_path / f"{name}{i}"),
                pt.tfidf(frame, tokenizer=tokenizer, min_df=2, **KEYS),
            )
