import random
import re
from functools import partial

import numpy as np
import polars as pl
import pytest
import sparse_dot_topn
from sklearn.feature_extraction.text import TfidfVectorizer
from support import assert_close, generate_sentences, make_text_frame, make_unreadable_source

import polars_tfidf as pt
from polars_tfidf._similarity import top_k

TRIGRAMS = pt.Chars(within_words=True)
SKLEARN_TRIGRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3)}
WORDS = pt.Words()
NOTICE = "The harbour bridge is closed to all traffic until Monday morning because of high winds"
WEIGHTING_OPTIONS = [
    *(options for name, options in vars(pt.presets).items() if name.isupper()),
    *({"norm": norm} for norm in ("l1", "max", None, pt.Pivoted())),
    *({"idf": idf} for idf in ("probabilistic", "robertson", "max")),
]
PRUNING_OPTIONS = [
    {"min_df": 3},
    {"min_df": 0.6},
    {"max_features": 4},
    {"vocabulary": ["acm", "cme"]},
]


def make_indexed_frame(texts):
    return make_text_frame(texts).with_row_index()


def compute_scores(left, right, **options):
    """Return scikit-learn's cosines, and priorities that break a tie in favor of equal texts."""
    vectors = TfidfVectorizer(**options).fit_transform(left + right)
    scores = (vectors[: len(left)] @ vectors[len(left) :].T).toarray()
    priorities = scores.round(10)
    is_same_vector = priorities == 1
    for normalize in (str, lambda text: re.sub(r"\W", "", text.lower())):
        left_texts, right_texts = (np.array(list(map(normalize, side))) for side in (left, right))
        priorities += is_same_vector & (left_texts[:, None] == right_texts)
    return scores, priorities


def match_greedily(priorities, min_score):
    pairs = []
    while priorities.max() >= (min_score or 1e-9):
        row, column = np.unravel_index(priorities.argmax(), priorities.shape)
        pairs.append((row, column))
        priorities[row] = 0
        priorities[:, column] = 0
    return sorted(pairs)


@pytest.mark.parametrize(("k", "min_score"), [(1, 0.8), (3, 0.4), (2, None), (30, 1.0)])
def test_fuzzy_join_equals_brute_force(k, min_score):
    left_texts = generate_sentences(300, 1, max_length=4)
    right_texts = generate_sentences(700, 2, max_length=4)
    scores, priorities = compute_scores(left_texts, right_texts, **SKLEARN_TRIGRAMS)
    expected = [
        (row, column)
        for row, columns in enumerate(np.argsort(-priorities, kind="stable")[:, :k])
        for column in columns
        if priorities[row, column] >= (min_score or 1e-9)
    ]
    tables = map(make_indexed_frame, (left_texts, right_texts))
    joined = pt.fuzzy_join(*tables, on="text", k=k, min_score=min_score, tokenizer=TRIGRAMS)
    assert joined["index", "index_right"].rows() == expected
    assert_close(joined["score"], scores[joined["index"], joined["index_right"]])


def test_fuzzy_join_uses_document_frequencies_of_both_tables():
    assert pt.fuzzy_join(
        make_text_frame(["acme zyxwv"]), make_text_frame(["acme"]), left_on="text"
    ).is_empty()


@pytest.mark.parametrize("options", [*WEIGHTING_OPTIONS, *PRUNING_OPTIONS, {"max_df": 1}], ids=str)
def test_fuzzy_join_equal_texts_score_one_for_every_weighting(options):
    for others in ([], ["Globex"], ["Acme Corp Ltd"], ["", None]):
        right = make_text_frame([*others, "ACME  corp"])
        joined = pt.fuzzy_join(make_text_frame(["Acme Corp"]), right, left_on="text", **options)
        assert joined.rows() == [("Acme Corp", "ACME  corp", 1)]


def test_fuzzy_join_zero_weight_texts_match_only_equal_texts_in_group():
    left = pl.DataFrame({"g": [1, 2, 3], "text": [[7, 8], [7, 8], []]})
    right = pl.DataFrame({"g": [2, 1, 1, 3], "text": [[8, 7], [7, 8, 8], [7, 8], []]})
    options = {"tokenizer": pt.Tokens(), "idf": "classic", "min_score": None, "k": 9}
    joined = pt.fuzzy_join(left, right, left_on="text", by="g", **options)
    assert joined.rows() == [(1, [7, 8], [7, 8], 1), (2, [7, 8], [8, 7], 1)]


@pytest.mark.parametrize("limit", PRUNING_OPTIONS, ids=str)
def test_fuzzy_join_pruning_never_increases_score(limit):
    tables = make_text_frame(["Acme Zyxwv"]), make_text_frame(["Acme", "Acme Qjkpb"])
    join = partial(pt.fuzzy_join, *tables, left_on="text", k=2, min_score=None)
    pruned = join(**limit)["score"]
    unpruned = join()["score"]
    assert len(pruned) == 2
    assert (pruned <= unpruned + 1e-12).all()


def test_fuzzy_join_ignores_terms_above_max_df():
    right = make_text_frame(["Acme", "Globex Ltd", "Initech Ltd"])
    joined = pt.fuzzy_join(make_text_frame(["Acme Ltd"]), right, left_on="text", max_df=2)
    assert joined.rows() == [("Acme Ltd", "Acme", 1)]


def test_fuzzy_join_blank_short_and_equal_names():
    names = make_text_frame([None, "", " ", "a", "b", "Müller & Söhne GmbH"])
    variants = make_text_frame(["", None, "A", "ab", " MU\u0308LLER &\xa0So\u0308hne GmbH\r\n"])
    joined = pt.fuzzy_join(names, variants, left_on="text", how="left", min_score=1.0, k=3)
    assert joined["text"].equals(names["text"])
    assert joined["text_right"].to_list() == [None, None, None, "A", None, variants["text"][-1]]
    assert joined["score"].to_list() == [None, None, None, 1, None, 1]


@pytest.mark.parametrize("how", ["inner", "left"])
def test_fuzzy_join_columns_blocks_and_laziness(how):
    left = pl.DataFrame({"": [1, 2, 3], "*": ["us", None, "de"], "name": "acme", "name_right": 0})
    right = pl.DataFrame(
        {"*": pl.Series([None, "us"], dtype=pl.Categorical), "name": "acme", "score": [7, 8]}
    )
    arguments = {"left_on": "name", "by": "*", "how": how}
    joined = pt.fuzzy_join(left, right, **arguments)
    assert joined.columns == [
        "",
        "*",
        "name",
        "name_right",
        "name_right_right",
        "score_right",
        "score",
    ]
    assert joined["score_right"].to_list() == [8, 7, None][: 2 + (how == "left")]
    assert pt.fuzzy_join(left.lazy(), right.lazy(), **arguments).collect().equals(joined)
    assert (
        pt.fuzzy_join(
            make_unreadable_source(left.schema), make_unreadable_source(right.schema), **arguments
        ).collect_schema()
        == joined.schema
    )
    assert pt.fuzzy_join(left.clear(), right, **arguments).schema == joined.schema
    assert len(pt.fuzzy_join(left, right.clear(), **arguments)) == 3 * (how == "left")


@pytest.mark.parametrize("min_score", [None, 0.3, 0.7])
@pytest.mark.parametrize("copy_count", [0, 60])
def test_fuzzy_join_one_to_one_equals_greedy_matching(min_score, copy_count):
    left_rows = generate_sentences(150, 1, max_length=4) + ["red fox hen"] * copy_count
    right_rows = generate_sentences(120, 2, max_length=4) + [
        f"red fox hen n{i}" for i in range(copy_count)
    ]
    priorities = compute_scores(left_rows, right_rows, **SKLEARN_TRIGRAMS)[1]
    expected = match_greedily(priorities, min_score)
    options = {"min_score": min_score, "one_to_one": True, "tokenizer": TRIGRAMS}
    join = partial(
        pt.fuzzy_join,
        make_indexed_frame(left_rows),
        make_indexed_frame(right_rows),
        on="text",
        **options,
    )
    assert join()["index", "index_right"].rows() == expected
    assert join(how="semi")["index"].to_list() == [row for row, _ in expected]


@pytest.mark.parametrize("one_to_one", [False, True])
def test_fuzzy_join_semi_and_anti_partition_left_rows(one_to_one):
    left = pl.DataFrame({"text": ["acme", None, "globex"], "score": 1})
    right = make_text_frame(["acme"] * 2)
    for how, rows in (("semi", [0]), ("anti", [1, 2])):
        join = partial(pt.fuzzy_join, on="text", how=how, one_to_one=one_to_one)
        assert join(left, right).equals(left[rows])
        assert join(left.lazy(), right).collect().equals(left[rows])
        assert join(left.clear(), right).equals(left.clear())
        assert len(join(left, right.clear())) == 3 * (how == "anti")


def test_fuzzy_join_ignores_accents_and_punctuation():
    joined = pt.fuzzy_join(
        make_text_frame(["Müller, Inc."]), make_text_frame(["muller inc"]), on="text"
    )
    assert joined["score"].to_list() == [1]


def test_fuzzy_join_applies_suffix():
    table = pl.DataFrame({"text": "acme", "id": [1]})
    joined = pt.fuzzy_join(table, table, on="text", suffix="_b")
    assert joined.columns == ["text", "id", "text_b", "id_b", "score"]


@pytest.mark.parametrize(("right_on", "repeats"), [({"b": 3}, (0, 3)), ("a", (1, 0))])
def test_fuzzy_join_pooled_column_weight_multiplies_counts(right_on, repeats):
    left, right = (
        pl.DataFrame({"a": generate_sentences(30, s), "b": generate_sentences(30, s + 1)})
        for s in (1, 3)
    )

    def repeat_columns(frame, a, b):
        return frame.with_columns(all=pl.concat_str(["a"] * a + ["b"] * b, separator=" "))

    left = repeat_columns(left, 3, 1)
    right = repeat_columns(right, *repeats)
    join = partial(pt.fuzzy_join, left, right, k=2, min_score=0.1)
    joined = join(left_on={"a": 3, "b": 1}, right_on=right_on)
    expected = join(on="all")
    assert joined.drop("score").equals(expected.drop("score"))
    assert_close(joined["score"], expected["score"])


@pytest.mark.parametrize("options", [{}, {"min_df": 2}, pt.presets.BM25], ids=str)
def test_fuzzy_join_model_scores_are_independent_of_batch(options):
    right = make_indexed_frame(generate_sentences(80, 2, max_length=4))
    left = make_indexed_frame(
        [f"{text} zyx{i % 3}" for i, text in enumerate(generate_sentences(8, 1))]
    )
    model = pt.fit(right, tokenizer=TRIGRAMS, **options)
    join = partial(pt.fuzzy_join, right=right, model=model, min_score=None, k=2)
    single_batch = join(left)
    row_batches = pl.concat(map(join, left.iter_slices(1)))
    assert single_batch.drop("score").equals(row_batches.drop("score"))
    assert_close(single_batch["score"], row_batches["score"])
    left_rows, right_rows = (model.transform(side, unknown="keep") for side in (left, right))
    assert_close(single_batch["score"], pt.similar(left_rows, right_rows, k=2)["score"])


def test_fuzzy_join_model_scores_out_of_vocabulary_terms():
    model = pt.fit(make_text_frame(["Acme", "Globex"]), tokenizer=TRIGRAMS)
    left = make_text_frame(["Acme Zyxwv", "Qjkpb"])
    right = make_text_frame(["Acme", "qjkpb"])
    joined = pt.fuzzy_join(left, right, model=model, min_score=None)
    assert_close(joined["score"], [2 / 3, 1])  # Four of nine trigrams, all with one idf.


def test_fuzzy_join_combines_model_groups_with_by():
    table = pl.DataFrame({"g": [1, 1, 2, 2], "h": ["a", "b"] * 2, "text": "acme"}).with_row_index()
    for model_by, by, expected in (
        (None, "h", [0, 1, 0, 1]),
        ("g", None, [0, 0, 2, 2]),
        ("g", "h", [0, 1, 2, 3]),
    ):
        joined = pt.fuzzy_join(table, table, by=by, model=pt.fit(table, by=model_by))
        assert joined["index_right"].to_list() == expected


def test_fuzzy_join_one_to_one_ties_proportional_counts():
    left = pl.DataFrame({"text": ["green tea leaves " * n for n in (7, 3, 5, 1)]}).with_row_index()
    for count, expected in ((2, 0), (4, 0), (9, 0), (5, 2), (1, 3)):
        right = make_text_frame(["green tea leaves " * count])
        joined = pt.fuzzy_join(left, right, on="text", one_to_one=True)
        assert joined["index"].to_list() == [expected]


@pytest.mark.parametrize(
    ("left_suffix", "right_suffix"), [("", " x"), ("", " {:04}"), (" {:04}", "")]
)
def test_fuzzy_join_one_to_one_is_linear_in_copies(left_suffix, right_suffix, monkeypatch):
    monkeypatch.setattr(top_k, "MAX_PAIRS", 20_000)
    left, right = (
        make_indexed_frame([NOTICE + suffix.format(index) for index in range(10_000)])
        for suffix in (left_suffix, right_suffix)
    )
    options = {"tokenizer": pt.Words(pattern=r"\w+"), "min_score": 0.3}
    joined = pt.fuzzy_join(left, right, on="text", one_to_one=True, **options)
    assert joined["index"].to_list() == joined["index_right"].to_list() == list(range(10_000))


@pytest.mark.parametrize("seed", range(12))
def test_fuzzy_join_one_to_one_breaks_ties_between_copies_by_row(seed):
    generator = random.Random(seed)
    words = [f"w{index}" for index in range(6 + seed)]
    left, right = (
        [" ".join(generator.sample(words, length)) for _ in range(120)]
        for length in (1 + seed % 3, 2)
    )
    expected = match_greedily(compute_scores(left, right, use_idf=False)[1], None)
    options = {"min_score": None, "tokenizer": WORDS, "idf": None, "one_to_one": True}
    joined = pt.fuzzy_join(
        make_indexed_frame(left), make_indexed_frame(right), on="text", **options
    )
    assert joined["index", "index_right"].rows() == expected


def test_fuzzy_join_uses_one_thread_without_openmp(monkeypatch):
    monkeypatch.setattr(sparse_dot_topn, "_has_openmp_support", False)
    monkeypatch.setattr(sparse_dot_topn.api._core, "_has_openmp_support", False)
    table = make_text_frame(["red fox", "old hen"])
    assert pt.fuzzy_join(table, table, on="text")["score"].to_list() == [1, 1]


def test_fuzzy_join_keeps_separated_numbers_apart():
    left = make_text_frame(["Route 12-3"])
    joined = pt.fuzzy_join(left, make_text_frame(["Route 123"]), on="text", min_score=None)
    assert joined["score"].item() < 1
