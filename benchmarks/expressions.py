"""The row-aligned expressions beside the table API and scikit-learn: speed, scaling and memory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
lazy from sklearn.feature_extraction.text import TfidfVectorizer

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import (
    format_duration,
    format_speedup,
    measure_in_subprocess,
    print_header,
    print_row,
    time_interleaved,
)

_GROUP_COUNT = 10_000
_TITLE = pl.col("text").str.head(80).alias("title")


def run_suite(arguments) -> None:
    frames = {
        Path(source).stem: corpora.load_corpus(source, arguments.column).with_columns(
            other=pl.col("text").shift(1, fill_value="")
        )
        for source in arguments.corpus
    }
    _compare_with_tables(frames)
    _compare_encodings(frames)
    _compare_with_sklearn(frames)
    _measure_scaling(frames)
    _measure_groups(frames)
    _measure_memory(frames, 300 if arguments.quick else 1_000, arguments.row_group_mb)


def _select_query(frame) -> str:
    """The first words of the longest text."""
    return frame["text"][frame["text"].str.len_bytes().arg_max()][:40]


def _build_expressions(frame, **arguments) -> dict[str, pl.Expr]:
    return {
        "compute_tfidf": pt.expr.compute_tfidf("text", **arguments),
        "extract_top_terms": pt.expr.extract_top_terms("text", 5, **arguments),
        "extract_keywords": pt.expr.extract_keywords("text", 10, **arguments),
        "compute_similarity": pt.expr.compute_similarity("text", "other", **arguments),
        "score_query": pt.expr.score_query("text", _select_query(frame), **arguments),
    }


def _build_table_jobs(frame, model) -> dict:
    """The calls of the table API that give the same values, in the same order within a document."""
    query = _select_query(frame)

    def compute_weights(texts):
        return model.transform(texts) if model else pt.tfidf(texts)

    def compute_similarities():
        weights = compute_weights(pl.concat([frame["text"], frame["other"]]).to_frame("text"))
        left = weights.filter(pl.col("doc") < len(frame))
        right = weights.filter(pl.col("doc") >= len(frame)).with_columns(pl.col("doc") - len(frame))
        return _sum_products(left, right, ["doc", "term"])

    def score_documents():
        if model:
            return _sum_products(model.transform(frame), model.transform(query), ["term"])
        return pt.SearchIndex(frame).search(query, len(frame))

    order = {"by": ["doc", "weight", "term"], "descending": [False, True, False]}
    return {
        "compute_tfidf": lambda: compute_weights(frame).sort(**order),
        "extract_top_terms": lambda: (
            model.transform(frame, k=5) if model else pt.top_terms(pt.tfidf(frame), 5)
        ),
        "extract_keywords": lambda: pt.keywords(frame, k=10, model=model),
        "compute_similarity": compute_similarities,
        "score_query": score_documents,
    }


def _sum_products(left, right, on):
    pairs = left.lazy().join(right.lazy(), on=on)
    return pairs.group_by("doc").agg((pl.col("weight") * pl.col("weight_right")).sum()).collect()


def _compare_with_tables(frames) -> None:
    print_header("Corpus", "Expression", "Beside the table API (floor 0.75×)", "With a model")
    for corpus, frame in frames.items():
        columns = []
        for model in (None, pt.fit(frame)):
            expressions = _build_expressions(frame, model=model)
            columns.append(
                [
                    format_speedup(lambda e=expressions[name], f=frame: f.select(e), job, digits=2)
                    for name, job in _build_table_jobs(frame, model).items()
                ]
            )
        for name, *cells in zip(expressions, *columns, strict=True):
            print_row(corpus, f"`{name}`", *cells)


def _compare_encodings(frames) -> None:
    print_header("Beside `model.transform` (floor 0.75×)", "`encode_document`", "`encode_query`")
    for corpus, frame in frames.items():
        model = pt.fit(frame, **pt.presets.BM25)
        encoders = pt.expr.encode_document, pt.expr.encode_query
        jobs = (partial(frame.select, encode("text", model=model)) for encode in encoders)
        transform = partial(model.transform, frame)
        print_row(corpus, *(format_speedup(job, transform, digits=2) for job in jobs))


def _compare_with_sklearn(frames) -> None:
    print_header("Corpus", "`compute_tfidf` (goal 7×)", "`compute_similarity` (floor 3×)")
    for corpus, frame in frames.items():
        print_row(corpus, *_time_beside_sklearn(frame))


def _time_beside_sklearn(frame) -> list[str]:
    texts = frame["text"].to_list()
    others = frame["other"].to_list()
    peer = TfidfVectorizer().fit(texts)

    def multiply_rows():
        return peer.transform(texts).multiply(peer.transform(others)).sum(axis=1)

    def compute_cosines(model):
        return frame.select(pt.expr.compute_similarity("text", "other", model=model)).to_series()

    exact = compute_cosines(pt.fit(frame, tokenizer=pt.Words(sklearn_exact=True)))
    assert abs(exact.to_numpy() - np.ravel(multiply_rows())).max() < 1e-12
    model = pt.fit(frame)
    return [
        format_speedup(
            lambda: frame.select(pt.expr.compute_tfidf("text")),
            lambda: TfidfVectorizer().fit_transform(texts),
        ),
        format_speedup(lambda: compute_cosines(model), multiply_rows),
    ]


def _measure_scaling(frames) -> None:
    print_header("Corpus", "Expression", "Time for 10× the rows (linear is 10×)", "With a model")
    for corpus, frame in frames.items():
        small = frame.gather_every(2)
        sizes = {"small": small, "large": pl.concat([small] * 10, rechunk=True)}
        variants = [_build_expressions(frame, model=model) for model in (None, pt.fit(frame))]
        for name in variants[0]:
            print_row(corpus, f"`{name}`", *(_format_growth(sizes, v[name]) for v in variants))


def _format_growth(sizes, expression) -> str:
    jobs = {name: lambda f=frame: f.select(expression) for name, frame in sizes.items()}
    times = time_interleaved(jobs, seconds=1)
    return f"{times['large'] / times['small']:.1f}×"


def _measure_groups(frames) -> None:
    print_header("Corpus", "Groups", "`tfidf(by=)`", "`compute_tfidf(by=)` (limit 5×)")
    for corpus, frame in frames.items():
        grouped = frame.with_columns(group=pl.row_index() % _GROUP_COUNT)
        jobs = [
            lambda f=grouped: pt.tfidf(f, by="group"),
            lambda f=grouped: f.select(pt.expr.compute_tfidf("text", by="group")),
        ]
        table_time, *times = time_interleaved(dict(enumerate(jobs))).values()
        cells = (f"{format_duration(t)}, {t / table_time:.1f}× the time" for t in times)
        print_row(corpus, grouped["group"].n_unique(), format_duration(table_time), *cells)


def _measure_memory(frames, megabytes, row_group_mb) -> None:
    print_header("Corpus", "MB of text", "Columns", "Time", "Peak memory (limit 1 GB)")
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.parquet") for name in ("model", "text", "features")]
        for corpus, frame in frames.items():
            pt.fit(frame).save(paths[0])
            corpora.write_repeated(frame, megabytes, paths[1], row_group_mb)
            for names in (["top_terms", "title_match", "relevance"], ["vector"], ["keywords"]):
                seconds, peak = measure_in_subprocess(_sink_features, *paths, names)
                cells = (", ".join(names), format_duration(seconds), f"{peak:.0f} MB")
                print_row(corpus, megabytes, *cells)


def _sink_features(model_path, source, output, names) -> None:
    model = pt.Model.load(model_path)
    features = {
        "top_terms": pt.expr.extract_top_terms("text", 3, model=model),
        "title_match": pt.expr.compute_similarity(_TITLE, "text", model=model),
        "relevance": pt.expr.score_query("text", "port strike", model=model),
        "vector": pt.expr.compute_tfidf("text", model=model),
        "keywords": pt.expr.extract_keywords("text", model=model),
    }
    query = pl.scan_parquet(source).select("id", **{name: features[name] for name in names})
    # The sink buffers a row group, which by default has every vector of a corpus of long texts.
    query.sink_parquet(output, row_group_size=2_000)
