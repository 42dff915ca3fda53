"""Models that commit e21dce5 saved in format 1, with the scores that it gave them.

Never regenerate these fixtures: they represent users' existing files.
"""

from dataclasses import replace

import polars as pl
import pytest
from support import DATA, EXECUTION_MODES, assert_tables_equal, extract_terms, run_in_mode

import polars_tfidf as pt

DIRECTORY = DATA / "format1"
INPUT = pl.read_parquet(DIRECTORY / "input.parquet")
SCORES = pl.read_parquet(DIRECTORY / "scores.parquet")


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("name", SCORES["model"].unique(maintain_order=True))
def test_model_format_1_keeps_its_weights(name, mode, tmp_path):
    expected = SCORES.filter(model=name).drop("model")
    text = "tokens" if name.endswith("lists") else None
    model = pt.Model.load(DIRECTORY / f"{name}.parquet")
    model.save(tmp_path / "resaved")
    for loaded in (model, pt.Model.load(tmp_path / "resaved")):
        weights = run_in_mode(mode, loaded.transform, INPUT, text, doc="id")
        assert_tables_equal(weights.select(expected.columns).cast({"term": pl.String}), expected)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_model_format_1_keeps_its_text_rules_when_resaved(mode, tmp_path):
    def extract_saved_terms(name, text, **options):
        pt.Model.load(DIRECTORY / f"{name}.parquet").save(tmp_path / "resaved")
        tokenizer = pt.Model.load(tmp_path / "resaved").tokenizer
        return extract_terms([text], replace(tokenizer, **options), mode)

    for name in ("words", "stats_no_tokenizer"):
        assert extract_saved_terms(name, "tea\xadpot İzmir") == ["i\u0307zmir", "pot", "tea"]
    assert extract_saved_terms("words", "Ada won", stop_words=["won't"]) == ["ada"]
    assert extract_saved_terms("chars", "\ufeffa\r\nb\xad", ngram_range=(4, 4)) == ["a b\xad"]
