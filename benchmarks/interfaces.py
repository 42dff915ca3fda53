"""Every public call on an eager frame, a lazy frame and a Parquet scan, at two sizes."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import format_duration, print_header, print_row, time_interleaved
from polars_tfidf import sklearn as estimators

_SMALL_ROW_COUNT = 200


def run_suite(arguments) -> None:
    for source in arguments.corpus:
        frame = corpora.load_corpus(source, arguments.column)
        frames = [frame.sample(_SMALL_ROW_COUNT, seed=0), frame]
        columns = [dict(_time_calls(rows)) for rows in frames]
        sizes = (f"{len(rows):,} rows: eager / lazy / scan" for rows in frames)
        print_header(Path(source).stem, *sizes)
        for name in columns[0]:
            print_row(f"`{name}`", *(column[name] for column in columns))


def _time_calls(frame):
    frame = frame.with_columns(group=pl.col("id") % 30, title=pl.col("text").str.head(60))
    with tempfile.TemporaryDirectory() as directory:
        for index, (table, calls) in enumerate(_list_calls(frame)):
            table.write_parquet(path := Path(directory, f"{index}.parquet"))
            inputs = [table, table.lazy(), pl.scan_parquet(path)]
            for name, call in calls.items():
                jobs = {i: partial(_run_call, call, rows) for i, rows in enumerate(inputs)}
                times = time_interleaved(jobs, seconds=0.3)
                yield name, " / ".join(map(format_duration, times.values()))


def _run_call(call, rows):
    result = call(rows)
    return result.collect() if isinstance(result, pl.LazyFrame) else result


def _list_calls(frame):
    """Return each kind of input table with the calls that read it."""
    model = pt.fit(frame)
    narrow_model = pt.fit(frame, max_features=100)
    phrase_model = pt.fit(frame, tokenizer=pt.Phrases())
    bm25_model = pt.fit(frame, **pt.presets.BM25)
    index = pt.SearchIndex(frame)
    vectorizer = estimators.Vectorizer("text").fit(frame)
    cleaner = pt.Words(remove=("urls", "html"))
    expressions = {
        "compute_tfidf": pt.expr.compute_tfidf("text"),
        "extract_top_terms": pt.expr.extract_top_terms("text", model=model),
        "extract_keywords": pt.expr.extract_keywords("text", model=phrase_model),
        "compute_similarity": pt.expr.compute_similarity("title", "text", model=model),
        "score_query": pt.expr.score_query("text", frame["title"][0], model=bm25_model),
        "encode_document": pt.expr.encode_document("text", model=bm25_model),
        "encode_query": pt.expr.encode_query("title", model=bm25_model),
    }
    text_calls = {
        "tfidf": pt.tfidf,
        'tfidf, remove=("urls", "html")': partial(pt.tfidf, tokenizer=cleaner),
        "count_terms": pt.count_terms,
        "fit": pt.fit,
        "model.transform": model.transform,
        "model.to_sparse": model.to_sparse,
        "model.to_wide, 100 terms": narrow_model.to_wide,
        "keywords": pt.keywords,
        "keywords, model": partial(pt.keywords, model=phrase_model),
        "distinctive_terms": partial(pt.distinctive_terms, group="group"),
        "near_duplicates": pt.near_duplicates,
        "fuzzy_join": lambda rows: pt.fuzzy_join(rows.head(5000), rows.tail(5000), on="title"),
        "SearchIndex": pt.SearchIndex,
        "index.add": index.add,
        "index.search": lambda rows: index.search(rows.head(500).select(text="title")),
        "Vectorizer.transform": vectorizer.transform,
        **{f"expr.{name}": lambda rows, e=e: rows.select(e) for name, e in expressions.items()},
    }
    count_calls = {"weigh": pt.weigh, "model.weigh": model.weigh, "term_stats": pt.term_stats}
    weight_calls = {
        "top_terms": pt.top_terms,
        "to_sparse": pt.to_sparse,
        "to_wide, 100 terms": partial(pt.to_wide, terms=narrow_model.terms["term"]),
        "similar": lambda rows: pt.similar(rows.filter(pl.col("doc") < 5000)),
    }
    return [
        (frame, text_calls),
        (pt.count_terms(frame), count_calls),
        (pt.tfidf(frame), weight_calls),
    ]
