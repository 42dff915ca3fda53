"""`tfidf` beside scikit-learn, gensim, DuckDB and a hand-written Polars query."""

import statistics
from pathlib import Path

import numpy as np

import polars_tfidf as pt
from benchmarks import corpora, peers
from benchmarks.measure import (
    format_duration,
    measure_in_subprocess,
    print_header,
    print_row,
    time_interleaved,
)
from benchmarks.peers import Cell

UNIGRAM_CASES = [Cell("words"), Cell('words, doc="id"', doc="id")]
NGRAM_CASES = [
    Cell("words (1, 2), stop words, min_df=2", ngram_range=(1, 2), stop_words="english", min_df=2),
    Cell("char_wb (3, 5)", "char_wb", (3, 5)),
    Cell("char (3, 3)", "char", (3, 3)),
]
FOLDING_CASE = Cell("words, fold, cjk_pairs", matching=True)


def run_suite(arguments) -> None:
    libraries = list(peers.LIBRARIES)[: 2 if arguments.quick else None]
    print_header("Corpus", "Cell", *libraries)
    cells = [(source, cell) for source in arguments.corpus for cell in UNIGRAM_CASES]
    cells += [(arguments.corpus[-1], cell) for cell in NGRAM_CASES]
    ratios = [_compare_libraries(source, cell, libraries, arguments) for source, cell in cells]
    print(f"\nGeometric mean against scikit-learn: {statistics.geometric_mean(ratios):.2f}")
    print_header("Corpus", "Cell", *libraries[:2], "Time against `sklearn_exact=True`")
    for source in arguments.corpus:
        _compare_normalization(source, arguments.column)


def _compare_normalization(source, column) -> None:
    """What cleaning and folding cost. scikit-learn does neither, and keeps its defaults."""
    frame = corpora.load_corpus(source, column)
    plain = UNIGRAM_CASES[0]
    jobs = {cell: peers.prepare_polars_tfidf(frame, cell) for cell in (plain, FOLDING_CASE)}
    exact = peers.prepare_polars_tfidf(frame, plain, sklearn_exact=True)
    peer = peers.prepare_sklearn(frame, plain)
    times = time_interleaved({**jobs, "exact": exact, "peer": peer})
    for cell in jobs:
        peer_result = f"{format_duration(times['peer'])}, **{times['peer'] / times[cell]:.1f}×**"
        cost = f"{times[cell] / times['exact']:.2f}"
        print_row(Path(source).stem, cell.name, format_duration(times[cell]), peer_result, cost)


def _compare_libraries(source, cell, libraries, arguments) -> float:
    frame = corpora.load_corpus(source, arguments.column)
    jobs = {name: peers.LIBRARIES[name](frame, cell) for name in libraries}
    _check_results(frame, cell, jobs)
    times = time_interleaved(jobs)
    library_time = times["polars_tfidf"]
    cells = []
    for name in libraries:
        notes = [] if name == "polars_tfidf" else [f"**{times[name] / library_time:.1f}×**"]
        if name in libraries[:2]:
            peak = measure_in_subprocess(_run_once, name, source, arguments.column, cell)[1]
            notes.append(f"{peak:.0f} MB")
        cells.append(", ".join([format_duration(times[name]), *notes]))
    print_row(Path(source).stem, cell.name, *cells)
    return times["scikit-learn"] / library_time


def _run_once(library, source, column, cell) -> None:
    peers.LIBRARIES[library](corpora.load_corpus(source, column), cell)()


def _check_results(frame, cell, jobs) -> None:
    """Require scikit-learn's exact matrix. Other peers' regexes differ on rare characters."""
    expected = jobs["scikit-learn"]()
    exact = peers.prepare_polars_tfidf(frame, cell, sklearn_exact=True)()
    difference = abs(pt.to_sparse(exact, doc=cell.doc or "doc").matrix - expected).max()
    assert difference < 1e-12, f"{cell.name}: off by {difference}"
    weights = peers.sort_weights(expected)
    for name in list(jobs)[2:]:
        peer_result = peers.sort_weights(jobs[name]())
        is_close = np.allclose(
            [len(peer_result), peer_result.sum()], [len(weights), weights.sum()], rtol=1e-3
        )
        assert is_close, f"{cell.name}: {name} does other work"
