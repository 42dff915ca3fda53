"""`distinctive_terms` and `expr.keyness`, against oracles that share no code with them."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from support import (
    ENGINES,
    EXECUTION_MODES,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    make_one_shot_source,
    make_unreadable_source,
    run_in_mode,
)

import polars_tfidf as pt

FRAME = make_keyed_frame().with_columns(label=pl.col("id") // 3 % 4)


def compute_log_odds(counts):
    """Monroe, Colaresi and Quinn's z-score of each group against the rest."""
    prior = counts.sum(0)

    def compute_logit(y):
        return np.log((y + prior) / (y.sum(1, keepdims=True) + prior.sum() - y - prior))

    other_counts = prior - counts
    return (compute_logit(counts) - compute_logit(other_counts)) / np.sqrt(
        1 / (counts + prior) + 1 / (other_counts + prior)
    )


def compute_log_likelihood(counts):
    scores = np.zeros(counts.shape)
    for (i, j), c in np.ndenumerate(counts):
        rows = counts[i], np.delete(counts, i, 0).sum(0)
        table = [[row[j], np.delete(row, j).sum()] for row in rows]
        test = chi2_contingency(table, correction=False, lambda_="log-likelihood")
        scores[i, j] = test.statistic * np.sign(c - test.expected_freq[0, 0])
    return scores


def compute_ctfidf(counts):
    """The formula of BERTopic's ClassTfidfTransformer, with its defaults."""
    return normalize(counts, "l1") * np.log(1 + int(counts.sum(1).mean()) / counts.sum(0))


ORACLES = {
    "log_odds": compute_log_odds,
    "log_likelihood": compute_log_likelihood,
    "ctfidf": compute_ctfidf,
}
parametrize_method = pytest.mark.parametrize("method", ORACLES)


def make_counts(counts):
    doc, term = np.indices(np.shape(counts)).reshape(2, -1)
    return pl.DataFrame({"doc": doc, "term": term, "count": np.ravel(counts)})


def compute_scores(table, method, **options):
    return table.select(pt.expr.keyness(method, **options))["score"].to_numpy()


def make_grouped_frame(labels, texts):
    return pl.DataFrame({"g": labels, "text": texts}, schema_overrides={"text": pl.String})


@parametrize_method
def test_distinctive_terms_matches_oracle(method):
    vectorizer = CountVectorizer()
    texts = [" ".join(FRAME.filter(label=label)["text"]) for label in range(4)]
    counts = vectorizer.fit_transform(texts).toarray()
    expected = ORACLES[method](counts)
    columns = vectorizer.vocabulary_
    for mode in EXECUTION_MODES:
        result = run_in_mode(mode, pt.distinctive_terms, FRAME, group="label", k=7, method=method)
        assert result.columns == ["label", "term", "count", "score", "rank"]
        assert result["rank"].to_list() == [*range(1, 8)] * 4
        cells = result["label"].to_list(), [columns[term] for term in result["term"]]
        assert result["count"].to_list() == counts[cells].tolist()
        np.testing.assert_allclose(result["score"], expected[cells], atol=1e-10)
        np.testing.assert_allclose(result["score"], -np.sort(-expected)[:, :7].ravel(), atol=1e-10)


@parametrize_method
@pytest.mark.parametrize("scale", [1, 0.37, 10**5])
@pytest.mark.parametrize("engine", ENGINES)
def test_keyness_matches_oracle_with_zeros_and_duplicates(method, scale, engine):
    parts = np.random.default_rng(0).poisson(0.7, (2, 4, 9)) * scale
    table = pl.concat(map(make_counts, parts)).lazy()
    actual = table.select(pt.expr.keyness(method)).collect(engine=engine)["score"]
    expected = np.tile(ORACLES[method](parts.sum(0)).ravel(), 2)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-8)


@parametrize_method
def test_keyness_on_document_counts_matches_distinctive_terms(method):
    counts = pt.count_terms(FRAME, doc=["label", "id"], by="lang")
    scored = counts.with_columns(pt.expr.keyness(method, doc="label", by="lang")).drop_nulls("term")
    scored = scored.select("lang", "label", "term", "score").unique(["lang", "label", "term"])
    result = pt.distinctive_terms(FRAME, group="label", by="lang", k=999, method=method)
    assert_tables_equal(result.drop("count", "rank"), scored)


@parametrize_method
def test_keyness_accepts_narrow_integers_and_window_expressions(method):
    table = make_counts([[200, 100, 3], [250, 7, 90]])
    assert (
        compute_scores(table.cast({"count": pl.UInt8}), method) == compute_scores(table, method)
    ).all()
    share = pl.col("count") / pl.col("count").max().over("term")
    expected = compute_scores(table.with_columns(share), method)
    np.testing.assert_allclose(compute_scores(table, method, count=share), expected)


@pytest.mark.parametrize("method", ["log_odds", "log_likelihood"])
@pytest.mark.parametrize("scale", [1, 0.1])
@pytest.mark.parametrize(
    "counts", [[[3, 1, 7]], [[3], [1], [7]], [[3, 1], [0, 0]], [[3, 0], [1, 0]], [[0, 0]], [[1]]]
)
def test_keyness_is_zero_for_degenerate_tables(method, scale, counts):
    assert not compute_scores(make_counts(np.array(counts) * scale), method).any()


@parametrize_method
def test_keyness_is_finite_for_extreme_counts(method):
    generator = np.random.default_rng(0)
    cases = generator.choice([0, 0, 1e-100, 0.1, 0.3, 1, 1e15, 1e100], (500, 2, 3))
    table = pl.concat(make_counts(case).with_columns(case=i) for i, case in enumerate(cases))
    assert np.isfinite(compute_scores(table, method, by="case")).all()
    assert len(compute_scores(table.clear(), method, by="case")) == 0


def test_ctfidf_counts_empty_groups_and_stays_positive():
    counts = np.array([[5, 2], [0, 4], [0, 0]])
    np.testing.assert_allclose(
        compute_scores(make_counts(counts), "ctfidf"), compute_ctfidf(counts).ravel()
    )
    assert compute_scores(make_counts([[1], [0], [0]]), "ctfidf")[0] > 0


@parametrize_method
@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_distinctive_terms_keeps_empty_and_null_groups(method, mode):
    frame = make_grouped_frame(
        ["z", None, "a", "z", None, "b"], ["", "red", None, "hen fox", "", "?"]
    )
    result = run_in_mode(mode, pt.distinctive_terms, frame, group="g", method=method)
    assert result.drop("score").rows() == [
        ("z", "fox", 1, 1),
        ("z", "hen", 1, 2),
        (None, "red", 1, 1),
        ("a", None, 0, 1),
        ("b", None, 0, 1),
    ]
    assert result["score"].sign().to_list() == [1, 1, 1, 0, 0]
    empty = run_in_mode(mode, pt.distinctive_terms, frame.clear(), group="g", method=method)
    assert (len(empty), empty.schema) == (0, result.schema)


@parametrize_method
def test_distinctive_terms_by_matches_separate_calls(method):
    options = {"group": "label", "method": method}
    parts = [
        pt.distinctive_terms(part, **options).select(pl.lit(lang, pl.String).alias("lang"), "*")
        for (lang,), part in FRAME.group_by("lang")
    ]
    assert_tables_equal(pt.distinctive_terms(FRAME, by="lang", **options), pl.concat(parts))


def test_distinctive_terms_accepts_composite_group():
    packed = pt.distinctive_terms(FRAME.with_columns(g=pl.struct("lang", "label")), group="g")
    assert_tables_equal(pt.distinctive_terms(FRAME, group=["lang", "label"]), packed.unnest("g"))


@pytest.mark.parametrize("name", ["*", "^a$", "", "row", "doc", "code", "key0", "weight", "c"])
def test_distinctive_terms_accepts_any_key_name(name):
    expected = pt.distinctive_terms(FRAME, group="label", by="lang")
    for original_name in ("label", "lang"):
        keys = {"group": "label", "by": "lang"}
        keys = {argument: name if key == original_name else key for argument, key in keys.items()}
        result = pt.distinctive_terms(FRAME.rename({original_name: name}), **keys)
        assert result.columns == expected.rename({original_name: name}).columns
        assert result.rows() == expected.rows()
    table = make_counts([[3, 1], [2, 5]])
    renamed = table.rename({"doc": name})
    assert (compute_scores(renamed, "ctfidf", doc=name) == compute_scores(table, "ctfidf")).all()


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("tokenizer", [pt.Words(ngram_range=(1, 2)), pt.Chars()])
def test_distinctive_terms_counts_match_count_terms(mode, tokenizer):
    result = run_in_mode(
        mode, pt.distinctive_terms, FRAME, group="label", k=10**30, tokenizer=tokenizer
    )
    assert_tables_equal(
        result.drop("score", "rank"), pt.count_terms(FRAME, doc="label", tokenizer=tokenizer)
    )


def test_distinctive_terms_preserves_term_and_group_dtypes():
    frame = pl.DataFrame({"g": ["b", "a"], "text": [[7, 7, 9], [9]]}).cast({"g": pl.Categorical})
    result = pt.distinctive_terms(frame, group="g", k=1)
    assert result.select("g", "term").rows() == [("b", 7), ("a", 9)]
    assert result.dtypes == [pl.Categorical, pl.Int64, pl.Int64, pl.Float64, pl.UInt32]


def test_log_odds_ranks_specific_term_above_common_term():
    """With a prior of 500 tokens or fewer, "said" would rank first."""
    texts = ["said " * 1500 + "merger " * 150, "said " * 1000 + "merger"]
    filler = " ".join(generate_sentences(800))
    frame = make_grouped_frame(["acq", "rest", "acq", "rest"], [*texts, filler, filler])
    assert pt.distinctive_terms(frame, group="g")["term"][0] == "merger"


@parametrize_method
def test_distinctive_terms_query_is_lazy_and_native(method, tmp_path):
    def build_query(frame):
        return pt.distinctive_terms(frame, group="label", by="lang", method=method)

    expected = build_query(FRAME)
    assert build_query(make_unreadable_source(FRAME.schema)).collect_schema() == expected.schema
    assert_tables_equal(build_query(make_one_shot_source(FRAME)), expected)
    FRAME.write_parquet(tmp_path / "f")
    lazy = build_query(pl.scan_parquet(tmp_path / "f"))
    assert "python" not in lazy.explain().replace(str(tmp_path), "").lower()
    for predicate in ({"label": 1}, {"lang": "en"}, {"term": expected["term"][0]}):
        assert_tables_equal(lazy.filter(**predicate), expected.filter(**predicate))
    assert_tables_equal(lazy.slice(5, 12), expected.slice(5, 12))


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"group": "topic"}, ValueError, "'topic'.*as `group`"),
        ({"group": []}, ValueError, "`group` must name at least one column"),
        ({"group": None}, ValueError, "`group` must name at least one column"),
        ({"group": pl.col("label")}, TypeError, "group`? must be a column name"),
        ({"group": "score"}, ValueError, "name of a result column"),
        ({"by": "label"}, ValueError, "more than once in `group` and `by`"),
        ({"k": 0}, ValueError, "k`? must be"),
        ({"method": "chi2"}, ValueError, "must be one of 'log_odds'"),
        ({"stop_words": "english"}, TypeError, "unexpected keyword argument 'stop_words'"),
    ],
)
def test_distinctive_terms_invalid_arguments_raise_before_collect(options, error_type, message):
    frame = make_unreadable_source(FRAME.with_columns(score=1).schema)
    with pytest.raises(error_type, match=message):
        pt.distinctive_terms(frame, **{"group": "label", **options})


@pytest.mark.parametrize("count", [-1.0, None, np.nan, np.inf])
def test_keyness_rejects_invalid_counts(count):
    table = pl.DataFrame({"doc": [0, 1], "term": ["a", "b"], "count": [1.0, count]})
    with pytest.raises(
        pl.exceptions.InvalidOperationError, match="`count` must be non-null and between 0"
    ):
        compute_scores(table, "log_odds")


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_distinctive_terms_supports_fractional_column_weights(mode):
    frame = FRAME.with_columns(title=pl.col("text").reverse())
    text = {"title": 2.5, "text": 1}
    expected = pt.count_terms(frame, text, doc="label").with_columns(pt.expr.keyness(doc="label"))
    result = run_in_mode(mode, pt.distinctive_terms, frame, text, group="label", k=999)
    assert_tables_equal(result.drop("rank"), expected)


def test_distinctive_terms_breaks_ties_by_term():
    frame = make_grouped_frame([1, 2], ["owl hen fox", "red"])
    assert pt.distinctive_terms(frame, group="g", k=2)["term"].to_list() == ["fox", "hen", "red"]
