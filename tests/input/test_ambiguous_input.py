"""Plausible but ambiguous calls return the correct value or raise."""

import dataclasses
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import Stemmer
from support import (
    DATA,
    EXECUTION_MODES,
    assert_tables_equal,
    generate_sentences,
    make_text_frame,
    run_in_mode,
)

import polars_tfidf as pt
from polars_tfidf._model.model import get_model_state

T = pl.col("text")
STEMS = pt.Words(stemmer="english")
FRAME = make_text_frame(
    ["The running dogs chased cats", "The dogs increase, and releases please", "c++ x"]
)
COLLECT_ERROR = pl.exceptions.InvalidOperationError  # What a lazy query raises as it runs.


def compute_statistics(tokenizer, frame=FRAME):
    return pt.term_stats(pt.count_terms(frame, tokenizer=tokenizer))


def test_model_without_tokenizer_rejects_text(tmp_path):
    model = pt.Model.from_stats(compute_statistics(STEMS))
    model.save(tmp_path / "m")
    for copy in (model, pt.Model.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        counts = pt.count_terms(FRAME, tokenizer=STEMS)
        assert_tables_equal(copy.weigh(counts), pt.weigh(counts))
        for read in (copy.transform, copy.to_sparse):
            with pytest.raises(ValueError, match="has no tokenizer"):
                read(FRAME)


def test_format_1_token_model_rejects_strings():
    model = pt.Model.load(DATA / "format1" / "stats_no_tokenizer_lists.parquet")
    with pytest.raises(TypeError, match="cannot read a String column"):
        model.transform(FRAME)


@pytest.mark.parametrize(
    ("counting_tokenizer", "model_tokenizer"),
    [
        (pt.Words(ngram_range=(1, 2)), pt.Words()),
        (pt.Words(), pt.Words(ngram_range=(2, 2))),
        (pt.Chars(), pt.Words()),
        (pt.Words(), pt.Chars()),
        (pt.Chars(), pt.Chars(within_words=True)),
        (pt.Words(lowercase=False), pt.Words()),
        (pt.Words(), pt.Words(stop_words="english")),
        (pt.Words(pattern=r"\S+"), pt.Words()),
        (pt.Words(), pt.Words(pattern=r"\d+")),
        (pt.Words(), STEMS),
        (pt.Words(stemmer="english", ngram_range=(1, 2)), STEMS),
    ],
    ids=repr,
)
def test_from_stats_rejects_a_mismatched_tokenizer(counting_tokenizer, model_tokenizer):
    with pytest.raises(ValueError, match="Pass the tokenizer that produced the counts"):
        pt.Model.from_stats(compute_statistics(counting_tokenizer), tokenizer=model_tokenizer)


ANY_TEXT = make_text_frame(
    [
        *FRAME["text"],
        *generate_sentences(),
        "Brewco™ için İzmir as is ΟΔΟΣ किताब ones",
        "a\tb #tag -x e\u0301\u0301",
    ]
)


@pytest.mark.parametrize(
    "tokenizer",
    [
        *(pt.Words(stemmer=name, stop_words="english") for name in Stemmer.algorithms()),
        *(pt.Words(ngram_range=(2, 3), stop_words="english"), pt.Words(strip_accents="ascii")),
        *(pt.Words(pattern=p, ngram_range=(1, 2)) for p in (r"#(\w+)", r"\b-?\w+", "[^,]+")),
        *(pt.Words(sklearn_exact=True), pt.Words(stemmer="porter", ngram_range=(1, 2))),
        *(pt.Chars(ngram_range=(1, 4)), pt.Chars(within_words=True, ngram_range=(4, 5))),
        pt.Chars(strip_accents="unicode"),
        pt.Words(stemmer="turkish", strip_accents="unicode"),
    ],
    ids=repr,
)
def test_from_stats_accepts_the_counting_tokenizer(tokenizer):
    model = pt.Model.from_stats(compute_statistics(tokenizer, ANY_TEXT), tokenizer=tokenizer)
    assert model.terms.equals(pt.fit(ANY_TEXT, tokenizer=tokenizer).terms)


@pytest.mark.parametrize(
    ("term", "tokenizer", "expected_terms"),
    [
        ("running", STEMS, "'run'"),
        ("dogs", STEMS, "'dog'"),
        ("the dogs", pt.Words(stemmer="english", ngram_range=(2, 2)), "'the dog'"),
        ("c++", pt.Words(), "no terms"),
        ("e-mail", pt.Words(), "'mail'"),
        ("x", pt.Words(), "no terms"),
        (" cats", pt.Words(), "'cats'"),
        ("the", pt.Words(stop_words="english"), "no terms"),
        ("the dogs", pt.Words(stop_words="english", ngram_range=(1, 2)), "'dogs'"),
        ("running dogs", pt.Words(), "'running', 'dogs'"),
        ("dogs", pt.Words(ngram_range=(2, 2)), "no terms"),
        ("dogs", pt.Chars(), "'dog', 'ogs'"),
    ],
)
def test_vocabulary_rejects_impossible_terms(term, tokenizer, expected_terms):
    lazy_error = COLLECT_ERROR if getattr(tokenizer, "stemmer", None) else ValueError
    for function, error_type in (
        *((function, ValueError) for function in (pt.tfidf, pt.fit, pt.SearchIndex)),
        (lambda frame, **options: pt.tfidf(frame.lazy(), **options), lazy_error),
    ):
        with pytest.raises(error_type, match="can never occur") as error:
            function(FRAME, tokenizer=tokenizer, vocabulary=[term]).collect()
        assert f"{term!r}" in str(error.value)
        assert f" to {expected_terms}" in str(error.value)


def test_vocabulary_rejects_stop_tokens():
    with pytest.raises(ValueError, match="'the' can never occur"):
        pt.tfidf(
            FRAME, T.str.split(" "), tokenizer=pt.Tokens(stop_words=["the"]), vocabulary=["the"]
        )


def test_fit_rejects_unstemmed_vocabulary():
    with pytest.raises(ValueError, match="'dogs' can never occur"):
        pt.fit(make_text_frame(["red fox"]), tokenizer=STEMS, vocabulary=["running", "dogs"])


@pytest.mark.parametrize("frame", [FRAME, make_text_frame(["red fox"])])
def test_vocabulary_accepts_non_idempotent_stems(frame):
    weights = pt.tfidf(frame, tokenizer=STEMS, vocabulary=["increas", "releas"])
    assert weights["count"].sum() == (2 if frame is FRAME else 0)


def test_transform_rejects_another_stemmer_version(tmp_path):
    model = pt.fit(FRAME, tokenizer=STEMS)
    older = dataclasses.replace(STEMS, stemmer_version="1.3")
    config = dataclasses.replace(get_model_state(model).config, tokenizer=older)
    pt.Model(dataclasses.replace(get_model_state(model), config=config)).save(tmp_path / "m")
    loaded = pt.Model.load(tmp_path / "m")
    assert loaded.terms.equals(model.terms)
    assert_tables_equal(
        loaded.weigh(pt.count_terms(FRAME, tokenizer=STEMS)), model.transform(FRAME)
    )
    with pytest.raises(ValueError, match=r"PyStemmer==1\.3\.\*"):
        loaded.transform(FRAME.lazy())


def test_df_counts_distinct_documents():
    frame = make_text_frame(["tea", "tea", "tea cup"]).with_columns(
        g=pl.Series([1, 1, 2]), id=pl.row_index()
    )
    counts = pt.count_terms(frame, doc=["g", "id"])
    assert counts.select(pt.expr.idf("classic", doc="g"))["idf"].to_list() == [0, 0, 0, math.log(2)]
    assert counts.select(pt.expr.df(doc="g"))["df"].to_list() == [2, 2, 2, 1]
    assert counts.rename({"g": "doc"}).select(pt.expr.df())["df"].to_list() == [2, 2, 2, 1]
    assert counts.select(pt.expr.df())["df"].to_list() == [3, 3, 3, 1]
    for formula in (pt.expr.tf("max", doc="g"), pt.expr.normalize("count", doc="g")):
        with pytest.raises(pl.exceptions.PolarsError, match="Sum them first"):
            counts.select(formula)


SHOPS = pl.DataFrame({"shop": ["a", "b", "b"], "id": [1, 1, 2], "text": ["red tea", "red cup", ""]})
LONG_TABLE_CALLS = [pt.to_sparse, pt.to_wide, pt.top_terms, pt.similar]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("function", LONG_TABLE_CALLS)
def test_long_table_functions_reject_merged_weights(function, lazy):
    weights = pt.tfidf(SHOPS.lazy() if lazy else SHOPS, doc="id", by="shop")
    error = COLLECT_ERROR if lazy and function is pt.top_terms else ValueError
    for doc, missing in (("id", "shop"), ("shop", "id")):
        with pytest.raises(error, match=f"differ in '{missing}'"):
            function(weights, doc=doc).collect()


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_long_table_functions_aggregate_counts(mode):
    counts = pt.count_terms(SHOPS, doc="id", by="shop")
    assert pt.to_wide(counts, doc="id", value="count").rows() == [(1, 1, 2, 1), (2, 0, 0, 0)]
    assert run_in_mode(mode, pt.top_terms, counts, 2, doc="id", value="count").rows() == [
        (None, 1, "red", 2, 1),
        ("b", 1, "cup", 1, 2),
        ("b", 2, None, 0, 1),
    ]
    assert (
        run_in_mode(mode, pt.top_terms, counts, doc="shop", value="count")["term"].null_count() == 0
    )


def test_to_wide_allows_omitted_group_with_unique_keys():
    weights = pt.tfidf(SHOPS.with_columns(id=pl.row_index()), doc="id", by="shop")
    assert pt.to_wide(weights, doc="id").equals(pt.to_wide(weights).drop("shop"))


@pytest.mark.parametrize(
    "function", [pt.top_terms, pt.to_wide, pt.similar, pt.weigh, pt.term_stats]
)
def test_key_inference_uses_columns_before_term(function):
    one, two = pt.tfidf(SHOPS, doc="id"), pt.tfidf(SHOPS, doc="id", by="shop")
    assert_tables_equal(function(one), function(one, doc="id"))
    assert_tables_equal(function(two, by="shop"), function(two, doc="id", by="shop"))
    if function in (pt.top_terms, pt.to_wide):
        assert_tables_equal(function(two), function(two, doc="id", by="shop"))
    else:
        with pytest.raises(ValueError, match=r"\['shop', 'id'\] precede 'term'"):
            function(two)


@pytest.mark.parametrize("table", [pd.DataFrame({"red": ["fox"]}), np.array([["red"]]), FRAME])
def test_term_list_parameters_reject_tables(table):
    for function in (
        lambda: pt.Words(stop_words=table),
        lambda: pt.tfidf(FRAME, vocabulary=table),
        lambda: pt.to_wide(pt.tfidf(FRAME), terms=table),
    ):
        with pytest.raises(TypeError, match="must be a"):
            function()


@pytest.mark.parametrize("table", [pd.DataFrame({"red": ["fox"]}), np.array([["red"]])])
def test_search_rejects_a_table_of_another_library(table):
    with pytest.raises(TypeError, match="must be a"):
        pt.SearchIndex(FRAME).search(table)


@pytest.mark.parametrize(
    "text", [T.drop_nulls(), T.str.split("o").explode(), T.head(1), T.str.join(" "), pl.lit("a")]
)
def test_text_expression_must_preserve_length(text):
    frame = make_text_frame(["red fox", None])
    for function in (pt.tfidf, pt.fit, pt.fit(frame).to_sparse, pt.SearchIndex):
        with pytest.raises(ValueError, match="a value for each row"):
            function(frame, text)


@pytest.mark.parametrize("options", [{}, pt.presets.SKLEARN], ids=str)
@pytest.mark.parametrize("texts", [["", ""], [None], ["a b"], []])
def test_search_without_terms_returns_no_rows(texts, options):
    index, no_hits = (
        pt.SearchIndex(make_text_frame(texts), **options),
        pt.SearchIndex(FRAME).search("zzz"),
    )
    assert index.search("red").equals(no_hits)
    assert index.search(["red", ""]).schema == no_hits.schema


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_text_expression_of_unknown_length_is_accepted(mode):
    text = T.map_batches(lambda texts: texts.str.to_uppercase(), pl.String)
    assert_tables_equal(
        run_in_mode(mode, pt.tfidf, SHOPS, text, by="shop"), pt.tfidf(SHOPS, by="shop")
    )


@pytest.mark.parametrize(
    ("function", "error"),
    [
        *((function, ValueError) for function in LONG_TABLE_CALLS),
        (lambda table: pt.to_wide(table.lazy(), terms=["red"]).collect(), COLLECT_ERROR),
    ],
)
def test_long_table_functions_reject_duplicate_keys(function, error):
    model = pt.fit(SHOPS)
    with pytest.raises(error, match="two weights under one value"):
        function(pl.concat([model.transform(SHOPS[:1]), model.transform(SHOPS[1:])]))


def test_key_inference_ignores_a_row_index():
    weights = pt.tfidf(SHOPS.rename({"shop": "rank"}), doc="id", by="rank")
    assert pt.to_wide(weights).height == 3
    assert pt.to_wide(weights.with_row_index()).equals(pt.to_wide(weights))


def test_vocabulary_accepts_a_models_stems():
    stems = pt.fit(
        make_text_frame(["early birds browse", *generate_sentences()]), tokenizer=STEMS
    ).terms["term"]
    weights = pt.tfidf(
        make_text_frame(["big ears, raised brows"]), tokenizer=STEMS, vocabulary=stems
    )
    assert weights["count"].to_list() == [0]
