"""`fuzzy_join` with several columns, tied scores, `left_by` and `min_score="auto"`."""

import random
import string
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from support import assert_close, make_text_frame, make_unreadable_source

import polars_tfidf as pt
from polars_tfidf._similarity import top_k

TRIGRAMS = pt.Chars(within_words=True)
ADDRESS = "Unit 221B, Riverside Industrial Estate, Long Meadow Lane, Leeds LS12 4XE"
join_automatically = partial(pt.fuzzy_join, on="text", min_score="auto")


def make_records(rows, columns=("a", "b")):
    return pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row").with_row_index()


def make_texts(texts):
    return make_text_frame(texts).with_row_index()


def get_pairs(joined):
    return joined["index", "index_right"].rows()


def generate_records(row_count, generator, null_rate):
    """Draw from six words, so that equal texts, reordered words and tied scores are common."""
    words = ["red", "fox", "hen", "owl", "green", "forest"]

    def generate_text():
        if generator.random() < null_rate:
            return None
        text = " ".join(generator.sample(words, generator.randint(1, 2)))
        return text.upper() if generator.random() < 0.2 else text

    rows = [(generate_text(), generate_text(), generator.choice("xy")) for _ in range(row_count)]
    return make_records(rows, ("a", "b", "group"))


def compute_column_scores(left, right, name):
    """Return scikit-learn's cosine of each pair in one group, or 0.5 for a null."""
    scores = np.zeros((len(left), len(right)))
    for group in "xy":
        sides = [side.filter(group=group) for side in (left, right)]
        texts = pl.concat(sides)[name]
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))
        vectors = vectorizer.fit_transform(texts.fill_null("")).toarray()
        is_null = texts.is_null().to_numpy()
        cosines = np.where(is_null[:, None] | is_null, 0.5, vectors @ vectors.T)
        size = len(sides[0])
        scores[np.ix_(sides[0]["index"], sides[1]["index"])] = cosines[:size, size:]
    return scores


def rank_all_pairs(left, right, weights, scores, min_score):
    """Return the pairs by descending score, then equal texts first, then by row."""
    keys = []
    right_rows = right[list(weights)].rows()
    for i, left_row in enumerate(left[list(weights)].rows()):
        for j, right_row in enumerate(right_rows):
            score = round(scores[i, j], 10)
            if any(left_row) and any(right_row) and score >= (min_score or 1e-9):
                differs = str(left_row).lower() != str(right_row).lower()
                keys.append((-score, left_row != right_row, differs, i, j))
    return [key[-2:] for key in sorted(keys)]


@pytest.mark.parametrize("seed", range(12))
def test_fuzzy_join_columns_and_ties_equal_brute_force(seed, monkeypatch):
    monkeypatch.setattr(top_k, "_PASSES_TO_INDEX", 0)
    generator = random.Random(seed)
    left = generate_records(70, generator, [0, 0.3][seed % 2])
    right = generate_records(90, generator, [0, 0.3][seed // 2 % 2])
    weights = [{"a": 1, "b": 1}, {"a": 3, "b": 0.5}, {"a": 1}][seed % 3]
    min_score = [None, 0.6, 0.75, 0.9][seed // 3]
    column_scores = {name: compute_column_scores(left, right, name) for name in weights}
    scores = np.average(list(column_scores.values()), 0, list(weights.values()))
    ranked = rank_all_pairs(left, right, weights, scores, min_score)
    options = {"on": weights, "by": "group", "min_score": min_score, "tokenizer": TRIGRAMS}

    for k in (1, 3):
        joined = pt.fuzzy_join(left, right, k=k, **options)
        by_row = ([pair for pair in ranked if pair[0] == row][:k] for row in range(len(left)))
        assert get_pairs(joined) == [pair for pairs in by_row for pair in pairs] != []
        indices = (joined["index"], joined["index_right"])
        assert_close(joined["score"], scores[indices])
        for name in weights if len(weights) > 1 else ():
            assert_close(joined[f"score_{name}"], column_scores[name][indices])

    expected = {}
    for row, match in ranked:
        if row not in expected and match not in expected.values():
            expected[row] = match
    joined = pt.fuzzy_join(left, right, one_to_one=True, **options)
    assert get_pairs(joined) == sorted(expected.items())
    assert_close(joined["score"], scores[joined["index"], joined["index_right"]])


@pytest.mark.parametrize("one_to_one", [False, True])
@pytest.mark.parametrize("min_score", [None, "auto"])
@pytest.mark.parametrize(
    ("row", "candidates", "scores"),
    [
        (("London", "Paris"), [("Paris", "London"), ("London", "Paris")], (1, 1, 1)),
        (
            ("Acme Tools", ADDRESS),
            [("Zenith Bakery", ADDRESS), ("Acme Tools", None)],
            (0.75, 1, 0.5),
        ),
        (
            ("Acme Tools", ADDRESS),
            [("Zenith Bakery", ADDRESS), ("Acme Tools", " ")],
            (0.75, 1, 0.5),
        ),
        (("James Martin", "York"), [("Martin James", "York"), ("James Martin", "York")], (1, 1, 1)),
    ],
)
def test_fuzzy_join_compares_each_column(row, candidates, scores, min_score, one_to_one):
    tables = make_records([row]), make_records(candidates)
    joined = pt.fuzzy_join(*tables, on=["a", "b"], min_score=min_score, one_to_one=one_to_one)
    assert get_pairs(joined) == [(0, 1)]
    assert_close(joined["score", "score_a", "score_b"].row(0), scores)


@pytest.mark.parametrize("one_to_one", [False, True])
def test_fuzzy_join_null_values_are_not_equal(one_to_one):
    table = make_records([(None, "Leeds"), (None, None)])
    join = partial(pt.fuzzy_join, table, table, on=["a", "b"], one_to_one=one_to_one)
    assert join().is_empty()
    assert get_pairs(join(min_score=0.75)) == get_pairs(join(min_score=None)) == [(0, 0)]


@pytest.mark.parametrize("min_score", [0.8, "auto"])
def test_fuzzy_join_equal_text_wins_a_tie(min_score):
    right = make_texts(["Martin James"] * 20 + [" JAMES  MARTÍN.", "James Martin"])
    join = partial(pt.fuzzy_join, right=right, on="text", min_score=min_score)
    left = make_texts(["James Martin"])
    assert join(left, k=3)["index_right"].to_list() == [21, 20, 0]
    assert len(join(left, k=None)) == 22
    left = make_texts(["Martin, James", "james martin", "James Martin"])
    assert join(left, one_to_one=True)["index_right"].to_list() == [0, 20, 21]


def test_fuzzy_join_equal_token_list_wins_a_tie():
    right = pl.DataFrame({"text": [[2, 1], [1, 1, 2, 2], [1, 2]]}).with_row_index()
    for min_score in (0.8, "auto"):
        joined = pt.fuzzy_join(right, right, on="text", tokenizer=pt.Tokens(), min_score=min_score)
        assert joined["index_right"].to_list() == [0, 1, 2]


@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize("min_score", [0.8, "auto"])
def test_fuzzy_join_score_columns_in_schema(how, min_score):
    left = make_records([("Acme", "Leeds"), ("Zyxwv", "Bath")], ("^a$", "b"))
    right = make_records([("acme", "leeds")], ("score_^a$", "y"))
    left_on = ["^a$", pl.col("b").str.head(5).alias("town")]
    options = {"left_on": left_on, "right_on": ["score_^a$", "y"], "min_score": min_score}
    join = partial(pt.fuzzy_join, how=how, **options)
    joined = join(left, right)
    assert joined.columns[4:] == ["score_^a$_right", "y", "score", "score_^a$", "score_town"]
    assert joined["score_town"].to_list() == [1, None][: 1 + (how == "left")]
    assert join(left.lazy(), right.lazy()).collect().equals(joined)
    assert join(make_unreadable_source(left.schema), right).collect_schema() == joined.schema
    assert join(left.clear(), right).schema == join(left, right.clear()).schema == joined.schema


def test_fuzzy_join_takes_weights_from_either_side():
    tables = (
        make_records([("Acme", "Leeds", "x")], "abc"),
        make_records([("Acme", "York", "y")], "def"),
    )
    for left_on, right_on in (
        ({"a": 3, "c": 0, "b": 1}, ["d", "f", "e"]),
        (["a", "b"], {"d": 3, "e": 1}),
        ({"a": 3, "b": 1}, {"d": 0.3, "e": 0.1}),
    ):
        joined = pt.fuzzy_join(*tables, left_on=left_on, right_on=right_on, min_score=None)
        assert_close(joined.select("^score.*$").row(0), (0.75, 1, 0))


@pytest.mark.parametrize("min_score", [0.8, "auto"])
def test_fuzzy_join_pools_columns_against_one_text(min_score):
    left = make_records([("Ada", "Lovelace"), (None, "Hopper")])
    right = make_texts(["Hopper", "Lovelace Ada", "Ada Lovelace"])
    for left_on in (["a", "b"], pl.concat_str("a", "b", separator=" ", ignore_nulls=True)):
        joined = pt.fuzzy_join(left, right, left_on=left_on, right_on="text", min_score=min_score)
        assert joined.select("index_right", "^score.*$").rows() == [(2, 1), (0, 1)]


def test_fuzzy_join_model_weighs_each_column():
    right = make_records([("Paris", "London"), ("London Bridge", "Paris Nord")])
    left = make_records([("London", "Paris Est")])
    model = pt.fit(right, {"a": 3, "b": 1}, tokenizer=TRIGRAMS)
    joined = pt.fuzzy_join(left, right, model=model, min_score=None)
    scores = [
        pt.fuzzy_join(left, right[1], on=name, model=model, min_score=None)["score"].item()
        for name in "ab"
    ]
    assert_close(joined.select("^score.*$").row(0), [np.average(scores, weights=[3, 1]), *scores])


@pytest.mark.parametrize("fitted_side", [None, "left", "right"])
def test_fuzzy_join_left_by_and_right_by(fitted_side):
    left = pl.DataFrame({"text": "acme", "country": ["fr", None, "de"]}).with_row_index()
    right = pl.DataFrame({"text": "acme", "code": [None, "fr"], "country": 1}).with_row_index()
    models = {None: None, "left": pt.fit(left, by="country"), "right": pt.fit(right, by="code")}
    options = {"left_by": "country", "right_by": "code", "model": models[fitted_side]}
    joined = pt.fuzzy_join(left, right, on="text", **options)
    assert get_pairs(joined) == [(0, 1), (1, 0)]
    assert joined.columns[3:] == ["index_right", "text_right", "country_right", "score"]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"left_on": ["a", "b"], "right_on": ["a", "b", "c"]}, ValueError, "got 2 and 3"),
        ({"left_on": {"a": 2, "b": 1}, "right_on": {"a": 1, "b": 2}}, ValueError, "same weights"),
        ({"on": ["a", pl.col("a").str.head(3)]}, ValueError, "'score_a'.*alias"),
        ({"on": ["a", "c"]}, ValueError, "'score_c' has the name of a result column"),
        ({"on": {"a": 1, "b": -1}}, ValueError, "got -1"),
        ({"on": "a", "by": "b", "left_by": "b"}, TypeError, "both tables"),
        ({"on": "a", "right_by": "b"}, ValueError, "got None and 'b'"),
        ({"on": "a", "left_by": "b", "right_by": "x"}, ValueError, "right_by="),
        ({"on": "a", "min_score": "high"}, ValueError, "'auto'.*got 'high'"),
    ],
)
def test_fuzzy_join_invalid_columns_raise_before_collect(options, error_type, message):
    table = make_unreadable_source(pl.Schema(dict.fromkeys([*"abc", "score_c"], pl.String)))
    with pytest.raises(error_type, match=message):
        pt.fuzzy_join(table, table, **options)


def generate_names(count, seed):
    """Generate distinct firms that share a few generic words."""
    generator = random.Random(seed)
    words = ("".join(generator.choices(string.ascii_lowercase, k=9)) for _ in range(count))
    return [f"{word} {generator.choice(['trading', 'foods', 'motors'])} ltd" for word in words]


def misspell_name(name, index):
    return f"{name[:index]}{name[index + 1 :]}"


def test_fuzzy_join_auto_links_variants_and_rejects_other_names():
    names = generate_names(200, 0)
    variants = [misspell_name(name, index) for name in names[:10] for index in range(9)]
    left = make_texts(variants * 2 + generate_names(50, 1))
    right = make_texts(names)
    expected = [(row, row % 90 // 9) for row in range(180)]
    joined = join_automatically(left, right, k=3)
    assert get_pairs(joined) == expected
    assert_close(
        joined["score"], pt.fuzzy_join(left, right, on="text", min_score=None)["score"][:180]
    )
    assert len(pt.fuzzy_join(left, right, on="text")) < 180
    assert join_automatically(left, right, how="semi").equals(left[:180])
    assert join_automatically(left, right, how="anti").equals(left[180:])
    assert join_automatically(left[180:], right).is_empty()
    paired = join_automatically(left, right, one_to_one=True)
    assert paired["index_right"].to_list() == list(range(10))
    assert set(get_pairs(paired)) < set(expected)


def test_fuzzy_join_auto_lists_right_duplicates_and_variants():
    names = generate_names(30, 0)
    left = make_texts([misspell_name(name, 0) for name in names])
    copies = make_texts(names * 15)
    expected = [(row, row + 30 * copy) for row in range(30) for copy in range(15)]
    assert get_pairs(join_automatically(left, copies, k=None)) == expected
    assert get_pairs(join_automatically(left, copies)) == expected[::15]
    doubled = pl.concat([left, left]).with_columns(index=pl.row_index())
    assert join_automatically(doubled, copies, one_to_one=True)["index_right"].to_list() == [
        *range(60)
    ]
    variants = make_texts([f"{name} {letter}" for name in names for letter in "abcdefghijkl"])
    assert (join_automatically(left, variants)["index_right"] // 12).to_list() == list(range(30))


@pytest.mark.parametrize(
    ("text", "candidates", "expected"),
    [
        ("Jon Smith", ["John Smith"], [0]),
        ("Microsft", ["Apple", "Microsoft"], [1]),
        ("Acme Corp", ["Globex", "Acme Corporation"], [1]),
        ("Hilltop Tea Co", ["Hilltop Toys", "Hilltop Tea Co"], [1]),
        ("Globex Ltd", ["Acme Ltd"], []),
        ("Room 101", ["Room 102"], []),
        ("12 High Street, Leeds", ["14 High Street, Leeds"], []),
        ("Lumina Vista LCD TV KDL40V5100", ["Lumina Vista LCD TV KDL46V5100"], []),
        ("Initech Software Ltd", ["Initech Software"], [0]),
        (None, [None, "", "Acme"], []),
        ("Acme", [], []),
    ],
)
def test_fuzzy_join_auto_on_tiny_tables(text, candidates, expected):
    for options in ({"k": 2}, {"one_to_one": True}):
        joined = join_automatically(make_texts([text]), make_texts(candidates), **options)
        assert joined["index_right"].to_list() == expected


def test_fuzzy_join_auto_prefers_the_same_model_number():
    left = make_texts(["Lumina Cordless Telephone System - KXT1032"])
    right = make_texts(["Lumina Cordless Telephone KXT10320", "Lumina KX-T1032 Cordless Phone"])
    assert pt.fuzzy_join(left, right, on="text", min_score=None)["index_right"].item() == 0
    assert join_automatically(left, right)["index_right"].item() == 1


def test_fuzzy_join_auto_needs_support_from_the_columns():
    right = make_records([("Zenith Bakery", ADDRESS), ("Globex", "York"), ("Initech", "York")])
    left = make_records([("Acme Tools", ADDRESS), (None, "York"), ("Globex", "York")])
    assert get_pairs(join_automatically(left, right, on=["a", "b"])) == [(2, 1)]


def test_fuzzy_join_auto_ignores_an_uninformative_secondary_column():
    names = generate_names(100, 0)
    right = make_records(list(zip(names, generate_names(100, 1), strict=True)))
    left = make_records([(misspell_name(name, 4)[:8], "in stock") for name in names])
    expected = get_pairs(join_automatically(left, right, on="a"))
    assert len(expected) > 90
    assert get_pairs(join_automatically(left, right, on={"a": 3, "b": 2})) == expected


def test_fuzzy_join_auto_stays_within_blocks(capsys):
    left = make_records(
        [("Microsft", "x"), ("Microsft", "y"), ("Microsft", "z"), ("Microsft", "x")]
    )
    right = make_records([("Microsoft", "y"), ("Microsoft", "x"), ("Apple", "z")])
    joined = join_automatically(left, right, on="a", by="b", how="left", progress=True)
    assert joined["index_right"].to_list() == [1, 0, None, 1]
    assert "4.00/4.00" in capsys.readouterr().err.split("\r")[-1]


def test_fuzzy_join_auto_enforces_pair_limit():
    copies = make_texts(["red fox"] * 8000)
    with pytest.raises(ValueError, match="More than 50,000,000 pairs"):
        join_automatically(copies, copies, k=None)
    assert get_pairs(join_automatically(copies, copies, one_to_one=True))[-1] == (7999, 7999)
