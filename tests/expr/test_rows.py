"""The row-aligned expressions, beside the table API, `SearchIndex` and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from support import (
    ENGINES,
    assert_close,
    force_strategy,
    generate_sentences,
    make_io_source,
    make_text_frame,
    make_unreadable_source,
)

import polars_tfidf as pt
from polars_tfidf.expr import _adapter

QUERY = "red Fox fox café w3 zebra"
OPTIONS = [
    {},
    {"tf": "sublinear", "idf": "classic", "norm": "l1", "log_base": 2},
    {"tf": "augmented", "idf": "max", "norm": pt.Pivoted()},
    {"min_df": 2, "max_df": 0.6},
    {"max_features": 8, "tf": "frequency"},
    {"vocabulary": ["red", "fox", "zebra"], "tf": "binary"},
    dict(pt.presets.BM25),
]
TOKENIZERS = [None, pt.Words(ngram_range=(1, 2), stop_words="english"), pt.Phrases()]
TEXTS = ["text", ["title", "text"], {"title": 3, "text": 1.5}, pl.col("text").str.slice(0, 30)]
TEXTS += ["category"]


def make_frame(seed=0, row_count=24):
    texts = ["", *generate_sentences(row_count - 1, seed)]
    frame = pl.DataFrame({"title": generate_sentences(row_count, seed + 1, 6), "text": texts})
    return frame.with_columns(
        category=pl.col("text").cast(pl.Categorical),
        group=pl.Series([["en", "de", None][index % 3] for index in range(row_count)]),
    )


def build_expressions(model=None, text="text", other="title", query=QUERY, **arguments):
    arguments |= {"model": model}
    return {
        "vector": pt.expr.compute_tfidf(text, **arguments),
        "top_terms": pt.expr.extract_top_terms(text, 3, **arguments),
        "keywords": pt.expr.extract_keywords(text, 3, **arguments),
        "similarity": pt.expr.compute_similarity(text, other, **arguments),
        "score": pt.expr.score_query(text, query, **arguments),
    }


def evaluate(frame, expression):
    return frame.select(expression).to_series()


def list_by_document(table, value):
    lists = table.group_by("doc").agg(value.filter(pl.col("term").is_not_null()))
    return lists.sort("doc").to_series(1)


def assert_equal(actual, expected):
    check = assert_series_equal if isinstance(actual, pl.Series) else assert_frame_equal
    options = {"check_names": False} if isinstance(actual, pl.Series) else {}
    check(actual, expected, rel_tol=1e-12, abs_tol=1e-12, **options)


def search_all(index, query, row_count):
    hits = index.search([query], row_count)
    scores = np.zeros(row_count)
    scores[hits["doc"]] = hits["score"]
    return scores


FRAME = make_frame()
MODEL = pt.fit(make_frame(seed=7))
with_and_without_model = pytest.mark.parametrize("model", [None, MODEL], ids=["corpus", "model"])
cases = {
    "frame": st.integers(0, 99).map(make_frame),
    "text": st.sampled_from(TEXTS),
    "tokenizer": st.sampled_from(TOKENIZERS),
    "strategy": st.sampled_from(["in_memory", "streaming"]),
    "has_model": st.booleans(),
}


@settings(max_examples=20)
@given(**cases, options=st.sampled_from(OPTIONS), by=st.sampled_from([None, "group"]))
def test_compute_tfidf_and_top_terms_match_the_table(
    frame, text, tokenizer, strategy, has_model, options, by
):
    arguments = {"by": by, "tokenizer": tokenizer, **options}
    weights = pt.tfidf(frame, text, **arguments)
    if has_model:
        arguments = {"model": pt.fit(make_frame(100), text, **arguments)}
        weights = arguments["model"].transform(frame)
    with force_strategy(strategy):
        vectors = evaluate(frame, pt.expr.compute_tfidf(text, **arguments))
        terms = evaluate(frame, pt.expr.extract_top_terms(text, 3, **arguments))
    ranked = pt.top_terms(weights, 10_000)
    assert_equal(vectors, list_by_document(ranked, pl.struct("term", "weight")))
    assert_equal(terms, list_by_document(pt.top_terms(weights, 3), pl.col("term")))


@settings(max_examples=10)
@given(**cases, by=st.sampled_from([None, "group"]))
def test_extract_keywords_matches_the_table(frame, text, tokenizer, strategy, has_model, by):
    arguments = {"by": by, "tokenizer": tokenizer}
    arguments = {"model": pt.fit(make_frame(100), text, **arguments)} if has_model else arguments
    with force_strategy(strategy):
        actual = evaluate(frame, pt.expr.extract_keywords(text, 4, **arguments))
    expected = pt.keywords(frame, text, k=4, **arguments)
    assert_equal(actual, list_by_document(expected, pl.col("term")))


def test_extract_keywords_uses_the_language():
    frame = make_text_frame(["Les fusées de la NASA : une fusée a décollé."])
    actual = evaluate(frame, pt.expr.extract_keywords("text", language="french"))
    assert_equal(actual[0], pt.keywords(frame, language="french")["term"])
    assert actual.to_list() != evaluate(frame, pt.expr.extract_keywords("text")).to_list()


@settings(max_examples=25)
@given(**cases, options=st.sampled_from(OPTIONS))
def test_score_query_matches_the_index(frame, text, tokenizer, strategy, has_model, options):
    arguments = {"tokenizer": tokenizer, **options}
    if has_model:
        model = pt.fit(frame, text, **arguments)
        index = pt.SearchIndex(frame, text, tokenizer=model.tokenizer, **model.options)
        arguments = {"model": model}
    else:
        index = pt.SearchIndex(frame, text, **arguments)
    with force_strategy(strategy):
        scores = evaluate(frame, pt.expr.score_query(text, QUERY, **arguments))
    assert_close(scores, search_all(index, QUERY, len(frame)))


def test_score_query_applies_the_text_expression_to_the_query():
    frame = make_text_frame(["colour red", "color blue", "green"])
    for text in (pl.col("text").str.replace_all("ou", "o"), pl.col("text").str.split(" ")):
        expected = search_all(pt.SearchIndex(frame, text), "colour", 3)
        assert expected.any()
        assert_close(evaluate(frame, pt.expr.score_query(text, "colour")), expected)


@settings(max_examples=10)
@given(
    frame=cases["frame"],
    strategy=cases["strategy"],
    analyzer=st.sampled_from([("word", pt.Words), ("char", pt.Chars)]),
    has_model=st.booleans(),
)
def test_vectors_and_similarity_match_sklearn(frame, strategy, analyzer, has_model):
    name, tokenizer_class = analyzer
    options = {"within_words": False} if name == "char" else {}
    tokenizer = tokenizer_class(ngram_range=(1, 2), sklearn_exact=True, **options)
    peer = TfidfVectorizer(analyzer=name, ngram_range=(1, 2))
    arguments = {"model": pt.fit(frame, tokenizer=tokenizer)} if has_model else {}
    arguments = arguments or {"tokenizer": tokenizer}
    with force_strategy(strategy):
        vectors = evaluate(frame, pt.expr.compute_tfidf("text", **arguments))
        cosines = evaluate(frame, pt.expr.compute_similarity("title", "text", **arguments))

    expected = peer.fit_transform(frame["text"])
    actual = np.zeros(expected.shape)
    for row, vector in enumerate(vectors.to_list()):
        for entry in vector:
            actual[row, peer.vocabulary_[entry["term"]]] = entry["weight"]
    assert_close(actual, expected)
    peer = peer if has_model else peer.fit([*frame["title"], *frame["text"]])
    products = peer.transform(frame["title"]).multiply(peer.transform(frame["text"]))
    assert_close(cosines, np.ravel(products.sum(axis=1)))


@pytest.mark.parametrize("norm", ["l1", None, pt.Pivoted()])
def test_compute_similarity_is_a_cosine_under_every_norm(norm):
    for arguments, reference in [
        ({"norm": norm}, {}),
        ({"model": pt.fit(FRAME, norm=norm)}, {"model": pt.fit(FRAME)}),
    ]:
        actual = evaluate(FRAME, pt.expr.compute_similarity("title", "text", **arguments))
        expected = evaluate(FRAME, pt.expr.compute_similarity("title", "text", **reference))
        assert_equal(actual, expected)


def test_compute_similarity_accepts_sides_of_different_forms():
    joined = pl.concat_str("title", "title", "text", separator=" ")
    actual = evaluate(FRAME, pt.expr.compute_similarity({"title": 2, "category": 1}, pl.lit("red")))
    expected = FRAME.with_columns(other=pl.lit("red"))
    assert_equal(actual, evaluate(expected, pt.expr.compute_similarity(joined, "other")))
    assert actual.max() > 0


@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize(
    ("tokens", "dtype"),
    [("abc", pl.String), ("abc", pl.Categorical), ([1, 2, 3], pl.Int16), ([0.5, 1.5, 2.5], float)],
)
def test_expressions_read_token_lists(tokens, dtype, has_model):
    a, b, c = tokens
    lists = pl.Series([[a, b, b], [c, None, a], [], [c]], dtype=pl.List(dtype))
    frame = pl.DataFrame({"text": lists, "title": lists.reverse()})
    model = pt.fit(frame) if has_model else None
    result = frame.select(**build_expressions(model, query=[b, c]))
    ranked = pt.top_terms(pt.tfidf(frame))
    assert_equal(result["vector"], list_by_document(ranked, pl.struct("term", "weight")))
    assert result["top_terms"].to_list() == [[b, a], [a, c], [], [c]]
    assert_equal(result["keywords"], list_by_document(pt.keywords(frame), pl.col("term")))
    assert result["similarity"].to_list() == [0, 0, 0, 0]
    index = pt.SearchIndex(frame, **(model.options if model else {}))
    assert_close(result["score"], search_all(index, [b, c], 4))


@with_and_without_model
@pytest.mark.parametrize("dtype", [pl.String, pl.Null])
@pytest.mark.parametrize("row_count", [0, 2])
def test_expressions_keep_their_schema_without_text(model, dtype, row_count):
    frame = pl.DataFrame(schema={"title": dtype, "text": dtype}).clear(row_count)
    expressions = build_expressions(model)
    schema = make_unreadable_source(frame.schema).select(**expressions).collect_schema()
    assert schema.dtypes() == [
        pl.List(pl.Struct({"term": pl.String, "weight": pl.Float64})),
        *[pl.List(pl.String)] * 2,
        *[pl.Float64] * 2,
    ]
    assert_equal(frame.select(**expressions), schema.to_frame().clear(row_count))


@with_and_without_model
def test_expressions_distinguish_null_from_empty_text(model):
    frame = pl.DataFrame({"text": [None, "", "!", "red"], "title": ["red", "red", "", None]})
    rows = frame.select(**build_expressions(model)).rows()
    assert rows[:3] == [(None,) * 5, ([], [], [], 0, 0), ([], [], [], 0, 0)]
    assert rows[3][1:4] == (["red"], ["red"], None)
    terms = evaluate(frame, pt.expr.extract_top_terms(["text", "title"], model=model))
    assert terms.to_list() == [["red"], ["red"], [], ["red"]]


def test_expressions_read_untyped_empty_lists_with_a_model():
    model = pt.fit(pl.DataFrame({"text": [[1]]}))
    frame = pl.DataFrame({"text": [[]], "title": [[]]})
    result = frame.select(**build_expressions(model, query=[]))
    assert result.row(0) == ([], [], [], 0, 0)
    assert result.schema["keywords"] == pl.List(pl.Int64)


@with_and_without_model
def test_score_query_scores_the_items_of_a_list(model):
    lists = FRAME.group_by("group", maintain_order=True).agg("text")
    scores = pl.col("text").list.eval(pt.expr.score_query(pl.element(), QUERY, model=model))
    expected = pt.expr.score_query("text", QUERY, model=model)
    assert_equal(
        lists.select("group", scores), FRAME.group_by("group", maintain_order=True).agg(expected)
    )


def test_expressions_keep_their_name_and_nulls_when_a_weight_is_zero():
    frame = pl.DataFrame({"title": ["tea", "pot", None], "body": [None, "tea", None]})
    text = {"title": 0, "body": 1}
    top_terms = frame.select(pt.expr.extract_top_terms(text))
    assert top_terms.to_dict(as_series=False) == {"title": [[], ["tea"], None]}
    cosines = frame.select(pt.expr.compute_similarity(text, "title"))
    assert cosines["title"].to_list() == [0, 0, None]


def test_compute_tfidf_counts_a_null_text_as_a_document():
    frame = make_text_frame(["red", None])
    vectors = evaluate(frame, pt.expr.compute_tfidf("text", norm=None))
    assert vectors[0][0]["weight"] == pt.tfidf(frame, norm=None)["weight"][0] > 1


def test_score_query_is_zero_if_no_term_is_left():
    for options in ({"min_df": 100}, {"vocabulary": ["red"]}):
        frame = make_text_frame(["", ""])
        assert evaluate(frame, pt.expr.score_query("text", "red", **options)).to_list() == [0, 0]
    assert not evaluate(FRAME, pt.expr.score_query("text", "")).sum()


@with_and_without_model
@pytest.mark.parametrize("engine", ENGINES)
def test_expressions_keep_their_values_in_every_context(model, engine):
    expressions = build_expressions(model)
    score = expressions["score"]
    is_english = pl.col("group") == "en"
    computed = FRAME.with_columns(**expressions)
    query = FRAME.lazy().with_columns(**expressions)
    is_late = pl.col("title") > "r"
    lazy = FRAME.lazy()
    for actual, expected in [
        (query.filter(is_english), computed.filter(is_english)),
        (query.slice(5, 4), computed.slice(5, 4)),
        (lazy.filter(score > 0.2).filter(is_late), FRAME.filter(computed["score"] > 0.2, is_late)),
        (lazy.sort(score).head(30).select(pl.len()), FRAME.select(pl.len())),
        (lazy.sort(score).tail(1), FRAME[computed["score"].arg_max()]),
        (
            lazy.select(score=pl.when(is_english).then(score)),
            computed.select(pl.when(is_english).then("score")),
        ),
    ]:
        assert_equal(actual.collect(engine=engine), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_expressions_make_each_group_a_corpus(engine):
    expressions = build_expressions()
    frame = FRAME.with_row_index()
    groups = frame.partition_by("group")
    expected = pl.concat(group.select("index", **expressions) for group in groups).sort("index")
    windows = {name: expression.over("group") for name, expression in expressions.items()}
    lists = frame.lazy().group_by("group").agg("index", **expressions).drop("group")
    for query in [
        frame.lazy().select("index", **windows),
        frame.lazy().select("index", **build_expressions(by="group")),
        lists.explode(pl.selectors.all()).sort("index"),
    ]:
        assert_equal(query.collect(engine=engine), expected)


def test_expressions_read_the_groups_of_a_model_by_name():
    model = pt.fit(FRAME, by="group")
    result = FRAME.select(**build_expressions(model))
    for (name,), group in FRAME.group_by("group"):
        expected = group.select(**build_expressions(pt.fit(group)))
        assert_equal(result.filter(FRAME["group"].eq_missing(name)), expected)
    unseen = FRAME[1].with_columns(group=pl.lit("fr")).select(**build_expressions(model))
    assert unseen.drop("keywords").row(0) == ([], [], 0, 0)
    with pytest.raises(pl.exceptions.ColumnNotFoundError, match="group"):
        FRAME.drop("group").select(**build_expressions(model))


@pytest.mark.parametrize("engine", ENGINES)
def test_expressions_with_a_model_are_independent_of_batches(engine, monkeypatch, tmp_path):
    expressions = build_expressions(MODEL)
    expected = FRAME.select(**expressions)
    FRAME.write_parquet(tmp_path / "text.parquet", row_group_size=10)
    monkeypatch.setattr(_adapter, "_TERMS_PER_BATCH", 150)
    query = pl.scan_parquet(tmp_path / "text.parquet").select(**expressions)
    assert_equal(query.collect(engine=engine), expected)
    windows = {name: expression.over("group") for name, expression in expressions.items()}
    assert_equal(FRAME.lazy().select(**windows).collect(engine=engine), expected)


@with_and_without_model
def test_expressions_scan_the_source_once(model):
    scans = []
    source = make_io_source(FRAME.schema, lambda: scans.append(1) or FRAME)
    result = source.with_columns(**build_expressions(model)).collect()
    assert (len(result), len(scans)) == (len(FRAME), 1)


@pytest.mark.parametrize("has_model", [False, True])
def test_expressions_ignore_keys_and_take_names_literally(has_model):
    frame = FRAME.with_columns(doc=pl.row_index() // 2)
    model = pt.fit(frame) if has_model else None
    expected = frame.select(**build_expressions(model))
    renamed = frame.rename({"text": "^t.*$", "title": "*"})
    assert_equal(renamed.select(**build_expressions(model, "^t.*$", "*")), expected)
    if not has_model:
        assert_equal(FRAME.select(**build_expressions()), expected)
        by_doc = frame.with_columns(doc="group").select(**build_expressions(by="doc"))
        assert_equal(by_doc, FRAME.select(**build_expressions(by="group")))
    assert renamed.select(pt.expr.compute_tfidf(["^t.*$", "*"])).columns == ["^t.*$"]


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: pt.expr.compute_tfidf("text", tf="log"), ValueError, "`tf` must be"),
        (lambda: pt.expr.compute_tfidf("text", doc="id"), TypeError, "`doc` is not an option"),
        (lambda: pt.expr.compute_tfidf(3), TypeError, "`text` must be"),
        (lambda: pt.expr.compute_tfidf([3]), TypeError, "`text` must list"),
        (lambda: pt.expr.compute_tfidf({"text": -1}), ValueError, r"text\['text'\]"),
        (lambda: pt.expr.compute_tfidf("text", tokenizer=str), TypeError, "`tokenizer` must"),
        (lambda: pt.expr.compute_tfidf("text", model="a.parquet"), TypeError, "`model` must"),
        (lambda: pt.expr.compute_tfidf("text", model=MODEL, norm=None), ValueError, "`norm`"),
        (lambda: pt.expr.compute_tfidf("text", model=MODEL, by="group"), ValueError, "`by`"),
        (lambda: pt.expr.extract_top_terms("text", 0), ValueError, "k must be"),
        (lambda: pt.expr.extract_keywords("text", language="fr"), ValueError, "`language` must"),
        (lambda: pt.expr.extract_keywords("text", 1.5), ValueError, "k must be"),
        (
            lambda: pt.expr.extract_keywords("text", model=pt.fit(FRAME, max_df=2)),
            ValueError,
            "fitted with max_df=2",
        ),
        (lambda: pt.expr.score_query("text", pl.col("title")), TypeError, "compute_similarity"),
        (lambda: pt.expr.score_query("text", ["red"], model=MODEL), TypeError, "be a string"),
    ],
)
def test_expressions_reject_invalid_arguments_at_the_call(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (pt.expr.compute_tfidf("number"), "String or List column, got Int64"),
        (pt.expr.extract_keywords("tokens", model=MODEL), "cannot read"),
        (pt.expr.compute_similarity("text", "tokens"), "of one kind"),
        (pt.expr.score_query("tokens", "red"), "must be a list of tokens"),
        (pt.expr.score_query("tokens", [1]), "term"),
    ],
)
def test_expressions_reject_invalid_dtypes_with_the_schema(expression, message):
    schema = {"text": pl.String, "tokens": pl.List(pl.String), "number": pl.Int64}
    with pytest.raises(TypeError, match=message):
        make_unreadable_source(schema).select(expression).collect_schema()
