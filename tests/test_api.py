"""The table API: `tfidf`, `count_terms`, `weigh`, `term_stats` and `top_terms`."""

import datetime
import math

import polars as pl
import pytest
from support import (
    EXECUTION_MODES,
    assert_close,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    make_text_frame,
    run_in_mode,
    to_dense,
)

import polars_tfidf as pt

pytestmark = pytest.mark.parametrize("mode", EXECUTION_MODES)
EMPTY_ROW = (None, 0, None, None, 0.0)


def make_counts(*rows, **dtypes):
    table = pl.DataFrame(rows, schema=["doc", "term", "count"], orient="row")
    return table.cast(dtypes)


def test_tfidf_schema(mode):
    weights = run_in_mode(mode, pt.tfidf, make_keyed_frame(), doc="id", by="lang")
    assert list(weights.schema.items()) == [
        *[("lang", pl.String), ("id", pl.Int64), ("term", pl.String), ("count", pl.Int64)],
        *[("df", pl.Int64), ("idf", pl.Float64), ("weight", pl.Float64)],
    ]


@pytest.mark.parametrize(
    "options",
    [{}, {"max_features": 5}, pt.presets.BM25, {"tokenizer": pt.Chars(within_words=True)}],
)
def test_tfidf_empty_input_keeps_schema(options, mode):
    empty = run_in_mode(mode, pt.tfidf, make_keyed_frame().clear(), doc="id", by="lang", **options)
    assert empty.equals(pt.tfidf(make_keyed_frame(), doc="id", by="lang").clear())
    assert empty.schema == pt.tfidf(make_keyed_frame(), doc="id", by="lang").schema
    assert run_in_mode(mode, pt.top_terms, empty, doc="id").is_empty()
    assert run_in_mode(mode, pt.tfidf, make_text_frame([]), **options).is_empty()


@pytest.mark.parametrize("texts", [["x y", "7"], [None, None], ["", None]])
def test_tfidf_corpus_without_terms(texts, mode):
    weights = run_in_mode(mode, pt.tfidf, pl.DataFrame({"text": texts}))
    assert weights.rows() == [(0, *EMPTY_ROW), (1, *EMPTY_ROW)]
    assert weights.schema == pt.tfidf(make_text_frame(["red"])).schema


@pytest.mark.parametrize("options", [{"min_df": 2}, {"max_features": 1}, {"vocabulary": ["red"]}])
def test_tfidf_pruning_keeps_every_document(options, mode):
    frame = make_text_frame(["fox red hen", "", None, "owl bat a", "a red"])
    weights = run_in_mode(mode, pt.tfidf, frame, **options)
    red = ("red", 1, 2, pytest.approx(math.log(6 / 3) + 1), 1.0)
    assert weights.rows() == [
        (0, *red),
        (1, *EMPTY_ROW),
        (2, *EMPTY_ROW),
        (3, *EMPTY_ROW),
        (4, *red),
    ]
    assert run_in_mode(mode, pt.top_terms, weights)["rank"].to_list() == [1] * 5
    assert pt.to_wide(weights)["red"].to_list() == [1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "keys",
    [
        {"id": [40, 7, 9]},
        {"id": ["b", None, "a"]},
        {"id": [datetime.date(2020, 1, day) for day in (3, 1, 2)]},
        {"id": [1.5, math.nan, None]},
        {"id": pl.Series(["b", "c", "a"], dtype=pl.Categorical)},
        {"id": [{"a": 2}, {"a": None}, {"a": 1}]},
        {"id": [[2], [], [1, 2]]},
        {"id": [1, 1, None], "part": ["x", None, None]},
    ],
    ids=str,
)
def test_tfidf_preserves_key_dtype_and_order(keys, mode, tmp_path):
    frame = make_text_frame(["red fox", "red", "hen"]).hstack(pl.DataFrame(keys))
    weights = run_in_mode(mode, pt.tfidf, frame, doc=list(keys))
    assert weights.select(*keys).equals(frame.select(*keys)[[0, 0, 1, 2]])
    row_indexed = pt.tfidf(frame).drop("doc")
    assert_tables_equal(weights.drop(*keys), row_indexed)
    assert (
        run_in_mode(mode, pt.top_terms, weights, 1, doc=list(keys))
        .select(*keys)
        .equals(frame.select(*keys))
    )
    assert pt.to_wide(weights, doc=list(keys)).height == 3

    pl.concat([frame, frame]).write_parquet(tmp_path / "duplicated.parquet")
    model = pt.fit(pl.scan_parquet(tmp_path / "duplicated.parquet"), doc=list(keys))
    duplicated = model.transform(pl.scan_parquet(tmp_path / "duplicated.parquet"))
    assert_tables_equal(duplicated.drop(*keys, "count"), row_indexed.drop("count"))


def test_count_terms_merges_rows_with_equal_keys(mode):
    frame = pl.DataFrame({"doc": ["a", "b", "a", "a"], "text": ["red fox", "hen", None, "red fox"]})
    counts = run_in_mode(mode, pt.count_terms, frame, tokenizer=pt.Words(ngram_range=(2, 2)))
    assert counts.sort("doc").rows() == [("a", "red fox", 2), ("b", None, 0)]


@pytest.mark.parametrize("text", ["doc", pl.col("doc").str.to_uppercase()])
def test_count_terms_text_column_named_doc_is_not_key(text, mode):
    counts = run_in_mode(mode, pt.count_terms, pl.DataFrame({"doc": ["red", "red"]}), text)
    assert counts.rows() == [(0, "red", 1), (1, "red", 1)]


@pytest.mark.parametrize("options", [{}, {"min_df": 3, "tf": "sublinear"}, {"max_features": 9}])
def test_tfidf_matches_weigh_of_count_terms(options, mode):
    keys = {"doc": "id", "by": "lang"}
    counts = run_in_mode(mode, pt.count_terms, make_keyed_frame(), **keys)
    assert_tables_equal(
        run_in_mode(mode, pt.weigh, counts, **keys, **options),
        run_in_mode(mode, pt.tfidf, make_keyed_frame(), **keys, **options),
    )


def test_weigh_sums_duplicates_and_drops_zeros(mode):
    counts = make_counts(
        (1, "owl", 2), (None, "owl", 1), (1, "owl", 1), (1, "hen", 0), (3, "hen", 0)
    )
    weights = run_in_mode(mode, pt.weigh, counts, idf="classic", norm=None)
    idf = pytest.approx(math.log(3 / 2))
    assert weights.drop("weight").rows() == [
        (1, "owl", 3, 2, idf),
        (None, "owl", 1, 2, idf),
        (3, *EMPTY_ROW[:-1]),
    ]


@pytest.mark.parametrize(
    ("count", "dtype"),
    [
        (70_000, pl.UInt32),
        (200, pl.UInt8),
        (0.1, pl.Float32),
        (1e200, pl.Float64),
        (1e-200, pl.Float64),
        (2, pl.Decimal(9, 2)),
    ],
)
def test_weigh_does_not_overflow(count, dtype, mode):
    counts = make_counts(*[(1, term, count) for term in "aabb"], count=dtype)
    assert_close(run_in_mode(mode, pt.weigh, counts)["weight"], [0.5**0.5] * 2)


@pytest.mark.parametrize("count", [-1.0, None, math.nan, math.inf, 1e300])
def test_weigh_and_term_stats_reject_invalid_counts(count, mode):
    counts = make_counts((1, "owl", 5.0), (1, "owl", count))
    error_type = ValueError if mode == "in_memory" else pl.exceptions.PolarsError
    for function in (pt.weigh, pt.term_stats):
        with pytest.raises(error_type, match=r"(?i)count.*finite"):
            run_in_mode(mode, function, counts)
    valid_counts = counts.lazy().filter(pl.col("count").is_between(0, 9))
    assert pt.weigh(valid_counts).collect()["weight"].to_list() == [1]


def test_weigh_rejects_sum_above_int64(mode):
    counts = make_counts(*[(1, "owl", 10**15)] * 10_000)
    error_type = ValueError if mode == "in_memory" else pl.exceptions.InvalidOperationError
    with pytest.raises(error_type, match=r"sum of counts.*Int64"):
        run_in_mode(mode, pt.weigh, counts)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["9", "7"]), pl.UInt8])
def test_weigh_preserves_term_dtype(dtype, mode):
    counts = make_counts((1, "9", 1), (1, "7", 1), term=dtype)
    for options in ({"max_features": 1}, {"vocabulary": [7 if dtype == pl.UInt8 else "7"]}):
        weights = run_in_mode(mode, pt.weigh, counts, **options)
        assert weights["term"].equals(counts["term"].tail(1), check_dtypes=True)


@pytest.mark.parametrize("texts", [["pear fig", "kiwi date"], ["kiwi date", "pear fig"]])
def test_max_features_breaks_ties_by_term(texts, mode):
    assert sorted(run_in_mode(mode, pt.tfidf, make_text_frame(texts), max_features=2)["term"]) == [
        "date",
        "fig",
    ]


@pytest.mark.parametrize("norm", ["l2", "l1", "max", pt.Pivoted()])
def test_norm_preserves_zero_weights(norm, mode):
    weights = run_in_mode(mode, pt.tfidf, make_text_frame(["red fox"]), idf="classic", norm=norm)
    assert weights["weight"].to_list() == [0, 0]


def test_vocabulary_is_normalized_to_nfc(mode):
    weights = run_in_mode(mode, pt.tfidf, make_text_frame(["café noir"]), vocabulary=["cafe\u0301"])
    assert weights["term"].to_list() == ["café"]


@pytest.mark.parametrize("k", [1, 3, 10**30])
@pytest.mark.parametrize("value", ["weight", "count"])
def test_top_terms_matches_sorted_table(k, value, mode):
    weights = pt.tfidf(make_keyed_frame(), doc="id", by="lang").with_columns(
        row=1, score="id", doc=None
    )
    shuffled = weights.sample(fraction=1, shuffle=True, seed=0)
    top = run_in_mode(mode, pt.top_terms, shuffled, k, doc="id", by="lang", value=value)
    ranked = weights.sort(value, "term", descending=[True, False])
    ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1, dtype=pl.UInt32).over("id"))
    assert_tables_equal(top.drop("doc"), ranked.filter(pl.col("rank") <= min(k, 999)).drop("doc"))
    assert (
        top["id"].rle().struct.field("value").to_list()
        == shuffled["id"].unique(maintain_order=True).to_list()
    )
    assert_tables_equal(pt.top_terms(top, k, doc="id", value=value).drop("doc"), top.drop("doc"))


def test_top_terms_ranks_nulls_and_nans_last(mode):
    table = pl.DataFrame({"doc": 0, "term": list("abcd"), "weight": [None, math.nan, -1.0, 2.0]})
    assert run_in_mode(mode, pt.top_terms, table, 3)["term"].to_list() == ["d", "c", "a"]


def test_expr_custom_formula_matches_tfidf(mode):
    frame = make_text_frame(generate_sentences())

    def weigh(counts):
        return counts.with_columns(pt.expr.normalize(pt.expr.tf("sublinear") * pt.expr.idf(), "l1"))

    weights = run_in_mode(mode, weigh, pt.count_terms(frame))
    assert_close(to_dense(weights), to_dense(pt.tfidf(frame, tf="sublinear", norm="l1")))


def test_top_terms_treats_last_bit_differences_as_ties(mode):
    weights = [0.3, math.nextafter(0.3, 1), 0.3000001, math.inf, -math.inf, 1e308]
    table = pl.DataFrame({"doc": 0, "term": list("abcdef"), "weight": weights})
    assert "".join(run_in_mode(mode, pt.top_terms, table)["term"]) == "dfcabe"
