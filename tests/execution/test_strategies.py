"""All strategies give the same results, including on text that is processed in slices."""

import polars as pl
import pytest
from support import (
    EXECUTION_MODES,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    run_in_mode,
)

import polars_tfidf as pt
from polars_tfidf._execution.kernels import chars

TOKENIZERS = [
    pt.Words(),
    pt.Words(ngram_range=(1, 2), stop_words="english"),
    pt.Words(ngram_range=(2, 2), stemmer="english"),
    pt.Words(ngram_range=(2, 3), pattern=r"\S+"),
    pt.Chars(ngram_range=(1, 4)),
    pt.Chars(ngram_range=(4, 5), within_words=True),
]
LONG_TEXTS = [" ".join(generate_sentences(150)), "中文é" * 900, None, "x" * 40 + " y", "  \n "]
FRAME = pl.concat(
    [
        make_keyed_frame(),
        make_keyed_frame(5).with_columns(text=pl.Series(LONG_TEXTS)),
        make_keyed_frame(9),
    ]
)


@pytest.mark.parametrize("mode", EXECUTION_MODES[1:])
@pytest.mark.parametrize("keys", [{}, {"doc": "id", "by": "lang"}], ids=str)
@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=repr)
def test_strategies_agree_on_tfidf_and_transform(tokenizer, keys, mode, monkeypatch):
    monkeypatch.setattr(chars, "_SLICE_BYTES", 7)  # Slices end inside words and characters.
    options = {"tokenizer": tokenizer, **keys}
    frame = FRAME.cast({"text": pl.Categorical})
    expected = run_in_mode("in_memory", pt.tfidf, FRAME, **options, **pt.presets.BM25)

    def fit_and_transform(rows):
        return pt.fit(rows, **options, **pt.presets.BM25).transform(rows)

    assert_tables_equal(run_in_mode(mode, pt.tfidf, frame, **options, **pt.presets.BM25), expected)
    assert_tables_equal(run_in_mode(mode, fit_and_transform, frame), expected)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("keys", [{}, {"doc": "id", "by": "lang"}], ids=str)
def test_strategies_agree_on_top_k_transform(keys, mode):
    model = pt.fit(FRAME, tf="binary", idf=None, min_df=3, **keys)
    expected = pt.top_terms(model.transform(FRAME), 2)
    assert_tables_equal(run_in_mode(mode, model.transform, FRAME, k=2), expected)


class UppercaseWords(pt.Words):
    """A tokenizer class without a kernel."""

    def extract_terms(self, text):
        return super().extract_terms(text).list.eval(pl.element().str.to_uppercase())


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_strategies_use_generic_kernel_for_other_tokenizer_classes(mode):
    frame = pl.DataFrame({"text": ["red fox red", None]})
    counts = run_in_mode(mode, pt.count_terms, frame, tokenizer=UppercaseWords())
    assert sorted(counts.rows()) == [(0, "FOX", 1), (0, "RED", 2), (1, None, 0)]
