"""Models saved in format 2, with the scores that they then gave.

Never regenerate these fixtures: they represent users' existing files.
"""

import json

import polars as pl
import pytest
from support import DATA, EXECUTION_MODES, assert_tables_equal, run_in_mode

import polars_tfidf as pt

DIRECTORY = DATA / "format2"
FIT_ARGUMENTS = {  # The arguments of `fit` that made each file from input.parquet.
    "words": {},
    "words_columns": {
        "text": {"title": 2.5, "text": 1},
        "by": "lang",
        "tokenizer": pt.Words(stop_words="english", ngram_range=(1, 2)),
        "tf": pt.BM25(1.5, 0.5),
        "idf": "lucene",
        "norm": pt.Pivoted(),
        "log_base": 2,
        "max_features": 12,
    },
    "words_folded": {"tokenizer": pt.Words(fold=True, cjk_pairs=True, stop_words=["the"])},
    "words_stemmed": {"tokenizer": pt.Words(stemmer="english")},
    "words_exact": {"tokenizer": pt.Words(sklearn_exact=True), "min_df": 2, "max_df": 0.9},
    "chars": {"tokenizer": pt.Chars(fold=True, strip_punctuation=True), "text": "title"},
    "phrases": {"tokenizer": pt.Phrases(max_words=3, fold=True)},
    "tokens": {"tokenizer": pt.Tokens(), "text": "tokens", "vocabulary": [7, 1, 99]},
}


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("name", FIT_ARGUMENTS)
def test_model_format_2_keeps_its_weights(name, mode):
    frame = pl.read_parquet(DIRECTORY / "input.parquet")
    model = pt.Model.load(DIRECTORY / f"{name}.parquet")
    expected = pl.read_parquet(DIRECTORY / "scores.parquet").filter(model=name).drop("model")
    weights = run_in_mode(mode, model.transform, frame).select(expected.columns)
    assert_tables_equal(weights.cast({"term": pl.String}), expected, check_dtypes=False)


@pytest.mark.parametrize("name", FIT_ARGUMENTS)
def test_model_format_2_keeps_all_settings(name, tmp_path):
    def read_settings(path):
        return json.loads(pl.read_parquet_metadata(path)["polars_tfidf"])["settings"]

    model = pt.Model.load(DIRECTORY / f"{name}.parquet")
    refitted = pt.fit(pl.read_parquet(DIRECTORY / "input.parquet"), doc="id", **FIT_ARGUMENTS[name])
    assert (model.options, repr(model)) == (refitted.options, repr(refitted))
    model.save(tmp_path / "resaved")
    saved = read_settings(tmp_path / "resaved")
    expected = read_settings(DIRECTORY / f"{name}.parquet")
    assert saved.pop("tokenizer").items() >= expected.pop("tokenizer").items()
    assert saved == expected
