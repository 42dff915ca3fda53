"""`fit`, `transform` and `to_sparse` beside scikit-learn, on corpora and on small batches."""

from functools import partial
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import (
    format_duration,
    format_speedup,
    print_header,
    print_row,
    time_interleaved,
)
from benchmarks.peers import Cell


def run_suite(arguments) -> None:
    print_header("Corpus", "Terms", "fit", "transform", "to_sparse")
    for cell in (Cell("words"), Cell("char (3, 3)", "char", (3, 3))):
        for source in arguments.corpus:
            frame = corpora.load_corpus(source, arguments.column)
            print_row(Path(source).stem, cell.name, *_compare_corpus(frame, cell))

    print_header("Corpus", "Batch", "scikit-learn", "transform", "to_sparse")
    for source in arguments.corpus:
        frame = corpora.load_corpus(source, arguments.column)
        model = pt.fit(frame)
        peer = TfidfVectorizer().fit(frame["text"].to_list())
        for size in (1, 200):
            print_row(
                Path(source).stem, size, *_compare_batch(model, peer, frame.sample(size, seed=0))
            )


def _compare_corpus(frame, cell) -> list[str]:
    texts = frame["text"].to_list()
    model = pt.fit(frame, tokenizer=cell.build_tokenizer(sklearn_exact=True))
    peer = cell.build_vectorizer().fit(texts)
    assert abs(model.to_sparse(frame) - peer.transform(texts)).max() < 1e-12
    fit = partial(pt.fit, frame, tokenizer=cell.build_tokenizer())
    model = fit()
    return [
        format_speedup(fit, lambda: cell.build_vectorizer().fit(texts)),
        format_speedup(lambda: model.transform(frame), lambda: peer.transform(texts)),
        format_speedup(lambda: model.to_sparse(frame), lambda: peer.transform(texts)),
    ]


def _compare_batch(model, peer, batch) -> list[str]:
    texts = batch["text"].to_list()
    jobs = [
        lambda: peer.transform(texts),
        lambda: model.transform(batch),
        lambda: model.to_sparse(batch),
    ]
    peer_time, *library_times = time_interleaved(
        dict(enumerate(jobs)), seconds=1, rounds=300
    ).values()
    return [
        format_duration(peer_time),
        *(f"{format_duration(t)}, **{peer_time / t:.2f}×**" for t in library_times),
    ]
