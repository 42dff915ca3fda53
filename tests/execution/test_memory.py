"""The memory bound of a lazy `fit` and `transform`, measured in new processes."""

import os
import subprocess
import sys

import polars as pl
import pytest
from support import generate_sentences

from polars_tfidf._execution import selection
from polars_tfidf._input.corpus import read_corpus

PROGRAM = """
import re, sys, polars as pl, polars_tfidf as pt
scan = pl.scan_parquet(sys.argv[1])
model = pt.fit(scan, doc="id", tokenizer=eval(sys.argv[2]))
model.transform(scan, k=3).sink_parquet(sys.argv[1] + ".out")
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure_peak_megabytes(path, megabytes, document_bytes, tokenizer):
    text = " ".join(generate_sentences(document_bytes // 40 + 1))[:document_bytes]
    rows = pl.select(id=pl.int_range(int(megabytes * 1e6 / document_bytes)))
    # One row group, of a text that repeats: Polars reads it in a few kilobytes.
    rows.with_columns(text=pl.lit(text, pl.Categorical)).write_parquet(path)
    command = [sys.executable, "-c", PROGRAM, path, tokenizer]
    return int(subprocess.check_output(command, env=os.environ | {"POLARS_MAX_THREADS": "2"})) / 1e3


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize(
    ("megabytes", "document_bytes", "tokenizer"),
    [(25, 2_000, "pt.Words()"), (6, 1_000_000, "pt.Chars()")],
)
def test_fit_and_transform_memory_is_bounded(megabytes, document_bytes, tokenizer, tmp_path):
    small_peak = measure_peak_megabytes(tmp_path / "text", megabytes, document_bytes, tokenizer)
    large_peak = measure_peak_megabytes(tmp_path / "text", 4 * megabytes, document_bytes, tokenizer)
    assert large_peak < min(1.4 * small_peak, 700)


@pytest.mark.parametrize("text", ["text", pl.col("text").cast(pl.String)])
def test_select_text_strategy_streams_categorical_text(text):
    frame = pl.DataFrame({"text": ["red fox " * 1000] * 1000}).cast(pl.Categorical)
    corpus = read_corpus(frame, text, None, None, None)
    assert selection.select_text_strategy(corpus) is selection.STREAMING
