"""Every public function at three sizes, and inputs of awkward shapes, beside the nearest peer."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

import polars_tfidf as pt
from benchmarks.corpora import generate_zipf_text
from benchmarks.linking import find_top_k_with_peer, join_with_sklearn
from benchmarks.measure import (
    format_duration,
    format_speedup,
    measure_in_subprocess,
    print_header,
    print_row,
    time_interleaved,
)
from benchmarks.schemes import build_bm25s_index


def run_suite(arguments) -> None:
    scale = 0.1 if arguments.quick else 1
    sizes = [10, 1_000, int(1_000_000 * scale)]
    columns = [dict(_compare_functions(n)) for n in sizes]
    print_header("Function (peer)", *(f"{n:,} documents" for n in sizes))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))

    print_header("Shape", "Time, and speed against the peer")
    for name, job, peer in _generate_shape_cases(scale):
        print_row(name, format_speedup(job, peer, seconds=3, rounds=3))

    print_header("Job", "Documents", "Time", "Peak memory")
    for job in (_run_tfidf, _fit_and_convert):
        for n in (300_000, 3_000_000):
            with tempfile.TemporaryDirectory() as directory:
                generate_zipf_text(int(n * scale), 20).write_parquet(
                    path := Path(directory, "text")
                )
                seconds, peak = measure_in_subprocess(job, path)
            print_row(
                job.__doc__, f"{int(n * scale):,}", format_duration(seconds), f"{peak:.0f} MB"
            )


def _run_tfidf(path) -> None:
    """`tfidf`"""
    pt.tfidf(pl.read_parquet(path))


def _fit_and_convert(path) -> None:
    """`fit`, then `to_sparse`"""
    pt.fit(frame := pl.read_parquet(path)).to_sparse(frame)


def _compare_functions(n):
    """For each function: its eager and lazy speed against its peer."""
    frame = generate_zipf_text(n, 12, seed=3)
    texts = frame["text"].to_list()
    counts = pt.count_terms(frame)
    weights = pt.tfidf(frame)
    model = pt.fit(frame)
    peer = TfidfVectorizer().fit(texts)
    matrix = pt.to_sparse(counts, value="count").matrix
    vectors = model.to_sparse(frame)
    fitted = TfidfTransformer().fit(matrix)
    terms = model.terms.top_k(50, by="df")["term"]
    long_table = counts.to_pandas()
    common_weights = weights.filter(pl.col("term").is_in(terms.implode())).to_pandas()
    pair_limit = min(n, 30_000)  # All pairs grow with the square of the size.
    jobs = {
        "`tfidf` (TfidfVectorizer)": (
            pt.tfidf,
            frame,
            lambda: TfidfVectorizer().fit_transform(texts),
        ),
        "`count_terms` (CountVectorizer)": (
            pt.count_terms,
            frame,
            lambda: CountVectorizer().fit_transform(texts),
        ),
        "`fit` (TfidfVectorizer)": (pt.fit, frame, lambda: TfidfVectorizer().fit(texts)),
        "`model.transform` (TfidfVectorizer)": (
            model.transform,
            frame,
            lambda: peer.transform(texts),
        ),
        "`model.to_sparse` (TfidfVectorizer)": (
            model.to_sparse,
            frame,
            lambda: peer.transform(texts),
        ),
        "`weigh` (pandas, TfidfTransformer)": (
            pt.weigh,
            counts,
            lambda: TfidfTransformer().fit_transform(_build_csr(long_table)),
        ),
        "`model.weigh` (the same)": (
            model.weigh,
            counts,
            lambda: fitted.transform(_build_csr(long_table)),
        ),
        "`term_stats` (pandas)": (
            pt.term_stats,
            counts,
            lambda: long_table.groupby("term").agg(df=("doc", "nunique"), total=("count", "sum")),
        ),
        "`top_terms` (pandas)": (
            lambda t: pt.top_terms(t, 3, value="count"),
            counts,
            lambda: _select_top_rows(long_table, "count"),
        ),
        "`to_wide`, 50 terms (pandas)": (
            lambda t: pt.to_wide(t, terms=terms),
            weights,
            lambda: _pivot(common_weights),
        ),
        "`to_sparse` (pandas, SciPy)": (pt.to_sparse, weights, lambda: _build_csr(long_table)),
        "`from_matrix` (SciPy, pandas)": (
            lambda _: pt.from_matrix(matrix),
            frame,
            lambda: _unpivot(matrix),
        ),
        "`similar`, up to 30,000 (sparse_dot_topn)": (
            pt.similar,
            weights.filter(pl.col("doc") < pair_limit),
            lambda: find_top_k_with_peer(vectors[:pair_limit], 11),
        ),
        "`fuzzy_join`, up to 30,000 (the same)": (
            lambda t: pt.fuzzy_join(t, t, left_on="text", k=5),
            frame.head(pair_limit),
            lambda: join_with_sklearn(texts[:pair_limit], 0.8),
        ),
        "`SearchIndex` (bm25s)": (pt.SearchIndex, frame, lambda: build_bm25s_index(texts)),
    }
    for name, (function, table, peer_job) in jobs.items():
        modes = {
            mode: lambda t=t, f=function: _collect(f(t))
            for mode, t in (("eager", table), ("lazy", table.lazy()))
        }
        times = time_interleaved({**modes, "peer": peer_job}, seconds=1, rounds=30)
        ratios = " / ".join(f"{times['peer'] / times[mode]:.2g}×" for mode in modes)
        yield name, f"{format_duration(times['eager'])}, {ratios}"


def _generate_shape_cases(scale):
    def make_sklearn_case(name, frame, **keys):
        texts = frame["text"].to_list()
        return name, lambda: pt.tfidf(frame, **keys), lambda: TfidfVectorizer().fit_transform(texts)

    words = generate_zipf_text(int(1_200_000 * scale), 12, seed=4)
    yield make_sklearn_case(
        f"One document of about {100 * scale:.0f} MB",
        words.select(pl.col("text").str.join("\n").str.head(10**8)),
    )
    yield make_sklearn_case(
        f"{3e6 * scale:,.0f} documents of three words",
        generate_zipf_text(int(3e6 * scale), 3, seed=5),
    )
    numbers = (
        pl.int_ranges(pl.col("id") * 10, pl.col("id") * 10 + 10)
        .cast(pl.List(pl.String))
        .list.join(" ")
    )
    yield make_sklearn_case(
        f"{5e6 * scale:,.0f} terms",
        words.head(int(5e5 * scale)).select(pl.col("text") + " " + numbers),
    )
    frame = words.head(int(3e5 * scale)).with_columns(
        key=pl.format("document-{}", pl.col("id").hash()), group=pl.col("id") % 10_000
    )
    yield make_sklearn_case("String keys", frame, doc="key")
    yield make_sklearn_case("Two-column keys", frame, doc=["group", "key"])
    cyrillic = pl.col("text").str.replace_many(
        list(map(chr, range(97, 123))), list(map(chr, range(0x430, 0x44A)))
    )
    yield make_sklearn_case("Cyrillic text", frame.select(cyrillic))
    groups = frame.group_by("group").agg("text")["text"].to_list()
    yield (
        "10,000 groups",
        lambda: pt.tfidf(frame, by="group"),
        lambda: [TfidfVectorizer().fit_transform(g) for g in groups],
    )
    with tempfile.TemporaryDirectory() as directory:
        for i, part in enumerate(frame.iter_slices(150)):
            part.write_parquet(Path(directory, f"{i}.parquet"))
        scan = pl.scan_parquet(directory)
        yield (
            f"{2_000 * scale:,.0f} Parquet files, `fit` and `transform`",
            lambda: pt.fit(scan, doc="id").transform(scan).collect(),
            lambda: TfidfVectorizer().fit_transform(
                scan.select("text").collect()["text"].to_list()
            ),
        )

    counts = pt.count_terms(generate_zipf_text(int(6e5 * scale), 100, seed=6))
    long_table = counts.to_pandas()
    yield (
        f"`weigh`, {len(counts) / 1e6:.0f} million rows (pandas, TfidfTransformer)",
        lambda: pt.weigh(counts),
        lambda: TfidfTransformer().fit_transform(_build_csr(long_table)),
    )
    weights = pt.tfidf(generate_zipf_text(10_000, 300, seed=7), max_features=5_000)
    table = weights.to_pandas()
    yield (
        "`top_terms`, long documents (pandas)",
        lambda: pt.top_terms(weights, 3),
        lambda: _select_top_rows(table, "weight"),
    )
    yield "`to_wide`, 10,000 by 5,000 (pandas)", lambda: pt.to_wide(weights), lambda: _pivot(table)


def _collect(result):
    return result.collect() if isinstance(result, pl.LazyFrame) else result


def _build_csr(long_table):
    long_table = long_table.dropna(subset="term")
    rows, columns = (long_table[name].factorize(sort=True)[0] for name in ("doc", "term"))
    return scipy.sparse.csr_matrix((long_table["count"].to_numpy(np.float64), (rows, columns)))


def _unpivot(matrix):
    import pandas as pd

    cells = matrix.tocoo()
    return pd.DataFrame({"doc": cells.row, "term": cells.col, "count": cells.data})


def _select_top_rows(long_table, value):
    return (
        long_table.sort_values(["doc", value, "term"], ascending=[True, False, True])
        .groupby("doc")
        .head(3)
    )


def _pivot(long_table):
    return long_table.pivot(index="doc", columns="term", values="weight").fillna(0)
