"""`SearchIndex`: kept columns, filters, explanations, frames of queries, updates and files."""

import io
import json
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import DATA, force_strategy, generate_sentences, make_one_shot_source, make_text_frame

import polars_tfidf as pt
from polars_tfidf._execution.kernels.words import fold_string
from polars_tfidf._search.queries import simplify_tokenizer

NOTES = pl.DataFrame(
    {
        "id": ["c", "a", "b", "d"],
        "year": [2021, 2019, None, 2024],
        "title": ["Tea", "Kettles", "Sweets", "Cups"],
        "text": ["green tea", "steel kettle for tea", "sweet green tea", "cups"],
    }
)
INDEX = pt.SearchIndex(NOTES, doc="id", keep=["year", "title"])
QUERIES = [*generate_sentences(8, seed=9, max_length=6), "the the fox", "zebra", None]
DEFAULT_WORDS = pt.Words(fold=True, cjk_pairs=True, min_length=1, split_identifiers=True)
YEAR = pl.col("year")
OTHER_SCRIPTS = [
    "ЁЛКИ и Straße",
    "ΟΔΟΣ Ж½Ж col·l l·l",
    "cafe\u0301 İzmir ﬁlter",
    "新款iPhone绿茶壳，茶",
    "ﾊﾟﾝ ㈱ 𠮷野家",
    "\u1100\u1161\u1102\u1161\u1103\u1161",
    "न\u093cया ि ทำ",
    "Été\r\nhiver",
    "getUserName имяФайла (Get) user_name",
]


def assert_equal(actual, expected):
    assert_frame_equal(actual, expected, rel_tol=1e-12, abs_tol=1e-12)


def serialize(index):
    index.save(file := io.BytesIO())
    return file.getvalue()


def save_and_load(index):
    return pt.SearchIndex.load(serialize(index))


def get_ids(hits):
    return hits["id"].to_list()


def test_index_repr_shows_weighting_options():
    assert repr(pt.SearchIndex(NOTES, doc="id", keep="year", tf="raw", min_df=2)) == (
        "SearchIndex(documents=4, terms=2, tf='raw', idf='lucene', norm=None, min_df=2, "
        "doc=['id'], keep=['year'])"
    )


@pytest.mark.parametrize("doc", [None, "id"])
def test_keep_reads_a_one_shot_source_once(doc):
    index = pt.SearchIndex(make_one_shot_source(NOTES), doc=doc, keep=["title", "id", "text"])
    hits = index.search("green")
    assert hits.select("id", "title", "text").equals(NOTES[[0, 2], ["id", "title", "text"]])
    assert hits.width == (6 if doc else 7)


def test_keep_requires_one_value_per_document():
    rows = pl.DataFrame({"id": [2, None, 2], "year": [1, 5, 1], "text": ["red", "red", "fox"]})
    hits = pt.SearchIndex(rows, doc="id", keep="year").search("red fox")
    assert hits.select("id", "year").rows() == [(2, 1), (None, 5)]
    with pytest.raises(ValueError, match="differ in the kept column 'text'"):
        pt.SearchIndex(rows, doc="id", keep=["year", "text"])


@pytest.mark.parametrize("options", [{}, pt.presets.SKLEARN], ids=["bm25", "cosine"])
@pytest.mark.parametrize("k", [1, 4, 600])
def test_search_filter_applies_before_top_k(k, options):
    frame = make_text_frame(generate_sentences(600) * 2).with_columns(
        year=pl.when(pl.row_index() > 9).then(7)
    )
    index = pt.SearchIndex(frame, keep="year", **options)
    condition = pl.col("doc") % YEAR == 3
    expected = index.search(QUERIES, 1200).filter(condition)
    expected = expected.with_columns(rank=(pl.row_index().over("query") + 1).cast(pl.UInt32))
    expected = expected.filter(pl.col("rank") <= k)
    assert_equal(index.search(QUERIES, k, filter=condition), expected)
    for query_index, query in enumerate(QUERIES):
        single = index.search([query], k, filter=condition)
        assert_equal(single.drop("query"), expected.filter(query=query_index).drop("query"))


@pytest.mark.parametrize("queries", ["tea", ["tea", "cups"], ["zebra", ""]])
def test_search_accepts_a_constant_filter(queries):
    all_hits = INDEX.search(queries, explain=True)
    assert INDEX.search(queries, filter=pl.lit(True), explain=True).equals(all_hits)
    for no_match in (pl.lit(False), pl.lit(None), pl.lit(None) < YEAR):
        assert_equal(INDEX.search(queries, filter=no_match, explain=True), all_hits.clear())


@pytest.mark.parametrize("options", [{}, pt.presets.SKLEARN, {"idf": "probabilistic"}], ids=str)
@pytest.mark.parametrize("queries", [QUERIES, "fox w3 fox the fox zebra"], ids=["many", "one"])
def test_explain_contributions_sum_to_score(queries, options):
    index = pt.SearchIndex(make_text_frame(generate_sentences()), **options)
    hits = index.search(queries, explain=True)
    assert_equal(hits.drop("terms"), index.search(queries))
    assert len(hits) > 5
    for score, terms in hits.select("score", "terms").rows():
        contributions = [term["score"] for term in terms]
        assert sum(contributions) == pytest.approx(score, rel=1e-12)
        assert contributions == sorted(contributions, reverse=True)
        assert len({term["term"] for term in terms}) == len(terms)


def test_explain_matches_single_term_scores():
    steel, tea = (INDEX.search(word).filter(id="a")["score"].item() for word in ("steel", "tea"))
    assert INDEX.search("tea Steel TEA cups", explain=True).filter(id="a").row(0)[-1] == [
        {"term": "steel", "score": pytest.approx(steel)},
        {"term": "tea", "score": pytest.approx(2 * tea)},
    ]


@pytest.mark.parametrize(
    "tokenizer",
    [
        None,
        pt.Words(lowercase=False),
        pt.Words(sklearn_exact=True, stop_words="english"),
        pt.Words(strip_accents="ascii", ngram_range=(1, 2)),
        pt.Words(stemmer="english", stop_words=["the"], ngram_range=(1, 2)),
        pt.Words(stop_words=["don't", "red"]),
        pt.Words(fold=True, cjk_pairs=True, stop_words=["l·l", "绿茶"], ngram_range=(1, 2)),
        pt.Words(fold=True, cjk_pairs=True, stemmer="russian"),
        pt.Words(fold=True, pattern=".+"),
        pt.Words(cjk_pairs=True),
        pt.Words(pattern=r"\S+"),
        pt.Chars(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("options", [{}, pt.presets.SKLEARN], ids=["bm25", "cosine"])
def test_search_single_query_matches_batch(tokenizer, options):
    every_character = " ".join(f"Ab{chr(n)}c{n} {chr(n)}" for n in range(128))
    texts = [
        every_character,
        "The foxes don't run",
        "",
        "zzz",
        *generate_sentences(5),
        *OTHER_SCRIPTS,
    ]
    index = pt.SearchIndex(make_text_frame(texts), tokenizer=tokenizer, **options)
    queries = [*texts, "zzzz aa"]
    batch = index.search(queries, explain=True)
    for query_index, query in enumerate(queries):
        single = index.search(query, explain=True)
        assert_equal(single.drop("query"), batch.filter(query=query_index).drop("query"))


def test_query_fast_paths_match_document_tokenization():
    characters = list(map(chr, [*range(0x3400), *range(0xFF00, 0xFFF0)]))
    words = pt.Words(fold=True, cjk_pairs=True)
    texts = [f"Ж{c}{c}Z {c}" for c in characters]
    folded = [text if (result := fold_string(text)) is None else result for text in texts]

    def list_terms(texts, tokenizer):
        return make_text_frame(texts).select(pt.expr.terms("text", tokenizer))

    assert list_terms(folded, words).equals(list_terms(texts, words))
    without_cjk = [text for text in texts if not simplify_tokenizer(words, text).cjk_pairs]
    assert len(without_cjk) > 10_000
    assert list_terms(without_cjk, words).equals(list_terms(without_cjk, pt.Words(fold=True)))


def test_search_returns_the_query_frame_columns():
    query_frame = pl.DataFrame(
        {"id": [7, 7, None], "^q$": ["cups", "zebra", "steel"], "query": "x"}
    )
    for queries in (query_frame, query_frame.lazy()):
        hits = INDEX.search(queries, text="^q$", filter=pl.col("id") != "c")
        assert hits.columns == ["id", "query", "id_right", "year", "title", "score", "rank"]
        assert hits.select("id", "id_right").rows() == [(7, "d"), (None, "a")]
    assert INDEX.search(query_frame.clear(), text="^q$").schema == hits.schema
    assert INDEX.search(query_frame[:, 1:2], text="^q$").equals(INDEX.search(query_frame["^q$"]))


@pytest.mark.parametrize("name", ["*", "^a$", "", "row", "term", "count", "key0", "size", "first"])
def test_index_accepts_any_column_name(name):
    for old, doc, keep in (("id", name, "year"), ("year", "id", name)):
        frame = NOTES.rename({old: name})
        index = pt.SearchIndex(frame[:3].lazy(), doc=doc, keep=keep).add(frame[2:]).remove(frame[0])
        expected = INDEX.remove("c").search("tea").drop("title").rename({old: name})
        assert save_and_load(index).search("tea").equals(expected)


WEIGHTING_OPTIONS = [
    {},
    *({"tf": tf, "norm": "l2"} for tf in ("raw", "binary", "sublinear", "frequency", "log1p")),
    *({"tf": tf, "min_df": 2} for tf in ("max", "augmented", "log_average")),
    *({"idf": idf} for idf in ("smooth", "unsmoothed", "classic", "shifted", "add_one", "log1p")),
    *({"idf": idf, "max_df": 0.6} for idf in ("max", "probabilistic", "robertson", None)),
    *({"norm": norm, "min_df": 0.1} for norm in ("l1", "max", pt.Pivoted())),
    {"norm": pt.Pivoted(), "log_base": 2},
    {"max_features": 12},
    {"max_features": 12, "tf": "binary"},
    {"vocabulary": ["the", "fox", "zebra", "w1", "and"], "norm": "l2"},
    {"tokenizer": pt.Words(ngram_range=(1, 2)), "min_df": 2},
]


@pytest.mark.parametrize(("seed", "options"), list(enumerate(WEIGHTING_OPTIONS)), ids=str)
def test_index_updates_match_a_rebuild(seed, options):
    generator = random.Random(seed)
    text = ["text", {"title": 3, "text": 1}, {"title": 0.5, "text": 1}][seed % 3]
    if options.get("tf") in ("sublinear", "log_average"):
        text = "text"
    keys = [None, *range(40)]

    def make_rows(n):
        texts = {name: generate_sentences(n, generator.random(), 12) for name in ("title", "text")}
        frame = pl.DataFrame({"id": pl.Series(generator.choices(keys, k=n), dtype=int), **texts})
        return frame.with_columns(year=pl.col("id") * generator.randrange(9))

    def build_index(frame):
        return pt.SearchIndex(frame, text, doc="id", keep="year", **options)

    with force_strategy(["in_memory", "streaming", "in_memory", "out_of_core"][seed % 4]):
        index = build_index(frame := make_rows(30))
        for step in generator.sample(["add", "add", "remove", "remove"], 4):
            changed = make_rows(7)
            frame = frame.join(changed, on="id", how="anti", nulls_equal=True)
            frame = pl.concat([frame, changed]) if step == "add" else frame
            index = index.add(changed) if step == "add" else index.remove(changed["id"].to_list())
            index = save_and_load(index) if generator.random() < 0.3 else index
    rebuilt = build_index(frame)
    assert repr(index) == repr(rebuilt)
    assert_equal(index.search(QUERIES, 99), rebuilt.search(QUERIES, 99))

    # The long table is an independent oracle for the index's document store.
    options = {"tokenizer": DEFAULT_WORDS, **pt.presets.BM25, **options}
    weights = pt.tfidf(frame, text, doc="id", **options).filter(pl.col("weight") > 0, term="fox")
    model = pt.fit(frame, text, doc="id", **options)
    factor = (
        1 if isinstance(options["tf"], pt.BM25) else model.transform(["fox"], "text")["weight"][0]
    )
    expected = weights.select("id", score=pl.col("weight") * factor).sort("id")
    assert_equal(index.search("fox", 99).select("id", "score").sort("id"), expected)


@pytest.mark.parametrize("mode", ["in_memory", "streaming"])
def test_save_is_deterministic(mode):
    with force_strategy(mode):
        updated = pt.SearchIndex(NOTES[2:], doc="id").add(NOTES[:2])
        assert serialize(updated) == serialize(pt.SearchIndex(NOTES.reverse(), doc="id"))


def test_updates_do_not_mutate_the_index():
    before = INDEX.search("tea")
    assert get_ids(INDEX.add(NOTES.with_columns(text=pl.lit("cups"))).search("tea")) == []
    assert get_ids(INDEX.remove(["a", "c", "nowhere"]).search("tea")) == ["b"]
    assert INDEX.search("tea").equals(before)
    assert INDEX.remove([]).add(NOTES.clear()).search("tea").equals(before)


def test_add_never_reuses_document_ids():
    index = save_and_load(pt.SearchIndex(make_text_frame(["red", "red", "red"])).remove([0, 2]))
    index = index.add(make_text_frame(["red", ""])).remove(4).add(make_text_frame(["red"]))
    assert index.search("red")["doc"].to_list() == [1, 3, 5]
    assert index.remove(range(6)).add(make_text_frame(["red"])).search("red")["doc"].to_list() == [
        6
    ]


@pytest.mark.parametrize("options", [{}, {"min_df": 2}, {"vocabulary": ["tea"]}], ids=str)
def test_remove_all_documents(options):
    index = pt.SearchIndex(NOTES, doc="id", keep="year", **options)
    expected = index.search("tea", explain=True)
    empty = save_and_load(index.remove(NOTES))
    for queries in ("tea", ["tea", "cups"]):
        assert_equal(empty.search(queries, filter=YEAR > 0, explain=True), expected.clear())
    assert_equal(empty.add(NOTES[0]).add(NOTES[1:]).search("tea", explain=True), expected)


KEYS = [
    pl.Series([3, None, 1], dtype=pl.Int8),
    pl.Series([2**64 - 1, None, 1], dtype=pl.UInt64),
    pl.Series([0.1, None, float("nan")], dtype=pl.Float32),
    pl.Series(["z", None, "y"], dtype=pl.Categorical),
    pl.Series(["z", None, "y"], dtype=pl.Enum(["z", "unused", "y"])),
    pl.Series([True, None, False]),
    pl.Series([b"z", None, b""]),
    pl.Series([date(2020, 1, 2), None, date(2020, 1, 1)]),
    pl.Series([datetime(2020, 1, 2), None, datetime(2020, 1, 1)], dtype=pl.Datetime("ms", "UTC")),
    pl.Series([Decimal("1.5"), None, Decimal(2)], dtype=pl.Decimal(5, 1)),
    pl.Series([[1, 2], None, []]),
    pl.Series([{"a": 1}, None, {"a": None}]),
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: str(key.dtype))
def test_index_supports_every_key_dtype(key):
    frame = pl.DataFrame({"id": key, "same": key, "text": ["red", "red fox", "red fox hen"]})
    index = save_and_load(pt.SearchIndex(frame[:2], doc="id", keep="same"))
    index = index.add(frame[2:])
    assert_equal(save_and_load(index).search("red").select("id", "same"), frame.drop("text"))
    assert len(index.add(frame).search("red")) == 3
    for row in range(3):
        for keys in ([key[row]], key[row : row + 1]):
            remaining = save_and_load(index.remove(keys)).add(frame[row]).remove(keys).search("red")
            assert repr(get_ids(remaining)) == repr(
                [k for i, k in enumerate(key.to_list()) if i != row]
            )


def test_remove_accepts_composite_keys():
    index = pt.SearchIndex(NOTES, doc=["id", "year"])
    for keys in (("b", None), [("b", None), ("a", 2021)], NOTES[2].lazy()):
        assert get_ids(index.remove(keys).search("tea")) == ["c", "a"]
    assert get_ids(index.remove(index.search("green")).search("tea")) == ["a"]


def test_add_widens_key_dtype_only_if_needed():
    index = pt.SearchIndex(make_text_frame(["red"]).with_columns(id=pl.lit(1, pl.Int8)), doc="id")
    for key, dtype in ((2, pl.Int8), (257, pl.Int64)):
        hits = index.add(pl.DataFrame({"id": [key], "text": "red"})).search("red")
        assert (get_ids(hits), hits["id"].dtype) == ([1, key], dtype)
    assert get_ids(index.remove(257).search("red")) == [1]


def test_add_needs_the_text_expression_after_load():
    text = pl.col("title") + " " + pl.col("text")
    expected = pt.SearchIndex(NOTES, text, doc="id").search("sweets tea")
    index = pt.SearchIndex(NOTES[:2], text, doc="id")
    assert_equal(pickle.loads(pickle.dumps(index)).add(NOTES[2:]).search("sweets tea"), expected)
    assert_equal(save_and_load(index).add(NOTES[2:], text).search("sweets tea"), expected)
    with pytest.raises(ValueError, match="Pass the same expression"):
        save_and_load(index).add(NOTES)


def test_index_supports_token_lists():
    index = pt.SearchIndex(pl.DataFrame({"text": [[1, 2], []]}))
    index = save_and_load(index.add(pl.DataFrame({"text": [[2, 3]]})).remove(0))
    assert index.search([[3, 1]], explain=True)["terms"][0][0]["term"] == 3
    assert all(index.search(no_match).is_empty() for no_match in ([], [[]], [None]))


def test_index_is_thread_safe():
    frame = make_text_frame(generate_sentences(200)).with_columns(year=pl.row_index())
    jobs = [
        lambda index: index.search("the fox", filter=YEAR > 50, explain=True),
        lambda index: index.search(QUERIES, explain=True),
        lambda index: index.add(frame[:5]).remove(7).search("café"),
        lambda index: save_and_load(index).search(QUERIES),
    ] * 4
    shared, private = (pt.SearchIndex(frame, keep="year") for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        for job, hits in zip(jobs, pool.map(lambda job: job(shared), jobs), strict=True):
            assert_equal(hits, job(private))


@pytest.mark.parametrize("replaces", [False, True])
def test_save_and_pickle_omit_removed_documents(replaces):
    def build_index(values):
        frame = pl.DataFrame({"id": range(len(values)), "text": values, "plain": values})
        category = pl.col("plain").cast(pl.Categorical)
        frame = frame.with_columns(category=category, nested=pl.struct(pl.concat_list(category)))
        return pt.SearchIndex(frame, doc="id", keep=frame.columns), frame

    (index, frame) = build_index(["red", "fox", "zzsecret_of_24_characters"])
    (clean, _) = build_index(["red", "fox"])
    index = index.add(frame[0].with_columns(id=2)) if replaces else index
    content = serialize(index.remove(2))
    assert b"zzsecret" not in content
    assert content == serialize(clean)
    pickled = pickle.dumps(index.remove(2))
    assert pickled == pickle.dumps(clean)
    assert b"polars_tfidf._" not in pickled


def test_load_rejects_corrupt_files(tmp_path):
    INDEX.save(path := tmp_path / "index.parquet")
    assert pt.SearchIndex.load(path).search("tea").equals(INDEX.search("tea"))
    assert json.loads(pl.read_parquet_metadata(path)["polars_tfidf"])["format_version"] == 2
    with pytest.raises(ValueError, match="holds a search index, not a model"):
        pt.Model.load(path)
    content = path.read_bytes()
    for damaged in (content[:-9], content[:40] + bytes([content[40] ^ 1]) + content[41:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"index\.parquet is (cut short|damaged)"):
            pt.SearchIndex.load(path)


def test_load_reads_format_1():
    # It was saved from NOTES with these arguments, and its scores are computed below.
    index = pt.SearchIndex.load(DATA / "search_index_v1.parquet")
    words = pt.Words(fold=True, cjk_pairs=True)
    fresh = pt.SearchIndex(NOTES, {"title": 2, "text": 1}, doc="id", keep="year", tokenizer=words)
    assert repr(index) == repr(fresh)
    assert_equal(index.add(NOTES[0]).search("tea"), fresh.search("tea"))
    # "Cups" counts 3 in a document of 3 terms, and the 4 documents have 18 tokens.
    score = math.log(1 + 3.5 / 1.5) * 3 / (3 + 1.5 * (0.25 + 0.75 * 3 / 4.5))
    assert index.search("CÚPS").rows() == [(0, "d", 2024, pytest.approx(score, rel=1e-12), 1)]


INVALID_CALLS = [
    (lambda: pt.SearchIndex(NOTES, keep="month"), ValueError, "no column 'month'"),
    (lambda: pt.SearchIndex(NOTES.rename({"year": "rank"}), keep="rank"), ValueError, "Rename it"),
    (
        lambda: pt.SearchIndex(NOTES.rename({"text": "doc"}), "doc", keep="doc"),
        ValueError,
        "Rename it",
    ),
    (lambda: INDEX.search("tea", filter=pl.col("text") == ""), ValueError, "named in keep="),
    (lambda: INDEX.search("tea", filter=YEAR), ValueError, "one Boolean"),
    (lambda: INDEX.search("tea", filter=YEAR.drop_nulls() > 1), ValueError, "one Boolean"),
    (lambda: INDEX.search("tea", filter="year > 1"), TypeError, "must be an expression"),
    (lambda: INDEX.search("tea", explain="yes"), TypeError, "True or False"),
    (lambda: INDEX.search("tea", 0), ValueError, "at least 1"),
    (lambda: INDEX.search("tea", text="text"), TypeError, "Omit `text`"),
    (lambda: INDEX.search(NOTES, text=YEAR), TypeError, "must be a column name"),
    (lambda: INDEX.search(NOTES, text="question"), ValueError, "no column 'question'"),
    (lambda: INDEX.search(NOTES, text="year"), TypeError, "must be a String"),
    (lambda: INDEX.search(NOTES.with_columns(score=1), text="text"), ValueError, "named 'score'"),
    (
        lambda: INDEX.search(NOTES.with_columns(id_right=1), text="text"),
        ValueError,
        "named 'id_right'",
    ),
    (
        lambda: INDEX.search(NOTES.with_columns(terms=1), text="text", explain=True),
        ValueError,
        "'terms'",
    ),
    (lambda: INDEX.add(NOTES.drop("year")), ValueError, "no column 'year'"),
    (lambda: INDEX.add(NOTES.with_columns(id=pl.row_index())), TypeError, "dtypes of 'id'"),
    (lambda: INDEX.add(NOTES.with_columns(year=pl.lit("x"))), TypeError, "dtypes of 'year'"),
    (
        lambda: pt.SearchIndex(NOTES).add(NOTES.with_columns(doc=1)),
        ValueError,
        "ignore the column 'doc'",
    ),
    (lambda: INDEX.remove([1]), TypeError, "dtypes of 'id'"),
    (lambda: INDEX.remove(["a", 1]), TypeError, "keys must be"),
    (lambda: INDEX.remove(NOTES.drop("id")), ValueError, "no column 'id'"),
    (lambda: pt.SearchIndex(NOTES, doc=["id", "year"]).remove(["a"]), TypeError, "list of tuples"),
]


@pytest.mark.parametrize(
    ("function", "error_type", "message"),
    INVALID_CALLS,
    ids=[message for *_, message in INVALID_CALLS],
)
def test_invalid_arguments_raise(function, error_type, message):
    with pytest.raises(error_type, match=message):
        function()


def test_save_preserves_enum_order(tmp_path):
    sizes = pl.Enum(["lo", "mid", "hi"])
    frame = pl.DataFrame({"id": [1, 2, 3], "text": "red", "size": sizes.categories.cast(sizes)})
    pt.SearchIndex(frame, doc="id", keep="size").remove(2).save(tmp_path / "index")
    loaded = pt.SearchIndex.load(tmp_path / "index")
    hits = loaded.add(frame[1]).search("red", filter=pl.col("size") > "lo")
    assert hits["id"].to_list() == [2, 3]
    assert get_ids(loaded.search("red", filter=pl.col("size") >= "mid")) == [3]
    with pytest.raises(ValueError, match="Enum of all the categories"):
        loaded.add(frame[1].with_columns(size=pl.lit("huge")))


@pytest.mark.parametrize(
    ("query", "texts", "expected"),
    [
        ("type 2 diabetes", ["type 1 diabetes", "type 2 diabetes"], [1, 0]),
        ("C++", ["Java developer", "C++ developer"], [1]),
        ("annual report", ["annual_report_2024.pdf", "other"], [0]),
        ("user name", ["getUserName", "other"], [0]),
        ("getusername", ["getUserName", "other"], [0]),
        ("水", ["我喜欢喝水和茶", "绿茶"], [0]),
        ("东京", ["北京以东", "东京都"], [1, 0]),
    ],
)
def test_search_defaults_find_short_words_and_identifier_parts(query, texts, expected):
    assert pt.SearchIndex(make_text_frame(texts)).search(query)["doc"].to_list() == expected


def test_search_reads_the_text_column_of_a_frame_by_default():
    assert_equal(INDEX.search(make_text_frame(["tea"])), INDEX.search("tea"))


@pytest.mark.parametrize(
    ("keys", "inexact_key"),
    [
        (
            pl.Series([datetime(2020, 1, 1, 11), datetime(2020, 1, 1, 12)]).dt.replace_time_zone(
                "Europe/Paris"
            ),
            datetime(2020, 1, 1, 11),
        ),
        (pl.Series([date(1970, 1, 2)]), 1),
        (pl.Series([date(2020, 1, 1)]), datetime(2020, 1, 1, 11)),
        (pl.Series([Decimal("1.10")]), Decimal("1.104")),
        (
            pl.Series([datetime(2020, 1, 1)]).dt.cast_time_unit("ms"),
            datetime(2020, 1, 1, 0, 0, 0, 7),
        ),
        (pl.Series([2.0**53]), 2**53 + 1),
        (pl.Series([[date(1970, 1, 2)]]), [1]),
    ],
    ids=str,
)
def test_remove_never_casts_a_key_lossily(keys, inexact_key):
    index = pt.SearchIndex(pl.DataFrame({"id": keys, "text": "red"}), doc="id")
    with pytest.raises(TypeError, match=r"exact values|dtypes of 'id'"):
        index.remove([inexact_key])
    assert len(index.remove([keys[0]]).search("red")) == len(keys) - 1


TEXT = pl.col("text")


@pytest.mark.parametrize("options", [{}, pt.presets.SKLEARN], ids=["bm25", "cosine"])
@pytest.mark.parametrize(
    "expression",
    [
        TEXT.str.replace_all("green", "verde"),
        (pl.col("title") + " " + TEXT).str.replace_all("green", "verde"),
        pl.concat_str("title", TEXT.str.replace_all("green", "verde"), separator=" "),
    ],
    ids=["one column", "outside a concatenation", "inside a concatenation"],
)
def test_search_applies_the_text_expression_to_queries(expression, options):
    rewritten = pt.SearchIndex(NOTES.with_columns(text=expression), doc="id", **options)
    expected = rewritten.search(["verde tea", "cups"])
    index = pt.SearchIndex(NOTES, expression, doc="id", **options)
    loaded = pt.SearchIndex.load(serialize(index), text=expression)
    for equivalent in (index, loaded, pickle.loads(pickle.dumps(index))):
        assert_equal(equivalent.search(["green tea", "cups"]), expected)
    with pytest.raises(ValueError, match=r"load\(path, text="):
        save_and_load(index).search("green")


def test_search_keeps_a_query_that_the_expression_cannot_read():
    frame = make_text_frame(['{"body": "red fox"}', '{"body": "hen"}'])
    decoded = TEXT.str.json_decode(pl.Struct({"body": pl.String})).struct.field("body")
    for expression in (TEXT.str.json_path_match("$.body"), decoded):
        hits = pt.SearchIndex(frame, expression).search(["hen", '{"body": "fox"}'])
        assert hits.select("query", "doc").rows() == [(0, 1), (1, 0)]


@pytest.mark.parametrize("expression", [TEXT.str.slice(5), TEXT.str.replace(r"^\w+ ", "")])
def test_search_keeps_terms_that_the_expression_cuts_off(expression):
    index = pt.SearchIndex(make_text_frame(["INFO disk full", "WARN memory leak"]), expression)
    assert index.search("memory usage")["doc"].to_list() == [1]
    with pytest.raises(ValueError, match="must be the expression"):
        pt.SearchIndex.load(serialize(index), text="text")


def test_search_splits_strings_with_the_text_expression():
    index = pt.SearchIndex(make_text_frame(["red fox", "hen"]), TEXT.str.split(" "))
    assert_equal(index.search("old hen"), index.search([["old", "hen"]]))
    assert index.search("old hen")["doc"].to_list() == [1]


@pytest.mark.parametrize("query", ["red Red red", "red Réd red"])
def test_weigh_queries_merges_repeated_terms(query):
    index = pt.SearchIndex(make_text_frame(["red fox"]))
    assert index._scorer.weigh_queries(pl.Series([query])).data.tolist() == [3]
