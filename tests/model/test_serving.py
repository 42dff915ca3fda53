"""`Model` on texts that are passed without a frame, and its properties."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import assert_close, assert_tables_equal, make_keyed_frame, make_text_frame

import polars_tfidf as pt

TEXTS = ["red fox zebra", None, "", "The hen"]
MODEL = pt.fit(make_keyed_frame().rename({"text": "body"}), "body", doc="id")


@pytest.mark.parametrize(
    "make_container",
    [list, tuple, iter, pl.Series, pd.Series, np.array, lambda t: pd.Series(t, dtype="string")],
)
def test_transform_treats_each_text_as_a_document(make_container):
    frame = make_text_frame(TEXTS).with_row_index("doc").cast({"doc": pl.UInt32})
    assert_tables_equal(
        MODEL.transform(make_container(TEXTS)), MODEL.transform(frame, "text", doc="doc")
    )
    assert_close(MODEL.to_sparse(make_container(TEXTS)), MODEL.to_sparse(frame, "text"))


def test_transform_accepts_one_string_or_an_empty_list():
    assert MODEL.transform("red fox").equals(MODEL.transform(["red fox"]))
    assert MODEL.transform([]).schema == MODEL.transform("red").schema
    assert MODEL.to_sparse([]).shape == (0, len(MODEL.terms))


@pytest.mark.parametrize(
    "text", [pl.col("text").str.reverse(), pl.col("text").str.split(" "), {"text": 2}], ids=str
)
def test_transform_applies_the_fitted_text_to_a_list(text):
    model = pt.fit(make_keyed_frame(), text)
    assert_tables_equal(model.transform(TEXTS), model.transform(make_text_frame(TEXTS)))


def test_transform_accepts_a_list_for_multi_column_and_token_models():
    assert pt.fit(make_keyed_frame(), {"lang": 3, "text": 1}).transform(["red"])[
        "count"
    ].to_list() == [1]
    tokens = pt.fit(pl.DataFrame({"text": [[7, 9]]}))
    assert tokens.transform([[9], [], None])["term"].to_list() == [9, None, None]
    with pytest.raises(TypeError, match="a list of token lists"):
        tokens.transform(["red"])


@pytest.mark.parametrize(
    "texts",
    [
        [1],
        ["red", 1],
        [["red"]],
        [b"red"],
        {"red"},
        {"body": ["red"]},
        7,
        pd.DataFrame({"body": ["red"]}),
    ],
    ids=str,
)
def test_transform_rejects_unsupported_input(texts):
    with pytest.raises(TypeError, match="a string, or a list or Series of them"):
        MODEL.transform(texts)


def test_transform_names_the_required_columns():
    with pytest.raises(TypeError, match=r"columns \['lang', 'text'\]"):
        pt.fit(make_keyed_frame(), by="lang").transform(["red"])


def test_model_tokenizer_and_options_reproduce_the_fit():
    frame = pl.concat(
        [
            make_keyed_frame(),
            make_keyed_frame(1).with_columns(lang=pl.lit("empty"), text=pl.lit("")),
        ]
    )
    words = pt.Words(ngram_range=(1, 2))
    model = pt.fit(frame, by="lang", tokenizer=words, min_df=2, **pt.presets.BM25)
    refitted = pt.fit(frame, by="lang", tokenizer=model.tokenizer, **model.options)
    assert_tables_equal(refitted.transform(frame), model.transform(frame))
    assert model.n_docs == 121


@pytest.mark.parametrize("convert", [pd.Series.tolist, pd.Series.unique, lambda s: s.array])
def test_transform_treats_nan_as_null(convert):
    texts = convert(pd.Series(["red", None]))
    assert MODEL.transform(texts)["term"].to_list() == ["red", None]


def test_transform_keeps_the_token_dtype():
    model = pt.fit(pl.DataFrame({"text": [[1, 2]]}))
    assert [model.to_sparse(batch).nnz for batch in ([[]], [None], [], [np.array([2])])] == [
        0,
        0,
        0,
        1,
    ]
    for mixed in ([[1], [2.5]], [["a"], [1]]):
        with pytest.raises(TypeError, match="one type"):
            model.transform(mixed)
