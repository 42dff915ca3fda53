"""`near_duplicates` with `doc`, `model` and `reference`, and `similar` with `explain`."""

import random
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tfidf as pt
from polars_tfidf._similarity import linking
from polars_tfidf._similarity import reference as reference_module

OPTIONS = {
    "tokenizer": pt.Words(min_length=1, cjk_pairs=True, ngram_range=(1, 2)),
    "tf": "sublinear",
}
WORDS = [first + second + "ter" for first in "bcdfgh" for second in "aeiou"]
PASSAGE = " ".join(random.Random(0).choices(WORDS, k=90))


def make_frame(*texts, **columns):
    return pl.DataFrame({"text": texts, **columns}, schema_overrides={"text": pl.String})


def get_clusters(frame, **arguments):
    return pt.near_duplicates(frame, **arguments).lazy().collect()["cluster"].to_list()


def label_components(links, reference_count, row_count):
    """Return each new row's cluster, from pairs of an earlier row and a new row."""
    labels = list(range(row_count))
    for _ in range(row_count):
        for earlier, new in links:
            labels[new] = min(labels[earlier], labels[new])
            if earlier >= reference_count:
                labels[earlier] = labels[new]
    return labels[reference_count:]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(reference_module, "_ROWS_PER_BATCH", 25)
    monkeypatch.setattr(reference_module, "_CANDIDATE_BYTES", 1)
    monkeypatch.setattr(linking, "_PAIRS_PER_BLOCK", 20)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("seed", range(6))
def test_near_duplicates_reference_matches_brute_force(seed):
    generator = random.Random(seed)
    rows = pl.DataFrame(
        {
            "text": [
                " ".join(generator.choices(WORDS[:14], k=generator.randrange(5)))
                for _ in range(110)
            ],
            "site": generator.choices(["a", None], k=110),
        }
    )
    model = pt.fit(rows.head(8), by="site" if seed % 3 == 2 else None, tf="sublinear")
    weights = model.transform(rows, unknown="keep").drop_nulls("term")
    vectors = np.zeros((len(rows), len(WORDS)))
    for row, term, weight in weights.select("doc", "term", "weight").rows():
        vectors[row, WORDS.index(term)] = weight
    by = "site" if seed % 3 else None
    groups = rows["site"].to_list() if by else [0] * len(rows)
    links = [
        (earlier, new)
        for earlier, new in combinations(range(len(rows)), 2)
        if new >= 80 and groups[earlier] == groups[new] and vectors[earlier] @ vectors[new] >= 0.77
    ]
    rows = rows.lazy() if seed % 2 else rows
    actual = get_clusters(
        rows.tail(30), reference=rows.head(80), model=model, by=by, min_score=0.77
    )
    assert actual == label_components(links, 80, 110)
    assert min(actual) < 80 <= max(actual)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("seed", range(3))
def test_near_duplicates_model_links_depend_only_on_the_pair(seed):
    generator = random.Random(seed)
    fields = ["", "order 1 sent", "order 2 sent", "order 1 sent order 2 sent", "not", "in 2020"]
    base = PASSAGE[: (100, 288, 500)[seed]]
    texts = [f"{generator.choice(['', 'RT '])}{base} {field}" for field in fields]
    texts += generator.sample(texts, 2)
    model = pt.fit(make_frame(*texts), **OPTIONS)
    links = [
        (earlier, new)
        for earlier, new in combinations(range(len(texts)), 2)
        if get_clusters(make_frame(texts[earlier], texts[new]), model=model) == [0, 0]
    ]
    assert (1, 2) not in links
    assert get_clusters(make_frame(*texts), model=model) == label_components(links, 0, 8)
    actual = get_clusters(make_frame(*texts[3:]), model=model, reference=make_frame(*texts[:3]))
    assert actual == label_components([link for link in links if link[1] >= 3], 3, 8)


@pytest.mark.parametrize("options", [None, {}, OPTIONS, {"tokenizer": pt.Chars()}])
def test_near_duplicates_verifies_with_model_and_reference(options):
    earlier = make_frame("Room 1", "It is 5% off", f"{PASSAGE} order 17 sent", "Hall")
    new = make_frame("Room 2", "It is 5 off", f"{PASSAGE} order 52 sent", "room 1", None, "")
    model = None if options is None else pt.fit(earlier, **options)
    assert get_clusters(new, reference=earlier, model=model) == [4, 5, 6, 0, 8, 9]
    assert get_clusters(pl.concat([earlier, new]), model=model)[4:] == [4, 5, 6, 0, 8, 9]


def test_near_duplicates_model_links_long_copy_with_inserted_number():
    earlier = make_frame(f"{PASSAGE} order 17 sent")
    new = make_frame(f"Updated 10:30 {PASSAGE} order 17 sent")
    assert get_clusters(new, reference=earlier, model=pt.fit(earlier, **OPTIONS)) == [0]


@pytest.mark.parametrize("uses_model", [False, True])
@pytest.mark.parametrize("doc", [None, "id", ["site", "id"]])
def test_near_duplicates_keeps_clusters_of_earlier_runs(doc, uses_model, tmp_path):
    rows = make_frame(*["red fox", "Red fox", "hen", "owl", "red fox!", "Owl"], id=list("fedcba"))
    rows = rows.with_columns(pl.col("id").cast(pl.Categorical), site=7)
    arguments = {"doc": doc, "by": "site", "model": pt.fit(rows) if uses_model else None}
    expected = pt.near_duplicates(rows, **arguments)
    labels = rows.with_row_index().select(
        pl.struct(doc) if isinstance(doc, list) else doc or "index"
    )
    assert expected["cluster"].equals(labels.to_series()[[0, 0, 2, 3, 0, 3]], check_dtypes=True)
    pt.near_duplicates(rows[:3], **arguments)[1:].write_parquet(tmp_path / "earlier.parquet")
    for earlier in (pl.scan_parquet(tmp_path / "earlier.parquet"), rows[:3]):
        actual = pt.near_duplicates(rows[3:].lazy(), reference=earlier, **arguments)
        assert actual.collect_schema() == expected.schema
        assert_frame_equal(actual.collect(), expected[3:])


@pytest.mark.parametrize("uses_model", [False, True])
@pytest.mark.parametrize("doc", [None, "id"])
def test_near_duplicates_accepts_empty_frame_and_reference(doc, uses_model):
    rows = make_frame("red fox", "red fox", id=[0, 1])
    arguments = {"doc": doc, "model": pt.fit(rows) if uses_model else None}
    assert get_clusters(rows, reference=rows.clear(), **arguments) == [0, 0]
    assert get_clusters(rows.clear(), reference=rows, **arguments) == []


@pytest.mark.parametrize(
    "text",
    [{"text": 2, "^a$": 1}, pl.col("text").str.split(" "), pl.col("text").cast(pl.Categorical)],
)
def test_near_duplicates_reads_only_the_models_text_from_reference(text):
    rows = make_frame("old hen", "red fox", "red fox", "owl", **{"^a$": ["xx"] * 4})
    earlier = rows[:2].lazy().with_columns(unreadable=pl.col("text").cast(pl.Int64))
    assert get_clusters(rows[2:], reference=earlier, model=pt.fit(rows, text)) == [1, 3]


def test_near_duplicates_rejects_key_of_two_clusters():
    rows = make_frame("red fox", "red fox", "old hen", id=[1, 1, 1])
    assert get_clusters(rows[1:2], reference=rows[:1], doc="id") == [1]
    for frame, earlier in ((rows, None), (rows[2:], rows[:2])):
        with pytest.raises(ValueError, match="has the value 1 in rows that are not duplicates"):
            pt.near_duplicates(frame, reference=earlier, doc="id")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": ["red"]}, "`reference` must be a Polars frame"),
        ({"reference": pl.DataFrame({"body": ["red"]})}, "`reference` must have the columns"),
        ({"reference": make_frame("red"), "doc": "id"}, "the `doc` column 'id'"),
        ({"reference": make_frame("red", id=["a"]), "doc": "id"}, "dtypes of 'id'"),
        (
            {"reference": make_frame("red", cluster=["a"])},
            "'cluster' in `reference` must be UInt32",
        ),
        ({"reference": make_frame(None), "text": pl.col("text").drop_nulls()}, "for each row"),
        ({"model": pt.fit(make_frame("red")), "tf": "raw"}, "`model` already sets `tf`"),
    ],
)
def test_near_duplicates_invalid_reference_raises_before_collect(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.near_duplicates(make_frame("red", id=[1]).lazy(), **arguments)


@pytest.mark.parametrize("metric", ["cosine", "dot"])
@pytest.mark.parametrize("has_right", [False, True])
def test_similar_explain_lists_contributions(metric, has_right):
    rows = make_frame("owl", "red red fox", "fox red hen", "hen fox", "red fox", site=list("aaabb"))
    weights = pt.tfidf(rows, by="site", norm=None if metric == "dot" else "l2")
    right = weights.filter(pl.col("doc") > 1) if has_right else None
    arguments = {"by": "site", "metric": metric, "explain": True}
    query = pt.similar(weights.lazy(), right, **arguments)
    pairs = query.collect()
    assert len(pairs) >= 4
    assert_frame_equal(pairs, pt.similar(weights, right, **arguments))
    assert_frame_equal(pairs.drop("terms"), pt.similar(weights, right, by="site", metric=metric))
    assert pt.similar(weights.clear(), right, **arguments).schema == query.collect_schema()
    vectors = [dict(weights.filter(doc=doc)["term", "weight"].rows()) for doc in range(len(rows))]
    for doc, match, score, terms in pairs["doc", "doc_right", "score", "terms"].rows():
        shared = vectors[doc].keys() & vectors[match].keys()
        expected = {term: vectors[doc][term] * vectors[match][term] for term in shared}
        assert {entry["term"]: entry["score"] for entry in terms} == pytest.approx(expected)
        scores = [entry["score"] for entry in terms]
        assert scores == sorted(scores, reverse=True)
        assert sum(scores) == pytest.approx(score)


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Categorical])
def test_similar_explain_keeps_term_dtype(dtype):
    weights = pl.DataFrame({"doc": [0, 1], "term": "7", "weight": 1.0}).cast({"term": dtype})
    terms = pt.similar(weights.lazy(), explain=True).collect()["terms"]
    assert terms.dtype == pl.List(pl.Struct({"term": dtype, "score": pl.Float64}))
    assert terms.explode().struct.field("term").cast(pl.String).to_list() == ["7", "7"]
