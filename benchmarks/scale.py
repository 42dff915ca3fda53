"""Time and peak memory from Parquet to Parquet, on one machine and on Dask."""

import gc
import tempfile
import time
from pathlib import Path

import polars as pl

import polars_tfidf as pt
from benchmarks import corpora, peers
from benchmarks.measure import (
    format_duration,
    get_resident_megabytes,
    measure_in_subprocess,
    print_header,
    print_row,
)


def run_suite(arguments) -> None:
    sizes = [500] if arguments.quick else [500, 2_000]
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "text.parquet")
        output = Path(name, "out.parquet")
        print_header("Corpus", "MB of text", "Job", "Time", "Peak memory")
        for corpus in arguments.corpus:
            frame = corpora.load_corpus(corpus, arguments.column)
            for size in sizes:
                corpora.write_repeated(frame, size, source, arguments.row_group_mb)
                jobs = [("`fit`, then `transform`", _fit_and_transform)]
                if size == sizes[0]:
                    jobs += [("`tfidf`", _run_tfidf)]
                    jobs += [("plain Polars", _run_plain_query)]
                for label, job in jobs:
                    seconds, peak = measure_in_subprocess(job, source, output)
                    print_row(
                        Path(corpus).stem, size, label, format_duration(seconds), f"{peak:.0f} MB"
                    )
        _measure_dask(frame, sizes[0], Path(name))
    _measure_repeated_calls()


def _fit_and_transform(source, output) -> None:
    scan = pl.scan_parquet(source)
    pt.fit(scan, doc="id").transform(scan).sink_parquet(output)


def _run_tfidf(source, output) -> None:
    pt.tfidf(pl.scan_parquet(source), doc="id").sink_parquet(output)


def _run_plain_query(source, output) -> None:
    scan = pl.scan_parquet(source)
    peers.build_plain_query(
        scan, peers.Cell("words"), scan.select(pl.len()).collect().item()
    ).sink_parquet(output)


def _measure_dask(frame, size, directory) -> None:
    from distributed import Client, LocalCluster

    from polars_tfidf import dask

    files = [directory / f"part{i}.parquet" for i in range(8)]
    for i, path in enumerate(files):
        corpora.write_repeated(frame, size / len(files), path, 20, first_id=i * 10**8)
    megabytes = (
        pl.scan_parquet(files).select(pl.col("text").str.len_bytes().sum()).collect().item() / 1e6
    )
    print_header("Single-threaded workers", "MB of text", "`fit`", "`transform`")
    for workers in (1, 2):
        options = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "env": {"POLARS_MAX_THREADS": "1"},
        }
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
            Client(cluster) as client,
        ):
            start = time.perf_counter()
            model = dask.fit(files, doc="id", client=client)
            fit_end = time.perf_counter()
            dask.transform(model, files, directory / "weights", client=client)
            print_row(
                workers,
                f"{megabytes:.0f}",
                format_duration(fit_end - start),
                format_duration(time.perf_counter() - fit_end),
            )


def _measure_repeated_calls() -> None:
    print_header("Rounds of `tfidf`, `fit` and `transform` on new words", "Resident memory")
    frame = corpora.generate_zipf_text(5_000, 20)
    model = pt.fit(frame)
    for round_number in range(1, 301):
        new = frame.with_columns(pl.col("text").str.replace_all(" ", f"{round_number} "))
        pt.tfidf(new), pt.fit(new), model.transform(new)
        if round_number % 100 == 0:
            gc.collect()
            print_row(round_number, f"{get_resident_megabytes():.0f} MB")
