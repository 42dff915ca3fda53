"""`distinctive_terms` beside scikit-learn's CountVectorizer with NumPy."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import (
    format_duration,
    measure_in_subprocess,
    print_header,
    print_row,
    time_interleaved,
)

GROUPS = 30  # For a corpus that has no column `label`.


def run_suite(arguments) -> None:
    print_header("Corpus", "Groups", "scikit-learn", "log_odds", "lazy", "log_likelihood", "ctfidf")
    for source in arguments.corpus:
        frame = _load_labeled_corpus(source, arguments.column)
        print_row(Path(source).stem, frame["label"].n_unique(), *_compare_methods(frame))

    print_header("Text in a scan", "Time", "Peak memory")
    frame = corpora.load_corpus(arguments.corpus[-1], arguments.column)
    for megabytes in (25, 100) if arguments.quick else (100, 1_000):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "text.parquet"
            corpora.write_repeated(frame, megabytes, path, arguments.row_group_mb)
            seconds, peak = measure_in_subprocess(_score_scan, path)
        print_row(f"{megabytes:,} MB", format_duration(seconds), f"{peak:.0f} MB")


def _load_labeled_corpus(source: str, column: str) -> pl.DataFrame:
    frame = corpora.load_corpus(source, column)
    if source not in corpora.SHAPES and "label" in pl.read_parquet_schema(source):
        return frame.with_columns(pl.read_parquet(source, columns=["label"]))
    return frame.with_columns(label=pl.col("id") % GROUPS)


def _compare_methods(frame) -> list[str]:
    peer = partial(
        _score_with_sklearn, frame["text"].to_list(), frame["label"].rank("dense").to_numpy() - 1
    )
    score_groups = partial(pt.distinctive_terms, group="label")
    exact = score_groups(frame, tokenizer=pt.Words(sklearn_exact=True)).sort("label", "rank")
    np.testing.assert_allclose(exact["score"], [score for _, score in peer()], atol=1e-9)
    jobs = [
        peer,
        lambda: score_groups(frame),
        lambda: score_groups(frame.lazy()).collect(),
        lambda: score_groups(frame, method="log_likelihood"),
        lambda: score_groups(frame, method="ctfidf"),
    ]
    peer_time, *times = time_interleaved(dict(enumerate(jobs)), seconds=3).values()
    return [
        format_duration(peer_time),
        *(f"{format_duration(t)}, **{peer_time / t:.1f}×**" for t in times),
    ]


def _score_with_sklearn(texts, labels, k=10):
    """The weighted log-odds of each group's best terms, on sparse matrices throughout."""
    vectorizer = CountVectorizer()
    members = sparse.csr_array((np.ones(len(texts)), (labels, np.arange(len(texts)))))
    counts = members @ sparse.csr_array(vectorizer.fit_transform(texts))
    terms = vectorizer.get_feature_names_out()
    totals = counts.sum(0)
    tokens = counts.sum()
    best = []
    for start, stop in zip(counts.indptr, counts.indptr[1:], strict=False):
        c = counts.data[start:stop]
        columns = counts.indices[start:stop]
        inside = c + totals[columns]
        outside = 2 * totals[columns] - c
        odds = inside / (c.sum() + tokens - inside) * (2 * tokens - c.sum() - outside) / outside
        scores = np.log(odds) / np.sqrt(1 / inside + 1 / outside)
        top = np.argsort(-scores)[:k]
        best += zip(terms[columns[top]], scores[top], strict=True)
    return best


def _score_scan(path) -> None:
    scan = pl.scan_parquet(path).with_columns(label=pl.col("id") % GROUPS)
    pt.distinctive_terms(scan, group="label").collect()
