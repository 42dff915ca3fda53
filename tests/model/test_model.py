import copy
import io
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from support import (
    ENGINES,
    EXECUTION_MODES,
    assert_close,
    assert_tables_equal,
    make_keyed_frame,
    make_text_frame,
    run_in_mode,
)

import polars_tfidf as pt
from polars_tfidf._matrix.csr import _get_index_dtype

KEYS = {"doc": "id", "by": "lang"}
TOKENIZERS = [pt.Words(), pt.Words(ngram_range=(1, 3)), pt.Chars(), pt.Chars(within_words=True)]


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("options", [{}, pt.presets.BM25, {"norm": pt.Pivoted()}], ids=str)
def test_transform_keeps_a_null_row_for_unknown_terms_and_groups(options, mode):
    model = pt.fit(
        make_text_frame(["red fox", "hen"]).with_columns(lang=pl.Series(["en", None])),
        by="lang",
        **options,
    )
    new_frame = make_text_frame(["zebra", "red", "hen", "hen old"]).with_columns(
        lang=pl.Series(["en", "de", "en", None])
    )
    weights = run_in_mode(mode, model.transform, new_frame.cast({"lang": pl.Categorical}))
    assert weights.drop("lang").rows()[:3] == [(i, None, 0, None, None, 0) for i in range(3)]
    assert weights["term"].to_list()[3:] == ["hen"]
    assert model.to_sparse(new_frame).nonzero()[1].tolist() == [model.terms["term"].index_of("hen")]


@pytest.mark.parametrize("row_count", [0, 1, 120])
@pytest.mark.parametrize("lazy", [False, True])
def test_to_sparse_has_a_row_for_each_input_row(row_count, lazy):
    model = pt.fit(make_keyed_frame(), doc="id")
    frame = make_keyed_frame().head(row_count).with_columns(doc=0)
    matrix = model.to_sparse(frame.lazy() if lazy else frame)
    expected_rows = [
        model.to_sparse(make_text_frame([text])).toarray()[0] for text in frame["text"]
    ]
    assert_close(matrix, np.reshape(expected_rows, (row_count, len(model.terms))))
    assert matrix.has_canonical_format
    matrix.data *= 2  # The data must be writable.


def test_get_index_dtype_widens_beyond_int32():
    assert [_get_index_dtype(n) for n in (2**31 - 1, 2**31)] == [np.int32, np.int64]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=repr)
def test_transform_merges_duplicate_keys_of_a_scan(tokenizer, engine, tmp_path):
    long_run = pl.DataFrame({"id": 999, "lang": "en", "text": ["red fox", None] * 2500})
    null_keys = make_keyed_frame(3).with_columns(id=None, lang=None)
    frame = pl.concat([null_keys, make_keyed_frame(), long_run, null_keys], how="vertical_relaxed")
    frame.write_parquet(tmp_path / "f", row_group_size=37)
    scan = pl.scan_parquet(tmp_path / "f")
    model = pt.fit(scan, tokenizer=tokenizer, min_df=2, **KEYS)
    expected = pt.tfidf(frame, tokenizer=tokenizer, min_df=2, **KEYS)
    assert_tables_equal(model.transform(scan).collect(engine=engine), expected)


def test_fit_keeps_vocabulary_order_and_unseen_terms():
    model = pt.fit(make_keyed_frame(), vocabulary=["red", "zebra", "fox"], **KEYS)
    assert model.terms["term"].to_list() == ["red", "zebra", "fox"] * 3
    assert model.terms.filter(term="zebra")["df"].to_list() == [0] * 3
    assert pt.fit(make_keyed_frame(), vocabulary={"red": 1, "fox": 0}).terms["term"].to_list() == [
        "fox",
        "red",
    ]


@pytest.mark.parametrize(
    "options", [{}, {"min_df": 0.1, "max_features": 9}, pt.presets.BM25], ids=str
)
def test_from_stats_of_partitions_equals_a_full_fit(options, tmp_path):
    frame = make_keyed_frame()
    for (day,), partition in frame.group_by(pl.col("id") % 4):
        pt.term_stats(pt.count_terms(partition.lazy(), **KEYS), **KEYS).sink_parquet(
            tmp_path / f"{day}.parquet"
        )
    stats = pl.scan_parquet(tmp_path / "*.parquet")
    summed = pt.Model.from_stats(stats, by="lang", tokenizer=pt.Words(), **options)
    assert_tables_equal(summed.transform(frame, doc="id"), pt.tfidf(frame, **KEYS, **options))


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    "tokenizer",
    [
        pt.Words(),
        pt.Words(stemmer="english", ngram_range=(1, 2)),
        pt.Chars(),
        pt.Chars(within_words=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize("text", ["text", {"text": 1.5}], ids=str)
def test_transform_counts_unknown_terms_in_the_document_length(text, tokenizer, mode):
    options = {"tokenizer": tokenizer, "tf": "frequency", "idf": None, "norm": None}
    model = pt.fit(make_text_frame(["red fox"]), text, **options)
    frame = make_text_frame(["yak red gnu yak red fox", "yak", "", None])
    weights = run_in_mode(mode, model.transform, frame)
    is_known = pl.col("term").is_in(model.terms["term"].implode())
    expected = pt.tfidf(frame, text, **options).filter(is_known).drop("df", "idf")
    assert_tables_equal(weights.filter(doc=0).drop("df", "idf"), expected)
    assert weights.filter(pl.col("doc") > 0)["doc", "term", "count"].rows() == [
        (doc, None, 0) for doc in (1, 2, 3)
    ]


def test_from_stats_sums_in_64_bits():
    stats = pt.term_stats(pt.count_terms(make_text_frame(["red fox", "red"])))
    assert stats.schema == {"term": pl.String, "df": pl.Int64, "total": pl.Int64}
    large = stats.with_columns((pl.col("df", "total") * 10**9).cast(pl.UInt32))
    assert pt.Model.from_stats(pl.concat([large] * 3)).terms["df"].to_list() == [3e9, 6e9]


def test_from_stats_supports_integer_terms():
    counts = pl.DataFrame({"g": [1, 1, 2], "doc": [1, 2, 3], "term": [7, 300, 7], "count": 1})
    model = pt.Model.from_stats(pt.term_stats(counts, by="g"), by="g")
    assert_tables_equal(model.weigh(counts), pt.weigh(counts, by="g"))
    narrow = counts.filter(term=7).cast({"g": pl.UInt8, "term": pl.UInt8})
    assert model.weigh(narrow)["df"].to_list() == [1, 1]


def test_transform_defaults_to_the_fitted_text_and_doc(tmp_path):
    frame = make_keyed_frame().rename({"text": "body"})
    text = pl.col("body").str.head(9)
    model = pt.fit(frame, text, doc="id")
    assert_tables_equal(model.transform(frame), pt.tfidf(frame, text, doc="id"))
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="Pass the same expression"):
        pt.Model.load(tmp_path / "m").transform(frame)
    assert_tables_equal(
        pt.Model.load(tmp_path / "m").transform(frame, text), model.transform(frame)
    )


def test_model_is_picklable_and_thread_safe():
    model = pt.fit(make_keyed_frame(), **KEYS)
    expected = model.transform(make_keyed_frame())
    unpickled = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(
            lambda f: unpickled.transform(f).lazy().collect(),
            [make_keyed_frame(), make_keyed_frame().lazy()] * 12,
        ):
            assert_tables_equal(result, expected)


def test_model_terms_is_a_copy():
    model = pt.fit(make_text_frame(["red fox"]))
    model.terms[0, "idf"] = 9.0
    assert model.terms["idf"].to_list() == [1, 1]


@pytest.mark.parametrize("lazy", [False, True])
def test_fit_progress_counts_every_row_once(lazy, capsys, tmp_path):
    make_keyed_frame().write_parquet(tmp_path / "f")
    model = pt.fit(
        pl.scan_parquet(tmp_path / "f") if lazy else make_keyed_frame(), doc="id", progress=True
    )
    assert "120/120" in capsys.readouterr().err
    assert_tables_equal(model.terms, pt.fit(make_keyed_frame(), doc="id").terms)
    assert capsys.readouterr().err == ""


def test_model_repr_lists_options_and_escapes_html():
    frame = pl.DataFrame({"<i>": ["x"], "text": ["<b> &"]})
    model = pt.fit(frame, by="<i>", tokenizer=pt.Words(pattern=r"\S+"), max_df=1)
    assert repr(model).startswith(
        "Model(terms=2, documents=1, by=['<i>'], groups=1, tokenizer=Words(pattern="
    )
    assert repr(model).endswith("max_df=1)")
    html = model._repr_html_()
    assert "<td>&lt;b&gt;</td>" in html
    assert "<i>" not in html


@pytest.mark.parametrize("size", [1, 2, 3, 255, 256, 70_000])
def test_transform_matches_exactly_the_vocabulary(size):
    known = [f"{'long_term_number_' * (i % 2)}{i}" for i in range(size)]
    model = pt.fit(pl.DataFrame({"text": [known]}))
    tokens = [[term, term + " ", "_" + term, ""] for term in known]
    assert model.transform(pl.DataFrame({"text": tokens}))["term"].to_list() == known


@pytest.mark.parametrize("options", [pt.presets.BM25, {"max_features": 5}], ids=str)
def test_fit_counts_repeated_words_in_a_lazy_frame(options):
    model = pt.fit(make_keyed_frame().lazy(), **KEYS, **options)
    assert_tables_equal(
        model.transform(make_keyed_frame()), pt.tfidf(make_keyed_frame(), **KEYS, **options)
    )


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("options", [{}, {"idf": "max", "min_df": 2}, pt.presets.BM25], ids=str)
@pytest.mark.parametrize("keys", [{}, KEYS], ids=str)
def test_transform_weighs_kept_unknown_terms_as_df_1(keys, options, mode):
    training_frame = make_keyed_frame()
    new_frame = make_keyed_frame(9, seed=5).with_columns(pl.col("text") + " zebra yak zebra")
    model = pt.fit(training_frame, **keys, **options)
    weights = run_in_mode(mode, model.transform, new_frame, unknown="keep")
    assert_tables_equal(weights.drop("df", "idf", "weight"), pt.count_terms(new_frame, **keys))

    # The reference model's statistics list each unknown term once.
    by = ["lang"] if keys else []
    stats = pt.term_stats(pt.count_terms(training_frame, **keys), **keys)
    unknown = weights.join(model.terms, on=[*by, "term"], how="anti", nulls_equal=True)
    added = unknown.select(*by, "term", df=pl.lit(1, pl.Int64), total=pl.lit(0, pl.Int64)).unique()
    totals = stats.filter(pl.col("term").is_null())
    known = stats.join(model.terms, on=[*by, "term"], how="semi", nulls_equal=True)
    reference_model = pt.Model.from_stats(
        pl.concat([totals, known, added]),
        by=by or None,
        tokenizer=pt.Words(),
        **{**options, "min_df": 1},
    )
    assert_tables_equal(
        weights.drop("df"), reference_model.transform(new_frame, doc=keys.get("doc")).drop("df")
    )
    assert_tables_equal(weights.filter(df=0), unknown)


SHOPS = make_text_frame(["red fox", "red hen hen", "red owl", ""]).with_columns(
    shop=pl.Series([*"aabc"])
)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    "options", [{}, {"idf": "max"}, {"norm": pt.Pivoted()}, pt.presets.BM25], ids=str
)
def test_transform_uses_pooled_statistics_for_unseen_or_empty_groups(options, mode):
    model = pickle.loads(pickle.dumps(pt.fit(SHOPS, by="shop", **options)))
    new_frame = make_text_frame(["red yak yak"] * 3 + [""]).with_columns(
        shop=pl.Series(["z", None, "c", "z"])
    )
    weights = run_in_mode(mode, model.transform, new_frame, unknown="keep").drop("shop")
    unseen = new_frame.with_columns(pl.col("text").str.replace("red", "gnu"))
    expected = pt.fit(SHOPS, **options).transform(unseen, unknown="keep")
    assert_tables_equal(weights, expected.with_columns(pl.col("term").replace("gnu", "red")))


def test_fuzzy_join_with_a_model_matches_within_an_unseen_group():
    model = pt.fit(SHOPS, by="shop")
    left = pl.DataFrame({"text": ["red yak"], "shop": "z"})
    right = pl.DataFrame({"text": ["red gnu", "red yak"], "shop": ["z", "y"]})
    joined = pt.fuzzy_join(left, right, by="shop", model=model, min_score=0.1)
    assert_close(joined["score"], [0.5])


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_transform_does_not_match_terms_across_groups(mode):
    model = pt.fit(pl.DataFrame({"text": [["red"]], "shop": "a"}), by="shop")
    new_frame = pl.DataFrame({"text": [["0 red"]], "shop": "z"})
    assert run_in_mode(mode, model.transform, new_frame)["term"].to_list() == [None]


@pytest.mark.parametrize("by", [None, "lang"])
@pytest.mark.parametrize(
    "options",
    [{"max_df": 0.2}, {"vocabulary": ["w9"]}, {"min_df": 3}, {"min_df": 0.1}, {"max_features": 20}],
    ids=str,
)
def test_model_never_weighs_pruned_common_terms_as_rare(options, by, tmp_path):
    frame = make_keyed_frame()
    pt.fit(frame, by=by, **options).save(tmp_path / "m")
    model = pt.Model.load(tmp_path / "m")
    for function in (
        lambda: model.transform(frame, unknown="keep"),
        lambda: pt.keywords(frame, model=model),
        lambda: pt.fuzzy_join(frame, frame, by=by, model=model),
    ):
        with pytest.raises(ValueError, match=f"fitted with {next(iter(options))}.*common terms"):
            function()


@pytest.mark.parametrize(
    "options",
    [
        *({"min_df": 2}, {"min_df": 0.5}, {"max_df": 3}, {"max_features": 6}),
        *({"max_features": 7}, {"min_df": 2, "max_features": 3}),
    ],
    ids=str,
)
def test_transform_keeps_unknown_terms_if_only_terms_of_df_1_were_pruned(options):
    frame = make_text_frame(["red fox", "red hen fox", "red owl", "yak gnu"])
    weights = pt.fit(frame, **options).transform(frame, unknown="keep")
    assert_tables_equal(weights.drop("df"), pt.tfidf(frame).drop("df"))


def make_day_stats(weight=1):
    days = [["red fox", "hen", "owl"], ["yak", "gnu", "elk fox"]]
    counts = (pt.count_terms(make_text_frame(day), {"text": weight}) for day in days)
    return list(map(pt.term_stats, counts))


def negate_stats(stats):
    return stats.with_columns(-pl.col("df", "total"))


@pytest.mark.parametrize("weight", [1, 0.1])
def test_from_stats_rejects_a_table_without_its_null_term_row(weight):
    first, second = make_day_stats(weight)
    for tables in (
        [first, second.drop_nulls()],
        [first, second, negate_stats(second).drop_nulls()],
    ):
        with pytest.raises(ValueError, match="Keep the rows with a null term"):
            pt.Model.from_stats(pl.concat(tables))
    grouped = [table.with_columns(g=1) for table in (first, second.drop_nulls())]
    with pytest.raises(ValueError, match=r"group \{'g': 1\}"):
        pt.Model.from_stats(pl.concat([first.with_columns(g=0), *grouped]), by="g")


@pytest.mark.parametrize(("weight", "dtype"), [(1, pl.Int64), (0.1, pl.Float64), (0.1, pl.Float32)])
def test_from_stats_accepts_subtracted_and_filtered_tables(weight, dtype):
    first, second = (stats.cast({"total": dtype}) for stats in make_day_stats(weight))
    model = pt.Model.from_stats(pl.concat([first, second, negate_stats(first)]))
    assert_tables_equal(model.terms, pt.Model.from_stats(second).terms)
    assert pt.Model.from_stats(first.filter(pl.col("term").ne_missing("hen"))).n_docs == 3


@pytest.mark.parametrize("text", ["text", pl.col("text").str.head(99)], ids=str)
def test_model_pickle_holds_only_the_saved_file_and_public_names(text):
    frame = make_text_frame(["red fox confidentialsurname", "red fox"])
    model = pt.fit(frame, text, min_df=2, **pt.presets.BM25)
    expected = model.transform(frame, unknown="keep")
    model.save(file := io.BytesIO())
    pickled = pickle.dumps(model)
    values = [value for _, value, _ in pickletools.genops(pickled)]
    assert file.getvalue() in values
    assert len(pickled) < len(file.getvalue()) + 300
    assert [v for v in values if isinstance(v, str) and "polars_tfidf" in v] == ["polars_tfidf"]
    assert_tables_equal(pickle.loads(pickled).transform(frame, unknown="keep"), expected)


def test_model_copy_is_the_model_itself():
    model = pt.fit(SHOPS)
    assert copy.copy(model) is model
    assert copy.deepcopy(model) is model


@pytest.mark.parametrize("name", [name for name in vars(pt.presets) if name.isupper()])
def test_presets_are_immutable(name):
    preset = getattr(pt.presets, name)
    with pytest.raises(TypeError, match="does not support item assignment"):
        preset["norm"] = "l1"
    assert pt.fit(SHOPS, **preset | {"norm": "l1"}).options["norm"] == "l1"
    assert preset["norm"] != "l1"


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    "text", ["text", pl.col("text").str.split(" ").list.eval(pl.element().hash())], ids=str
)
def test_transform_keeps_unknown_terms_of_a_fully_pruned_group(text, mode, tmp_path):
    frame = make_text_frame(["tea", "tea", "port strike", "rain", "owl"]).with_columns(
        g=pl.Series([*"aabb", None])
    )
    pt.fit(frame, text, by="g", min_df=2).save(tmp_path / "m")
    model = pt.Model.load(tmp_path / "m")
    assert model.terms["g"].to_list() == ["a"]
    weights = run_in_mode(mode, model.transform, frame, text, unknown="keep")
    assert_tables_equal(weights.drop("df"), pt.tfidf(frame, text, by="g").drop("df"))


@pytest.mark.parametrize("options", [{}, {"min_length": 3}], ids=str)
def test_fit_suggests_min_length_if_all_words_are_too_short(options):
    frame = make_text_frame(["x y", "7"])
    with pytest.raises(ValueError, match=r"No term is left.*`min_length=1`"):
        pt.fit(frame, tokenizer=pt.Words(**options))
    assert pt.fit(frame, tokenizer=pt.Words(min_length=1)).terms["term"].to_list() == [*"7xy"]


@pytest.mark.parametrize("options", [{"min_length": 1}, {"pattern": r"\w+"}], ids=str)
def test_fit_does_not_suggest_min_length_if_it_has_no_effect(options):
    with pytest.raises(ValueError, match="Check the text column and the tokenizer"):
        pt.fit(make_text_frame(["?"]), tokenizer=pt.Words(**options))
