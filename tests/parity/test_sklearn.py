"""The table API and models against the real scikit-learn."""

import itertools
import json
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from support import (
    DATA,
    EXECUTION_MODES,
    SKLEARN_CASES,
    assert_close,
    convert_sklearn_parameters,
    generate_sentences,
    get_case_parameters,
    make_text_frame,
    run_in_mode,
    to_dense,
)

import polars_tfidf as pt
from polars_tfidf._tokenizers.stop_words import list_stop_words

ANALYZERS = [
    {},
    {"ngram_range": (1, 2), "stop_words": "english"},
    {"ngram_range": (2, 4), "lowercase": False},
    {"strip_accents": "unicode", "stop_words": ["fox", "w1"]},
    {"strip_accents": "ascii", "token_pattern": r"[a-z]+"},
    {"analyzer": "char", "ngram_range": (3, 3)},
    {"analyzer": "char", "ngram_range": (1, 4), "strip_accents": "unicode"},
    {"analyzer": "char_wb", "ngram_range": (3, 5)},
    {"analyzer": "char_wb", "ngram_range": (5, 6), "lowercase": False},
]
LIMITS = [{}, {"min_df": 2}, {"min_df": 0.04, "max_df": 0.5}, {"max_df": 12}]
WEIGHTINGS = [
    {**tf, **idf, "norm": norm}
    for tf, idf, norm in itertools.product(
        [{}, {"binary": True}, {"sublinear_tf": True}],
        [{}, {"smooth_idf": False}, {"use_idf": False}],
        ["l2", "l1", None],
    )
]
GRID = [
    {**analyzer, **limits, **WEIGHTINGS[i * 5 % len(WEIGHTINGS)]}
    for i, (analyzer, limits) in enumerate(itertools.product(ANALYZERS, LIMITS))
] + WEIGHTINGS


def assert_matches_sklearn(texts, parameters, mode, exact=True):
    options = convert_sklearn_parameters({**parameters, "sklearn_exact": exact})
    weights = run_in_mode(mode, pt.tfidf, make_text_frame(texts), **options)
    vectorizer = TfidfVectorizer(**parameters)
    if not any(map(vectorizer.build_analyzer(), texts)):
        assert weights["term"].to_list() == [None] * len(texts)
        return
    expected = vectorizer.fit_transform(texts)
    matrix, _, terms = pt.to_sparse(weights)
    assert terms.to_list() == vectorizer.get_feature_names_out().tolist()
    assert_close(matrix, expected)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("parameters", GRID, ids=str)
def test_tfidf_matches_sklearn_on_option_grid(parameters, mode):
    assert_matches_sklearn(generate_sentences(), parameters, mode)


@pytest.mark.parametrize("parameters", GRID[: -len(WEIGHTINGS)], ids=str)
def test_model_transform_matches_sklearn(parameters):
    train = generate_sentences()
    test = [*generate_sentences(seed=1), "zebra", ""]
    vectorizer = TfidfVectorizer(**parameters).fit(train)
    expected = vectorizer.transform(test)
    for convert_frame in (pl.DataFrame.clone, pl.DataFrame.lazy):
        model = pt.fit(
            convert_frame(make_text_frame(train)), **convert_sklearn_parameters(parameters)
        )
        assert model.terms["term"].to_list() == vectorizer.get_feature_names_out().tolist()
        assert_close(model.to_sparse(convert_frame(make_text_frame(test))), expected)
    for mode in EXECUTION_MODES:
        weights = run_in_mode(mode, model.transform, make_text_frame(test))
        assert_close(to_dense(weights, terms=model.terms["term"]), expected)


@pytest.mark.parametrize("parameters", [ANALYZERS[i] for i in (0, 1, 5, 7)], ids=str)
def test_tfidf_matches_sklearn_across_batches(parameters):
    texts = generate_sentences(6000) + [
        " ".join(generate_sentences(3000, seed)) for seed in range(6)
    ]
    expected = TfidfVectorizer(**parameters).fit_transform(texts)
    options = convert_sklearn_parameters(parameters)
    frame = make_text_frame(texts)
    model = pt.fit(frame.lazy(), **options)
    for weights in (pt.tfidf(frame, **options), model.transform(frame.lazy())):
        assert abs(pt.to_sparse(weights).matrix - expected).max() < 1e-12


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_max_features_matches_sklearn(binary, mode):
    texts = ["aa " * 9 + "bb cc dd", "bb cc " * 2, "bb", "ee bb cc dd"]
    assert_matches_sklearn(texts, {"max_features": 2, "binary": binary}, mode)


ANY_TEXT = st.lists(
    st.text(st.characters(codec="utf-8") | st.sampled_from(" aΣİ\n\u0301")), min_size=1
)
# The defaults remove ignorable characters, and convert every line ending to a line feed.
CLEANED = "İ\r\u115f\u1160\u3164\uffa0"
UNMARKED = st.characters(
    codec="utf-8", exclude_categories=["M", "Cn", "Cf"], exclude_characters=CLEANED
)
COMPOSED = st.text(UNMARKED | st.just(" ")).filter(lambda t: unicodedata.is_normalized("NFC", t))
NATIVE_ANALYZERS = [a for a in ANALYZERS if "token_pattern" not in a]


@pytest.mark.parametrize("parameters", NATIVE_ANALYZERS, ids=str)
@given(texts=ANY_TEXT, mode=st.sampled_from(EXECUTION_MODES))
def test_sklearn_exact_matches_on_any_unicode(parameters, texts, mode):
    assert_matches_sklearn(texts, parameters, mode)


@pytest.mark.parametrize("parameters", [ANALYZERS[i] for i in (0, 2, 5, 7)], ids=str)
@given(texts=st.lists(COMPOSED, min_size=1), mode=st.sampled_from(EXECUTION_MODES))
def test_tfidf_defaults_match_sklearn_on_composed_text(parameters, texts, mode):
    assert_matches_sklearn(texts, parameters, mode, exact=False)


@pytest.mark.slow
@pytest.mark.parametrize("strip_accents", [None, "unicode", "ascii"])
def test_count_terms_matches_sklearn_on_every_code_point(strip_accents):
    code_points = [*range(0xD800), *range(0xE000, 0x33480), *range(0xE0000, 0xE0200)]
    texts = [
        " ".join(f"a{chr(p)}b" for p in code_points[i : i + 64])
        for i in range(0, len(code_points), 64)
    ]
    for analyzer in ("word", "char_wb"):
        parameters = {"strip_accents": strip_accents, "analyzer": analyzer}
        parameters["ngram_range"] = (1, 1) if analyzer == "word" else (32, 32)
        analyze = TfidfVectorizer(**parameters).build_analyzer()
        counts = pt.count_terms(
            make_text_frame(texts), tokenizer=convert_sklearn_parameters(parameters)["tokenizer"]
        )
        expected = {(i, term) for i, text in enumerate(texts) for term in analyze(text)}
        assert set(counts.select("doc", "term").drop_nulls().rows()) == expected


def test_english_stop_words_match_sklearn():
    assert sorted(list_stop_words("english")) == sorted(ENGLISH_STOP_WORDS)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    "case", json.loads((DATA / "worked_examples.json").read_text()), ids=lambda c: c["name"]
)
def test_tfidf_matches_worked_examples(case, mode):
    if "texts" in case:
        weights = run_in_mode(mode, pt.tfidf, make_text_frame(case["texts"]), **case["options"])
        assert pt.to_wide(weights).columns == ["doc", *case["terms"]]
    else:
        weights = run_in_mode(mode, pt.weigh, pt.from_matrix(case["counts"]), **case["options"])
    matrix = pt.to_wide(weights).drop("doc").to_numpy()
    np.testing.assert_array_equal(matrix.round(case["decimals"]), case["expected"])


# Python's regex semantics differ in these cases, and `fit` rejects an infinite idf immediately.
EXCLUDED_CASES = {
    *("pattern_single_letters", "pattern_bounded", "pattern_empty_matches", "pattern_dollar"),
    *("pattern_non_space", "pattern_ignorecase", "vocabulary_df0_unsmoothed_unused"),
}
ERROR_MESSAGES = {
    "no_documents": "there are no documents",
    "no_tokens": "finds none. A word needs at least two characters",
    "pattern_two_groups": "has 2 capture groups",
    "all_pruned": "min_df=2 with max_df=1.0 prunes all",
    "min_df_int_zero": "min_df.* at least 1, got 0",
    "vocabulary_df0_unsmoothed_used": "'zz', so its unsmoothed idf is infinite",
    "vocabulary_duplicate": "'aa' more than once",
}


@pytest.mark.parametrize(
    "case", [c for c in SKLEARN_CASES if c["name"] not in EXCLUDED_CASES], ids=lambda c: c["name"]
)
def test_model_matches_sklearn_on_edge_cases(case):
    def fit_and_transform():
        model = pt.fit(
            make_text_frame(case["fit"]), **convert_sklearn_parameters(get_case_parameters(case))
        )
        return model.transform(make_text_frame(case.get("transform", case["fit"])))

    if case.get("error"):
        with pytest.raises(ValueError, match=ERROR_MESSAGES[case["name"]]):
            fit_and_transform()
        return
    results = [fit_and_transform()]
    if "transform" not in case:
        results.append(
            pt.tfidf(
                make_text_frame(case["fit"]).lazy(),
                **convert_sklearn_parameters(get_case_parameters(case)),
            ).collect()
        )
    for weights in results:
        cells = {
            (d, t): w for d, t, w in weights.select("doc", "term", "weight").drop_nulls().rows()
        }
        assert cells == pytest.approx({(d, t): w for d, t, w in case["expected"]}, abs=1e-12)
