"""Models and indexes that release 0.2.0 saved, with the scores that it gave them."""

import io
import runpy

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import DATA, EXECUTION_MODES, assert_tables_equal, run_in_mode

import polars_tfidf as pt

DIRECTORY = DATA / "release_0_2"
QUERIES = runpy.run_path(DIRECTORY / "generate.py")["QUERIES"]
INPUT = pl.read_parquet(DIRECTORY / "input.parquet")
WEIGHTS = pl.read_parquet(DIRECTORY / "weights.parquet")
HITS = pl.read_parquet(DIRECTORY / "hits.parquet")


def save_and_load(stored):
    buffer = io.BytesIO()
    stored.save(buffer)
    return type(stored).load(buffer.getvalue())


@pytest.mark.parametrize("name", WEIGHTS["name"].unique().sort())
def test_model_format_2_keeps_its_weights(name):
    model = pt.Model.load(DIRECTORY / f"model_{name}.parquet")
    results = [run_in_mode(mode, model.transform, INPUT) for mode in EXECUTION_MODES]
    for weights in [*results, save_and_load(model).transform(INPUT)]:
        assert_tables_equal(
            weights, WEIGHTS.filter(name=name).select(weights.columns), check_dtypes=False
        )


@pytest.mark.parametrize("name", HITS["name"].unique().sort())
def test_index_format_1_keeps_its_hits(name):
    index = pt.SearchIndex.load(DIRECTORY / f"index_{name}.parquet")
    queries = [query.split() for query in QUERIES] if name == "tokens" else QUERIES
    for loaded in (index, save_and_load(index)):
        hits = loaded.search(queries).with_columns(pl.selectors.enum().cast(pl.String))
        expected = HITS.filter(name=name).select(hits.columns)
        assert_frame_equal(hits, expected, rel_tol=1e-12, abs_tol=0)
        single_scores = [score for query in queries for score in loaded.search([query])["score"]]
        assert single_scores == pytest.approx(expected["score"].to_list(), rel=1e-12)


def test_index_format_1_keeps_its_next_document_number():
    index = pt.SearchIndex.load(DIRECTORY / "index_numbered.parquet")
    assert index.add(pl.DataFrame({"text": ["zebra"]})).search("zebra")["doc"].to_list() == [9]
