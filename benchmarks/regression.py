"""Time and peak memory of the public calls, relative to the commit given by `--against`."""

import io
import statistics
from functools import partial
from itertools import product
from pathlib import Path

import polars_tfidf as pt
from benchmarks.baseline import import_baseline
from benchmarks.core import FOLDING_CASE, NGRAM_CASES, UNIGRAM_CASES
from benchmarks.corpora import load_corpus
from benchmarks.measure import measure_in_subprocess, print_header, print_row, time_interleaved
from benchmarks.peers import prepare_polars_tfidf

MEMORY_CALLS = ("tfidf", "fit, lazy", "keywords", "SearchIndex", "fuzzy_join")


def run_suite(arguments) -> None:
    baseline = import_baseline(arguments.against)
    ratios = {}
    for source in arguments.corpus:
        frame = load_corpus(source, arguments.column)
        jobs, baseline_jobs = (_prepare_jobs(package, frame) for package in (pt, baseline))
        for name in jobs:
            pair = {"current": jobs[name](), "baseline": baseline_jobs[name]()}
            times = time_interleaved(pair, seconds=0.4 if arguments.quick else 2, rounds=100)
            ratios.setdefault(name, []).append(times["current"] / times["baseline"])
    print_header("Time over the baseline's", *(Path(source).stem for source in arguments.corpus))
    for name, values in ratios.items():
        print_row(name, *(f"{ratio:.2f}" for ratio in values))
    mean = statistics.geometric_mean(ratio for values in ratios.values() for ratio in values)
    print(f"\nGeometric mean: {mean:.3f}")

    print_header("Peak memory", "Current", "Baseline")
    for name in MEMORY_CALLS:
        case = name, arguments.corpus[0], arguments.column
        peaks = (measure_in_subprocess(_run_job, c, *case)[1] for c in (None, arguments.against))
        print_row(name, *(f"{peak:.0f} MB" for peak in peaks))


def _run_job(commit, name, source, column) -> None:
    package = import_baseline(commit) if commit else pt
    _prepare_jobs(package, load_corpus(source, column))[name]()()


def _prepare_jobs(package, frame) -> dict:
    """Map each name to a function that does the untimed setup and returns the job to time."""
    sample = frame.filter(frame["text"].str.len_bytes().cum_sum() < 1e6)
    titles = frame.head(10_000).select(text=frame["text"].head(10_000).str.head(40))
    queries = frame["text"].sample(500, seed=0).str.head(60)

    def bind(function, setup=lambda: frame):
        return lambda: partial(function, setup())

    def fit():
        return package.fit(frame)

    def build_index():
        return package.SearchIndex(frame)

    def reload_index(index):
        index.save(buffer := io.BytesIO())
        return package.SearchIndex.load(buffer.getvalue())

    def bind_cell(cell, texts):
        return lambda: prepare_polars_tfidf(texts, cell, package)

    def bind_batch(method, size):
        batch = frame.sample(size, seed=0)
        return bind(lambda model: getattr(model, method)(batch), fit)

    ngram_sample = frame.filter(frame["text"].str.len_bytes().cum_sum() < 7e6)
    batches = product(("transform", "to_sparse"), (1, 200))
    return {
        "tfidf": bind(package.tfidf),
        **{f"lazy {cell.name}": bind_cell(cell, frame) for cell in (*UNIGRAM_CASES, FOLDING_CASE)},
        **{f"lazy {cell.name}": bind_cell(cell, ngram_sample) for cell in NGRAM_CASES},
        "fit": bind(package.fit),
        "fit, lazy": bind(lambda f: package.fit(f.lazy())),
        "transform": bind(lambda model: model.transform(frame), fit),
        "to_sparse": bind(lambda model: model.to_sparse(frame), fit),
        **{f"{method}, batch of {size}": bind_batch(method, size) for method, size in batches},
        "weigh": bind(package.weigh, lambda: package.count_terms(frame)),
        "keywords": bind(lambda _: package.keywords(sample)),
        "near_duplicates": bind(lambda _: package.near_duplicates(sample)),
        "SearchIndex": bind(package.SearchIndex),
        "search, 500 queries": bind(lambda index: index.search(queries), build_index),
        "search, 1 query": bind(lambda index: index.search(queries[0]), build_index),
        "save and load an index": bind(reload_index, build_index),
        "similar": bind(package.similar, lambda: package.tfidf(titles)),
        "fuzzy_join": bind(lambda _: package.fuzzy_join(titles, titles, on="text")),
    }
