"""Packed character n-grams give the terms and weights of the generic kernel and scikit-learn."""

import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from support import (
    ENGINES,
    STRATEGIES,
    assert_close,
    assert_tables_equal,
    force_strategy,
    make_keyed_frame,
    make_text_frame,
)

import polars_tfidf as pt
from polars_tfidf._execution import streaming
from polars_tfidf._execution.packed_ngrams import pack_ngrams, pack_terms, unpack_ngram

# NUL, whitespace, the limits of each UTF-8 width, and code points with equal low bits.
ALPHABET = "\0 \tab\x7f\x80\xff\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U00010061中😀\U0010ffff"
TEXTS = st.lists(st.text(ALPHABET, max_size=12), min_size=1, max_size=6)
LAST_TEXT = "ab\0\0\0😀中"  # Keeps the vocabulary from being empty.


@pytest.fixture(autouse=True)
def _pack_small_frames(monkeypatch):
    monkeypatch.setattr(streaming, "_MIN_PACKED_BYTES", 0)


@pytest.mark.parametrize("ngram_range", [(1, 1), (2, 2), (3, 3), (4, 4), (2, 3)])
@settings(max_examples=5)
@given(training_texts=TEXTS, new_texts=TEXTS)
def test_char_kernel_matches_sklearn_on_every_strategy(ngram_range, training_texts, new_texts):
    training_texts = [*training_texts, LAST_TEXT]
    texts = [*new_texts, *training_texts]
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=ngram_range).fit(training_texts)
    tokenizer = pt.Chars(ngram_range=ngram_range, sklearn_exact=True)
    for strategy in STRATEGIES:
        with force_strategy(strategy):
            model = pt.fit(make_text_frame(training_texts), tokenizer=tokenizer)
            assert model.terms["term"].to_list() == sorted(vectorizer.vocabulary_)
            assert_close(model.to_sparse(texts), vectorizer.transform(texts))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"doc": "id"},
        {"doc": "id", "by": "lang"},
        {"text": ["text", "lang"]},
        {"text": {"text": 1, "lang": 2}},
        {"tf": pt.BM25(), "min_df": 2},
        {"vocabulary": ["red", "中文 ", "\0\0\0"]},
    ],
)
def test_char_kernel_matches_the_generic_kernel_with_keys_and_options(options):
    short_texts = pl.DataFrame({"id": [900, 900, 901, 902], "text": ["ab", "cd", None, ""]})
    frame = pl.concat([make_keyed_frame(), short_texts], how="diagonal")
    with force_strategy("in_memory"):
        expected_model = pt.fit(frame, tokenizer=pt.Chars(), **options)
        expected_weights = expected_model.transform(frame)
    with force_strategy("streaming"):
        model = pt.fit(frame, tokenizer=pt.Chars(), **options)
        assert_frame_equal(model.terms, expected_model.terms)
        assert_tables_equal(model.transform(frame), expected_weights)


@pytest.mark.parametrize("engine", ENGINES)
def test_unpack_ngram_inverts_pack_ngrams_across_batches_and_unicode_planes(engine):
    points = [*range(0xD800), *range(0xE000, sys.maxunicode, 17), sys.maxunicode]
    texts = ["".join(map(chr, points[i : i + 50])) for i in range(0, len(points), 50)]
    expected = [text[i : i + 3] for text in texts for i in range(len(text) - 2)]
    batches = [pl.DataFrame({"text": texts[i : i + 500]}) for i in range(0, len(texts), 500)]
    codes = pack_ngrams(pl.concat(batches).lazy(), 3).select(code="term").drop_nulls()
    terms = codes.select(term=unpack_ngram(3)).collect(engine=engine).to_series()
    assert_series_equal(terms, pl.Series("term", expected))


def test_pack_terms_gives_terms_of_other_lengths_codes_that_no_ngram_has():
    codes = pack_terms(pl.Series(["ab", "abc", "abcd", "", "ab\0", "\0ab"]), 3).to_list()
    ngrams = pack_ngrams(pl.LazyFrame({"text": ["abcd", "\0ab\0\0\0"]}), 3).collect()["term"]
    assert len(set(codes)) == 6
    assert [code in ngrams for code in codes] == [False, True, False, False, True, True]
