"""The headline calls on one Polars thread and on two."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import format_duration, print_header, print_row, time_interleaved


def run_suite(arguments) -> None:
    results = {
        source: [_time_with_threads(threads, source, arguments.column) for threads in (1, 2)]
        for source in arguments.corpus
    }
    print_header("Call", *(Path(source).stem for source in results))
    for call in next(iter(results.values()))[0]:
        pairs = [
            (single_time[call], dual_time[call]) for single_time, dual_time in results.values()
        ]
        print_row(
            call,
            *(
                f"{format_duration(single_time)} → {format_duration(dual_time)}, "
                f"{single_time / dual_time:.2f}"
                for single_time, dual_time in pairs
            ),
        )


def _time_with_threads(threads, source, column) -> dict[str, float]:
    """Polars fixes its number of threads at import, so each count needs a process."""
    with (
        patch.dict(os.environ, POLARS_MAX_THREADS=str(threads)),
        ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(_time_calls, source, column).result()


def _time_calls(source, column) -> dict[str, float]:
    frame = corpora.load_corpus(source, column)
    model = pt.fit(frame)
    jobs = {
        "`tfidf`": lambda: pt.tfidf(frame),
        "`tfidf`, `Chars()`": lambda: pt.tfidf(frame, tokenizer=pt.Chars()),
        "`fit`": lambda: pt.fit(frame),
        "`transform`": lambda: model.transform(frame),
        "`transform`, lazy": lambda: model.transform(frame.lazy()).collect(),
        "`to_sparse`": lambda: model.to_sparse(frame),
        "`keywords`": lambda: pt.keywords(frame),
        "`SearchIndex`": lambda: pt.SearchIndex(frame),
    }
    return time_interleaved(jobs, seconds=2, rounds=3)
