"""Invalid input raises an error that names the cause and the fix. Unusual names are valid."""

import itertools
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import assert_tables_equal, make_keyed_frame, make_text_frame, make_unreadable_source

import polars_tfidf as pt
from polars_tfidf import _frame_ops, plot

TEXT = make_unreadable_source(
    {"id": pl.Int64, "text": pl.String, "term": pl.String, "numbers": pl.List(pl.Int8)}
)
LONG = make_unreadable_source(
    {"doc": pl.Int64, "term": pl.String, "count": pl.Int64, "weight": pl.Float64}
)
RED_FOX = make_text_frame(["red fox"])
MODEL = pt.fit(RED_FOX.with_columns(id=pl.lit("a")), by="id")
STATS = pt.term_stats(pt.count_terms(RED_FOX))

INVALID_CALLS = [
    (lambda: pt.tfidf(TEXT, "body"), ValueError, "no column 'body'; the frame has ['id', 'text'"),
    (lambda: pt.tfidf(TEXT, pl.col("body")), ValueError, "['id', 'text'"),
    (lambda: pt.tfidf(TEXT, pl.all()), ValueError, "must be one column"),
    (lambda: pt.tfidf(TEXT, {"text", "term"}), TypeError, "a list of them"),
    (lambda: pt.fit(TEXT, {"text": 0.2}, tf="sublinear"), ValueError, "to at least 1, got 0.2"),
    (lambda: pt.tfidf(TEXT, []), ValueError, "must name a column"),
    (lambda: pt.tfidf(TEXT, {"text": 0}), ValueError, "a weight above 0"),
    (
        lambda: pt.tfidf(TEXT, {"text": -1}),
        ValueError,
        "text['text'], unless 0",
    ),
    (lambda: pt.tfidf(TEXT, {"text": float("nan")}), ValueError, "must be a number from"),
    (lambda: pt.tfidf(TEXT, ["text", "numbers"]), TypeError, "one kind"),
    (lambda: pt.tfidf(TEXT, ["text", "title"]), ValueError, "no column 'title'"),
    (lambda: pt.expr.terms({"text": 0.5}), ValueError, "must be an integer"),
    (lambda: pt.tfidf(TEXT, "id"), TypeError, "cast(pl.String)"),
    (lambda: pt.tfidf(TEXT, doc="key"), ValueError, "no column 'key'"),
    (lambda: pt.tfidf(TEXT, doc=pl.col("id")), TypeError, "column name or a list"),
    (lambda: pt.tfidf(TEXT, doc=[]), ValueError, "at least one column"),
    (lambda: pt.tfidf(TEXT, doc="id", by="id"), ValueError, "twice"),
    (lambda: pt.tfidf(LONG, pl.col("doc").cast(str), by="doc"), ValueError, "row numbers"),
    (lambda: pt.tfidf(TEXT, doc="term"), ValueError, "Rename it"),
    (lambda: pt.tfidf(pd.DataFrame({"text": []})), TypeError, "pl.from_pandas"),
    (lambda: pt.tfidf(["red fox"]), TypeError, 'pl.DataFrame({"text": texts})'),
    (lambda: pt.tfidf(TEXT, sublinear_tf=True), TypeError, 'tf="sublinear"'),
    (lambda: pt.tfidf(TEXT, stop_words="english"), TypeError, "tokenizer=pt.Words(stop_words=...)"),
    (lambda: pt.count_terms(TEXT, tokeniser=None), TypeError, "Did you mean 'tokenizer'"),
    (lambda: pt.Words(token_pattern="x"), TypeError, "pattern="),
    (
        lambda: pt.tfidf(TEXT, tokeniser=None),
        TypeError,
        "not an option of this call. Use tokenizer.",
    ),
    (
        lambda: pt.fit(TEXT, n_jobs=2),
        TypeError,
        "`n_jobs` is not an option of this call. Remove it, or see help()",
    ),
    (lambda: pt.SearchIndex(TEXT, docs="id"), TypeError, "not an option of this call. Use doc."),
    (lambda: pt.Chars(verbose=True), TypeError, "`verbose` is not an option of Chars. Remove it"),
    (lambda: pt.weigh(pd.DataFrame()), TypeError, "got a pandas DataFrame. Use pl.from_pandas"),
    (lambda: pt.tfidf(TEXT, mindf=2), TypeError, "Use min_df"),
    (lambda: pt.tfidf(TEXT, tf="log"), ValueError, "'sublinear'"),
    (lambda: pt.tfidf(TEXT, idf=False), ValueError, "'smooth'"),
    (lambda: pt.tfidf(TEXT, norm=["l2"]), ValueError, "'l1'"),
    (lambda: pt.tfidf(TEXT, log_base=1), ValueError, "log_base must be"),
    (lambda: pt.tfidf(TEXT, min_df=0), ValueError, "at least 1"),
    (lambda: pt.tfidf(TEXT, max_df=2.0), ValueError, "fraction"),
    (lambda: pt.tfidf(TEXT, min_df=5, max_df=2), ValueError, "Swap"),
    (lambda: pt.tfidf(TEXT, max_features=True), ValueError, "must be an integer"),
    (lambda: pt.tfidf(TEXT, vocabulary="red"), TypeError, "list or Series"),
    (lambda: pt.tfidf(TEXT, vocabulary=["NASA"]), ValueError, "'NASA' can never occur"),
    (lambda: pt.tfidf(TEXT, vocabulary=["a", "a"]), ValueError, "more than once"),
    (lambda: pt.tfidf(TEXT, vocabulary=[1]), TypeError, "the terms are String"),
    (lambda: pt.tfidf(TEXT, vocabulary=[]), ValueError, "empty"),
    (lambda: pt.tfidf(TEXT, tokenizer=str.split), TypeError, "List column"),
    (lambda: pt.tfidf(TEXT, tokenizer=pt.Words), TypeError, "pt.Words()"),
    (lambda: pt.tfidf(TEXT, tokenizer=pt.Tokens()), TypeError, "Use pt.Words()"),
    (lambda: pt.tfidf(TEXT, "numbers", tokenizer=pt.Words()), TypeError, "Use pt.Tokens()"),
    (
        lambda: pt.tfidf(TEXT, "numbers", tokenizer=pt.Tokens(ngram_range=(1, 2))),
        TypeError,
        "need strings",
    ),
    (lambda: pt.Words(stop_words="the"), ValueError, "collection"),
    (lambda: pt.Words(stop_words=["new york"]), ValueError, "not one word"),
    (lambda: pt.Words(pattern=r"(?<=#)\w+"), ValueError, "capture group"),
    (lambda: pt.Words(pattern="(a)(b)"), ValueError, "(?:...)"),
    (lambda: pt.Words(pattern=re.compile("a")), TypeError, "a regex string"),
    (lambda: pt.Words(stemmer="klingon"), ValueError, "'english'"),
    (lambda: pt.Words(lowercase="no"), TypeError, "True or False"),
    (lambda: pt.Chars(ngram_range=3), ValueError, "such as (1, 2)"),
    (lambda: pt.Chars(ngram_range=(1, 10**9)), ValueError, "<= 32"),
    (lambda: pt.BM25(b=2), ValueError, "from 0 to 1"),
    (lambda: pt.weigh(LONG.drop("count")), ValueError, "with_columns(count=1)"),
    (lambda: pt.weigh(LONG.cast({"count": pl.String})), TypeError, "must be numeric"),
    (lambda: pt.top_terms(LONG, 0), ValueError, "at least 1"),
    (lambda: pt.top_terms(LONG.drop("doc")), ValueError, "doc="),
    (lambda: pt.to_wide(LONG.drop("weight")), ValueError, 'value="count"'),
    (lambda: pt.from_matrix([1, 2]), TypeError, "two dimensions"),
    (lambda: pt.from_matrix([[1], [1, 2]]), ValueError, "differ in length"),
    (
        lambda: pt.from_matrix([[1, 2]], terms={"b": 1, "a": 0}.keys()),
        TypeError,
        "order of the columns",
    ),
    (lambda: pt.from_matrix(np.ma.array([[1, 5]], mask=[[0, 1]])), ValueError, "masked cells"),
    (
        lambda: pt.from_matrix([[1]], doc=pd.DataFrame({"x": [1]})),
        TypeError,
        "got a pandas DataFrame",
    ),
    (lambda: MODEL.save("memory://directory/"), ValueError, "must name a file"),
    (lambda: pt.fit(RED_FOX).transform(["a\ud800"]), ValueError, "not valid Unicode"),
    (lambda: pt.from_matrix([[-1]]), ValueError, "negative"),
    (lambda: pt.from_matrix([[1]], terms=["a", "b"]), ValueError, "2 entries"),
    (lambda: pt.from_matrix(RED_FOX), TypeError, "name it with doc="),
    (lambda: pt.fit(make_text_frame(["x y", "7"])), ValueError, "at least two characters"),
    (lambda: pt.fit(make_text_frame([])), ValueError, "no documents"),
    (lambda: pt.fit(RED_FOX, min_df=2), ValueError, "Lower min_df"),
    (lambda: pt.fit(RED_FOX, vocabulary=["red", "owl"], idf="unsmoothed"), ValueError, "'owl'"),
    (
        lambda: pt.fit(make_text_frame([""]), vocabulary=["owl"], tf=pt.BM25()),
        ValueError,
        "no mean length",
    ),
    (lambda: pt.Model(), TypeError, "pt.fit"),
    (lambda: pt.Model.from_stats(STATS.drop_nulls()), ValueError, "Keep the rows with a null term"),
    (lambda: pt.Model.from_stats(STATS.with_columns(df=None)), ValueError, "pt.term_stats"),
    (lambda: pt.Model.from_stats(LONG), ValueError, "pt.term_stats"),
    (lambda: MODEL.transform(TEXT), TypeError, "'id' in the model and in this frame differ"),
    (lambda: MODEL.transform(TEXT.drop("id")), ValueError, "no column 'id'"),
    (lambda: pt.similar(LONG, min_score="high"), ValueError, "must be a number"),
    (lambda: pt.similar(LONG, LONG.cast({"term": pl.Int8})), TypeError, "Cast one"),
    (lambda: pt.similar(pt.tfidf(RED_FOX).with_columns(weight=float("nan"))), ValueError, "NaN"),
    (lambda: pt.fuzzy_join(TEXT, TEXT, left_on="text", how="outer"), ValueError, "'inner', 'left'"),
    (
        lambda: pt.fuzzy_join(TEXT, TEXT, left_on="text", right_on="name"),
        ValueError,
        "no column 'name'",
    ),
    (
        lambda: pt.fuzzy_join(TEXT, TEXT, left_on="text", doc="id"),
        TypeError,
        "`doc` is not an option",
    ),
    (
        lambda: pt.fuzzy_join(TEXT.rename({"id": "score"}), TEXT, left_on="text"),
        ValueError,
        "Rename it",
    ),
    (lambda: pt.SearchIndex(RED_FOX).search([1]), TypeError, "a string, or a list"),
]


@pytest.mark.parametrize(
    ("function", "error", "message"), INVALID_CALLS, ids=[case[-1] for case in INVALID_CALLS]
)
def test_invalid_arguments_raise_before_collect(function, error, message):
    with pytest.raises(error, match=re.escape(message)):
        function()


def test_require_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    with pytest.raises(ImportError, match=re.escape('pip install ".[stem]"')):
        pt.Words(stemmer="english")


def test_row_limit_raises(monkeypatch):
    huge = pl.DataFrame(height=4_000_000_001).with_columns(text=None)
    for function in (pt.tfidf, pt.fit):
        with pytest.raises(ValueError, match="4,000,000,000 rows at most"):
            function(huge)
    monkeypatch.setattr(_frame_ops, "MAX_ROWS", 100)  # A lazy frame's size shows only as it runs.
    with pytest.raises(pl.exceptions.PolarsError, match="rows at most"):
        pt.tfidf(make_keyed_frame().lazy()).collect()


UNUSUAL_NAMES = [
    "*",
    "^.*$",
    "",
    "row",
    "first",
    "key0",
    "key1",
    "n",
    "value",
    "place",
    "group",
    "doc",
    "column0",
    "0",
    "literal",
    "len",
    "total_",
]


@pytest.mark.parametrize(
    ("text", "doc", "by"),
    list(zip(*(UNUSUAL_NAMES[i:] + UNUSUAL_NAMES[:i] for i in range(3)), strict=True)),
)
def test_public_functions_accept_any_column_name(text, doc, by):
    def call_every_function(frame, text, doc, by):
        keys = {"doc": doc, "by": by}
        counts, weights = pt.count_terms(frame, text, **keys), pt.tfidf(frame, text, **keys)
        model = pt.fit(frame, text, **keys)
        stats = pt.term_stats(counts, **keys)
        wide = pt.to_wide(counts, value="count", terms=["red", "fox"], **keys)
        return [
            *(weights, pt.weigh(counts, **keys), stats, wide, pt.from_matrix(wide, doc=[by, doc])),
            *(pt.top_terms(weights, 2, value="count", **keys), pt.similar(weights, **keys)),
            *(model.terms, model.transform(frame), model.weigh(counts, doc=doc)),
            pt.Model.from_stats(stats, by=by).terms,
            counts.with_columns(
                pt.expr.normalize(pt.expr.tf("max", **keys) * pt.expr.idf(**keys), **keys)
            ),
            pt.SearchIndex(frame, text, doc=doc).search("red"),
            pt.fuzzy_join(frame, frame, left_on=text, by=by),
            plot.heatmap(weights, **keys).data,
        ]

    def drop_column_names(table):
        table = table.lazy().collect()
        table.columns = [f"c{i}" for i in range(table.width)]
        return table

    plain = make_keyed_frame(30)
    unusual = plain.rename({"text": text, "id": doc, "lang": by})
    expected = call_every_function(plain, "text", "id", "lang")
    for frame in (unusual, unusual.lazy()):
        for actual, reference in zip(
            call_every_function(frame, text, doc, by), expected, strict=True
        ):
            assert_tables_equal(drop_column_names(actual), drop_column_names(reference))


UNUSUAL_COLUMNS = [
    pl.Series([None, None]),
    pl.Series([True, None]),
    pl.Series([b"red", b""]),
    pl.Series([1.5, 0]),
    pl.Series([1, 2], dtype=pl.Int128),
    pl.Series([1, 2], dtype=pl.Decimal(5, 1)),
    pl.Series([1, 2], dtype=pl.Duration),
    pl.Series([{"a": 1}, None]),
    pl.Series([[None], []]),
    pl.Series([[[1]], [[2]]]),
    pl.Series([[{"a": 1}], []]),
    pl.Series([["ab"], ["cd"]], dtype=pl.Array(pl.String, 1)),
    pl.Series([object(), object()]),
    pl.Series([[True], None]),
]


@pytest.mark.parametrize("unusual", UNUSUAL_COLUMNS, ids=lambda column: str(column.dtype))
def test_public_functions_raise_no_internal_error(unusual):
    table = pl.DataFrame(
        {"g": 1, "doc": [1, 2], "text": "red fox", "term": "red", "count": 1, "weight": 1.0}
    )
    functions = [
        *(pt.tfidf, pt.weigh, pt.term_stats, pt.top_terms, pt.to_wide, pt.to_sparse, pt.similar),
        lambda t, by: pt.fit(t, by=by, max_features=1).transform(t),
        lambda t, by: pt.Model.from_stats(pt.term_stats(t, by=by), by=by).weigh(t),
        lambda t, by: pt.fuzzy_join(t, t, left_on="text", by=by),
        lambda t, by: pt.SearchIndex(t).search(t.lazy().collect()["text"]),
        lambda t, by: plot.top_terms(t, by=by).to_dict(),
        lambda t, by: plot.common_terms(t).to_dict(),
    ]
    failures = []
    for name, (index, function), lazy in itertools.product(
        table.columns, enumerate(functions), [0, 1]
    ):
        changed = table.with_columns(unusual.alias(name))
        try:
            result = function(changed.lazy() if lazy else changed, by="g")
            if isinstance(result, pl.LazyFrame):
                result.collect()
        except (Exception, pl.exceptions.PanicException) as error:
            origin = error.__traceback__
            while origin.tb_next:
                origin = origin.tb_next
            is_validation_error = type(error) in (
                ValueError,
                TypeError,
            ) and origin.tb_frame.f_globals["__name__"].startswith("polars_tfidf")
            if not is_validation_error and "<<polars_tfidf: A " not in str(error):
                failures.append((name, index, lazy, repr(error)[:90]))
    assert failures == []
