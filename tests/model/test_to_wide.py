"""`Model.to_wide`, the dense features of a model."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import (
    ENGINES,
    EXECUTION_MODES,
    assert_close,
    make_keyed_frame,
    make_one_shot_source,
    make_text_frame,
    make_unreadable_source,
    run_in_mode,
)

import polars_tfidf as pt

FRAME = make_keyed_frame()
MODEL = pt.fit(FRAME, doc="id", min_df=3)


def compute_both(model, frame, **arguments):
    """Return the eager result, after checking that both engines give it for a lazy frame."""
    expected = model.to_wide(frame, **arguments)
    query = model.to_wide(frame.lazy(), **arguments)
    assert query.collect_schema() == expected.schema
    for engine in ENGINES:
        assert_frame_equal(query.collect(engine=engine), expected)
    return expected


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("text", ["text", {"text": 1, "lang": 2.5}])
@pytest.mark.parametrize("options", [{}, pt.presets.BM25])
def test_to_wide_equals_to_sparse(mode, text, options):
    model = pt.fit(FRAME, text, doc="id", min_df=3, **options)
    frame = make_keyed_frame(seed=1).reverse()
    wide = run_in_mode(mode, model.to_wide, frame)
    assert wide.columns == [f"tfidf_{term}" for term in model.terms["term"]]
    assert_close(wide.to_numpy(), model.to_sparse(frame))


@pytest.mark.parametrize("texts", [[], [None], ["", "zebra", None], [None, "fox", ""]])
def test_to_wide_has_the_same_columns_for_every_batch(texts):
    wide = compute_both(MODEL, make_text_frame(texts))
    assert wide.schema == MODEL.to_wide(FRAME).schema
    assert set(wide.dtypes) == {pl.Float64}
    assert wide.sum_horizontal().to_list() == [float(text == "fox") for text in texts]
    assert_frame_equal(MODEL.to_wide(texts), wide)


@pytest.mark.parametrize(
    ("vocabulary", "columns"),
    [(None, ["alt", "fox", "red"]), (["red", "fox", "alt"], ["red", "fox", "alt"])],
)
def test_to_wide_shares_columns_between_groups(vocabulary, columns):
    training = pl.DataFrame({"lang": ["de", "de", "en"], "text": ["red fox", "red", "alt fox"]})
    model = pt.fit(training, by="lang", vocabulary=vocabulary, norm=None)
    frame = pl.DataFrame({"lang": ["en", "fr", "de"], "text": ["fox", "fox", "fox red"]})
    wide = compute_both(model, frame, prefix="")
    assert wide.columns == columns
    assert_frame_equal(wide, pt.to_wide(model.transform(frame), terms=columns).select(columns))
    assert wide["fox"].round(2).to_list() == [1.0, 0.0, 1.41]
    assert compute_both(model, frame.clear(), prefix="").schema == wide.schema


@pytest.mark.parametrize("prefix", ["", "^"])
@pytest.mark.parametrize(
    "terms", [["", "*", "0", "1", ".*$", "^.*$", "column_0", "doc", "key0", "value"], [10, -1, 2]]
)
def test_to_wide_treats_terms_as_literal_names(prefix, terms):
    frame = pl.DataFrame({"text": [[term] for term in sorted(terms)]})
    wide = compute_both(pt.fit(frame), frame, prefix=prefix)
    assert wide.columns == [f"{prefix}{term}" for term in sorted(terms)]
    assert wide.rows() == [tuple(a == b for a in sorted(terms)) for b in sorted(terms)]


def test_to_wide_reads_nothing_until_collect():
    query = MODEL.to_wide(make_unreadable_source(FRAME.schema))
    assert query.collect_schema() == MODEL.to_wide(FRAME).schema


@pytest.mark.parametrize("engine", ENGINES)
def test_to_wide_reads_its_source_once(engine):
    query = MODEL.to_wide(make_one_shot_source(FRAME))
    assert_frame_equal(query.collect(engine=engine), MODEL.to_wide(FRAME))


@pytest.mark.parametrize("engine", ENGINES)
def test_to_wide_values_survive_later_operations(engine):
    def narrow(frame):
        return frame.filter(pl.col("tfidf_fox") > 0).slice(2, 5).select("tfidf_red")

    query = narrow(MODEL.to_wide(FRAME.lazy()))
    assert_frame_equal(query.collect(engine=engine), narrow(MODEL.to_wide(FRAME)))


def test_to_wide_rejects_too_many_cells():
    frame = pl.select(text=pl.int_ranges(pl.int_range(300_000), pl.int_range(300_000) + 1))
    model = pt.fit(frame.head(2_000))
    with pytest.raises(ValueError, match=r"300,000 documents by 2,000 terms: .* 500,000,000 cells"):
        model.to_wide(frame)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="500,000,000 cells"):
        model.to_wide(frame.lazy()).collect()


def test_to_wide_rejects_a_prefix_that_is_not_a_string():
    with pytest.raises(TypeError, match=r"`prefix` must be a string.*got None"):
        MODEL.to_wide(FRAME, prefix=None)
