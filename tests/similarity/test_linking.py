import random

import numpy as np
import polars as pl
import pytest
import sparse_dot_topn
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from support import (
    ENGINES,
    generate_sentences,
    make_text_frame,
    make_unreadable_source,
    to_dense,
)

import polars_tfidf as pt
from polars_tfidf._similarity import clustering, prefix_filter, top_k

TRIGRAMS = pt.Chars(within_words=True)
WORDS = pt.Words()
NOTICE = "The harbour bridge is closed to all traffic until Monday morning because of high winds"


def compute_cosines(texts, **options):
    vectors = TfidfVectorizer(**options).fit_transform(texts)
    return (vectors @ vectors.T).toarray().round(10)


def find_reference_clusters(scores, min_score):
    labels = connected_components(csr_matrix(scores >= min_score))[1].tolist()
    return [labels.index(label) for label in labels]


def make_indexed_frame(texts):
    return make_text_frame(texts).with_row_index()


@pytest.fixture
def multiplications(monkeypatch):
    multiply = sparse_dot_topn.sp_matmul_topn
    counts = []

    def count_multiplications(queries, postings, *args, **options):
        counts.append(np.diff(postings.indptr)[queries.indices].sum())
        return multiply(queries, postings, *args, **options)

    monkeypatch.setattr(sparse_dot_topn, "sp_matmul_topn", count_multiplications)
    return counts


@pytest.mark.parametrize("min_score", [0.2, 0.5, 0.7, 0.8, 0.9, 1.0])
@pytest.mark.parametrize("binary", [False, True])  # Binary weights score exactly the threshold.
def test_near_duplicates_matches_connected_components(min_score, binary, monkeypatch):
    monkeypatch.setattr(clustering, "_WORK_PER_ENTRY", 3)
    monkeypatch.setattr(clustering, "_MIN_WORK", 1)
    monkeypatch.setattr(prefix_filter, "_ROWS_PER_TILE", 200)
    texts = generate_sentences(600, max_length=12)
    options = {"tf": "binary", "idf": None} if binary else {"tf": "raw"}
    scores = compute_cosines(texts, binary=binary, use_idf=not binary)
    result = pt.near_duplicates(
        make_text_frame(texts), min_score=min_score, tokenizer=WORDS, **options
    )
    assert result["cluster"].to_list() == find_reference_clusters(scores, min_score)


@pytest.mark.parametrize("seed", range(4))
def test_prefix_filter_is_exact_for_any_signs_and_norms(seed, monkeypatch):
    monkeypatch.setattr(prefix_filter, "_ENTRIES_PER_BLOCK", 500)
    monkeypatch.setattr(prefix_filter, "_ROWS_PER_TILE", 100)
    monkeypatch.setattr(prefix_filter, "_BANDS", 2)
    monkeypatch.setattr(top_k, "_PASSES_TO_INDEX", 0)
    generator = np.random.default_rng(seed)
    bases = generator.random((40, 90)) * (generator.random((40, 90)) < 0.08)
    bases *= generator.choice([-1, 1], 90)
    vectors = bases[generator.integers(40, size=500)] * generator.lognormal(0, 0.5, (500, 90))
    norms = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    vectors *= generator.uniform(0.8, 1, (500, 1)) / norms
    queries = vectors[:200] * 10.0**seed
    vectors = vectors[200:]
    for min_score in np.array([0.6, 0.7, 0.85]) * 10**seed:
        result = top_k.TopKIndex(csr_matrix(vectors)).find_top_k(
            csr_matrix(queries), 999, min_score
        )
        expected = np.argwhere(queries @ vectors.T >= min_score).tolist()
        assert sorted(map(list, result["query", "match"].rows())) == expected != []


@pytest.mark.parametrize("engine", ENGINES)
def test_near_duplicates_handles_groups_empty_texts_and_lazy_frames(engine):
    texts = ["Red fox", None, "", "red  FOX\r\n", "red fox", "", None, "red fox"]
    frame = pl.DataFrame({"*": texts, "doc": 7, "": [1, 1, 1, None, 1, 1, 1, None]})
    result = pt.near_duplicates(frame, "*", by="")
    assert result.equals(frame.with_columns(cluster=pl.Series([0, 1, 2, 3, 0, 5, 6, 3])))
    lazy = pt.near_duplicates(frame.lazy(), "*", by="")
    assert lazy.tail(4).collect(engine=engine).equals(result.tail(4))
    assert (
        pt.near_duplicates(make_unreadable_source(frame.schema), "*").collect_schema()
        == result.schema
    )
    assert pt.near_duplicates(frame.clear(), "*").schema == result.schema
    assert pt.near_duplicates(frame[1:3], "*")["cluster"].to_list() == [0, 1]


def test_near_duplicates_applies_column_weights_and_pruned_terms():
    frame = pl.DataFrame({"a": ["red fox"] * 2, "b": ["north", "south"]})
    for text, options, expected in (
        (["a", "b"], {}, [0, 1]),
        ({"a": 9, "b": 1}, {}, [0, 0]),
        (["a", "b"], {"min_df": 2}, [0, 1]),
        ("a", {"idf": "classic"}, [0, 0]),
    ):
        assert pt.near_duplicates(frame, text, **options)["cluster"].to_list() == expected


@pytest.mark.parametrize(("words", "cluster_count"), [(0, 1), (400, 1), (100, 6000)])
def test_near_duplicates_work_is_linear_in_cluster_size(words, cluster_count, multiplications):
    """With 100 shared words, each pair scores just below `min_score`."""
    shared = " ".join(f"w{i}" for i in range(words // 20) for _ in range(7))
    texts = [f"{shared} id{i if words else 0}" for i in range(6000)]
    options = {"min_score": 0.9 if words != 100 else 0.85, "tokenizer": WORDS, "tf": "raw"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clustering, "_MIN_WORK", 1)
        assert (
            pt.near_duplicates(make_text_frame(texts), **options)["cluster"].n_unique()
            == cluster_count
        )
    assert sum(multiplications) < 6000**2 / 4


def test_similar_returns_all_pairs_above_min_score():
    weights = pt.tfidf(make_text_frame(generate_sentences(400, max_length=4)))
    scores = cosine_similarity(to_dense(weights)).round(10) - np.eye(400)
    result = pt.similar(weights, k=None, min_score=0.6)
    assert (
        sorted(map(list, result["doc", "doc_right"].rows())) == np.argwhere(scores >= 0.6).tolist()
    )
    assert result["rank"].max() > 10


def test_similar_and_fuzzy_join_enforce_pair_limit():
    copies = make_text_frame(["red fox"] * 8000)
    for call in (
        lambda: pt.similar(pt.tfidf(copies), k=None, min_score=0.9),
        lambda: pt.similar(pt.tfidf(copies), k=10**6),
        lambda: pt.fuzzy_join(copies, copies, on="text", k=None),
    ):
        with pytest.raises(ValueError, match="More than 50,000,000 pairs"):
            call()
    assert len(pt.fuzzy_join(copies, copies, on="text", k=None, how="semi")) == 8000
    paired = pt.fuzzy_join(*[copies.with_row_index()] * 2, on="text", one_to_one=True)
    assert paired["index_right"].to_list() == list(range(8000))


@pytest.mark.parametrize(
    "call",
    [
        lambda t: pt.near_duplicates(t, progress=True),
        lambda t: pt.fuzzy_join(t, t, on="text", progress=True),
        lambda t: pt.fuzzy_join(t, t[:9], on="text", one_to_one=True, progress=True),
    ],
)
def test_linking_progress_bar_counts_every_row(call, capsys):
    call(make_text_frame(generate_sentences(200, max_length=3)))
    assert "200/200" in capsys.readouterr().err.split("\r")[-1]


def fit_model(**options):
    return pt.fit(make_text_frame(["red fox", "red hen"]), **options)


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda t: pt.fuzzy_join(t, t), TypeError, "on="),
        (lambda t: pt.fuzzy_join(t, t, on="text", right_on="text"), TypeError, "both tables"),
        (lambda t: pt.fuzzy_join(t, t.rename({"text": "x"}), on="text"), ValueError, "right_on="),
        (lambda t: pt.fuzzy_join(t, t, on="text", suffix=""), ValueError, "suffix"),
        (lambda t: pt.fuzzy_join(t, t, on="text", min_score=80), ValueError, "0.8"),
        (lambda t: pt.fuzzy_join(t, t, on="text", one_to_one=True, k=2), ValueError, "k=2"),
        (lambda t: pt.fuzzy_join(t, t, on="text", one_to_one="yes"), TypeError, "True or False"),
        (lambda t: pt.fuzzy_join(t, t, on="text", k=None, min_score=None), ValueError, "min_score"),
        (lambda t: pt.fuzzy_join(t, t, model="model.parquet"), TypeError, "Model.load"),
        (lambda t: pt.fuzzy_join(t, t, model=fit_model(), tf="binary"), TypeError, "pt.fit"),
        (lambda t: pt.fuzzy_join(t, t, model=fit_model(), tokenizer=TRIGRAMS), TypeError, "pt.fit"),
        (lambda t: pt.fuzzy_join(t, t, model=fit_model(max_df=1)), ValueError, "max_df"),
        (lambda t: pt.similar(pt.tfidf(t), k=None), ValueError, "min_score"),
        (lambda t: pt.near_duplicates(t, min_score=0), ValueError, "min_score"),
        (lambda t: pt.near_duplicates(t, min_score=None), ValueError, "min_score"),
        (lambda t: pt.near_duplicates(t, min_score="high"), ValueError, "min_score"),
        (lambda t: pt.near_duplicates(t, "body"), ValueError, "body"),
        (lambda t: pt.near_duplicates(t, progress=1), TypeError, "True or False"),
        (lambda t: pt.near_duplicates(t.with_columns(cluster=1)), ValueError, "Rename"),
    ],
)
def test_linking_invalid_arguments_raise_before_collect(call, error_type, message):
    with pytest.raises(error_type, match=message) as raised:
        call(make_unreadable_source(pl.Schema({"text": pl.String})))
    assert raised.type is error_type


def find_clusters(texts, **options):
    return pt.near_duplicates(pl.DataFrame({"text": texts}), **options)["cluster"].to_list()


def generate_prose(word_count, seed):
    """Draw words from one Zipf distribution, so that frequent words dominate every text."""
    ranks = range(1, 5000)
    to_letters = str.maketrans("0123456789", "abcdefghij")
    words = [f"w{rank}".translate(to_letters) for rank in ranks]
    return random.Random(seed).choices(words, [1 / rank for rank in ranks], k=word_count)


@pytest.mark.parametrize(("row_count", "word_count"), [(2, 30_000), (3, 2000), (17, 2000)])
def test_near_duplicates_separates_long_unrelated_texts(row_count, word_count):
    documents = [generate_prose(word_count, seed) for seed in range(row_count)]
    texts = list(map(" ".join, documents))
    assert find_clusters(texts) == list(range(row_count))
    assert find_clusters(texts, tokenizer=WORDS, tf="raw") == [0] * row_count
    del documents[0][::50]
    assert find_clusters([*texts, " ".join(documents[0])]) == [*range(row_count), 0]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Take 1 tablet every 4 hours", "Take 2 tablet every 8 hours"),
        ("Take 1 tablet every 4 hours", "Take 4 tablet every 1 hours"),
        ("Room 1", "Room 2"),
        ("Room 101", "Room 102"),
        ("Seat 12A", "Seat 12B"),
        ("Vitamin C", "Vitamin D"),
        ("vitamin a", "vitamin d"),
        ("Safe to cross", "Not safe to cross"),
        ("Part II", "Part III"),
        ("C++ jobs", "C# jobs"),
        ("Low of -5", "Low of 5"),
        ("Toll $5", "Toll €5"),
        ("请到3号窗口", "请到4号窗口"),
        ("第一会议室", "第二会议室"),
        ("Take .5 mg daily", "Take 5 mg daily"),
        ("1/2", "1.2"),
        ("5%", "5"),
        ("x < 5", "x > 5"),
        ("a == b", "a != b"),
        ("Great 👍", "Great 👎"),
        ("5 mg", "5 ml"),
        ("5 mg", "5 mcg"),
        ("5 USD", "5 EUR"),
        ("You can cross", "You cannot cross"),
        ("It is safe", "It isn’t safe"),
        ("You can cross", "You can't cross"),
        ("soluble in fats", "soluble in water"),
        ("typical", "atypical"),
        ("sixty", "sixty-five"),
        ("from York to Leeds", "from Leeds to York"),
        ("未完了としてマーク", "完了としてマーク"),
        ("次の未読メッセージへ", "前の未読メッセージへ"),
        ("알림 활성화됨", "알림 비활성화됨"),
        ("अगला संदेश", "पिछला संदेश"),
        ("الرسالة التالية", "الرسالة السابقة"),
    ],
)
def test_near_duplicates_separates_distinct_short_texts(left, right):
    assert find_clusters([left, right]) == [0, 1]
    texts = [f"{NOTICE}. {text}" for text in (left, right, left.upper())]
    others = [f"Order 1 2 4 8 c d {index}" for index in range(50)]
    assert find_clusters(texts + others) == [0, 1, 0, *range(3, 53)]


@pytest.mark.parametrize(
    "text",
    [
        "因设备检修，本小区将于明天上午暂停供水，请各位居民提前做好储水准备，给您带来的不便敬请谅解，谢谢合作",
        "設備点検のため、明日の午前中は断水となります。ご不便をおかけしますが、ご理解とご協力をお願いします。",
    ],
)
def test_near_duplicates_links_edited_cjk_copies(text):
    for index in range(0, len(text), 7):
        assert find_clusters([text, f"{text[:index]}的{text[index:]}"]) == [0, 0]
    assert find_clusters([text, text[::-1]]) == [0, 1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("traffic", "trafic"),
        ("traffic", "traffik"),
        ("traffic", "tarffic"),
        ("all ", ""),
        ("high", "very high"),
        ("The", "UPDATE: The"),
        ("bridge is", "BRIDGE,\r\n  is"),
        ("Monday morning", "Mondaymorning"),
    ],
)
def test_near_duplicates_links_edited_short_copies(old, new):
    assert find_clusters([NOTICE, NOTICE.replace(old, new)]) == [0, 0]


def test_near_duplicates_allows_no_edit_in_very_short_texts():
    texts = ["Show the hidden files in the list", "Show the hidden files in the list too"]
    assert find_clusters([text.removeprefix("Show ") for text in texts]) == [0, 1]
    assert find_clusters(texts) == [0, 0]


def test_near_duplicates_does_not_count_symbols_as_words():
    assert find_clusters([f"{NOTICE} <1.5> <2.5> <3.5> {word}" for word in ("up", "down")]) == [
        0,
        1,
    ]


def test_near_duplicates_links_replaced_word_in_25_words():
    text = f"{NOTICE} and drivers should use the tunnel or take the ferry"
    assert find_clusters([text, text.replace("drivers", "motorists")]) == [0, 0]


@pytest.mark.parametrize("field", ["{}", "order AB{}", "total 1.{}", "{0} {0}"])
@pytest.mark.parametrize("position", [0, 30, 200])
def test_near_duplicates_separates_long_templates_by_number(field, position):
    words = generate_prose(200, 0)

    def fill_template(value):
        return " ".join([*words[:position], value, *words[position:]])

    texts = [fill_template(field.format(number)) for number in range(10)]
    texts += [fill_template(""), f"UPDATE: {texts[3]}"]
    assert find_clusters(texts) == [*range(11), 3]


def test_near_duplicates_compares_numbers_of_equal_vectors():
    text = " ".join(generate_prose(100, 0))
    assert find_clusters([f"{text} {value}" for value in ("1/2", "1.2", "1/2!")]) == [0, 1, 0]


def test_near_duplicates_allows_added_numbers_only_in_long_texts():
    text = " ".join(generate_prose(100, 0))
    assert find_clusters([f"{text} 7", f"8 {text}", text]) == [0, 0, 0]
    assert find_clusters([text[:299], f"{text[:299]} update", f"{text[:299]} 7"]) == [0, 0, 2]


def test_near_duplicates_defaults_match_all_pairs_reference():
    generator = random.Random(0)
    words = [first + second + "z" for first in "bcdefghjkl" for second in "mnopqrstuw"]
    texts = []
    for length in range(24, 95, 2):
        original = generator.choices(words, k=length)
        for _ in range(6):
            tokens = [w if generator.random() > 0.04 else generator.choice(words) for w in original]
            texts.append(" ".join([*tokens, "room", "number", generator.choice("12")]))
    options = {"token_pattern": r"\w+", "ngram_range": (1, 2), "sublinear_tf": True}
    vectors = TfidfVectorizer(**options).fit_transform(texts)
    thresholds = np.interp(vectors.getnnz(axis=1), [24, 40, 80], [0.7, 0.8, 0.87])
    digits = np.array([text[-1] for text in texts])
    ratios = (vectors @ vectors.T).toarray() / np.sqrt(np.outer(thresholds, thresholds))
    assert find_clusters(texts) == find_reference_clusters(ratios * (digits[:, None] == digits), 1)


def test_near_duplicates_options_override_defaults():
    texts = [f"{NOTICE} 1", f"{NOTICE} 2"]
    assert find_clusters(texts) == find_clusters(texts, min_score=0.85) == [0, 1]
    assert find_clusters(texts, min_score=0.7) == find_clusters(texts, tokenizer=WORDS) == [0, 0]
    texts = ["red " * 30 + "fox", "red " * 30 + "hen"]
    assert find_clusters(texts, min_score=0.99, tf="raw") == [0, 0]
    assert find_clusters(texts, min_score=0.99) == [0, 1]


def test_near_duplicates_accepts_lists_and_fractional_column_weights():
    assert find_clusters([["red", "fox"], ["hen"], ["fox", "red"], None]) == [0, 1, 0, 3]
    assert find_clusters([[1, 2], [3], [1, 2], []]) == [0, 1, 0, 3]
    frame = pl.DataFrame({"a": "red fox", "b": ["north", "south", None]})
    assert pt.near_duplicates(frame, {"a": 1, "b": 0.1})["cluster"].to_list() == [0, 0, 0]


@pytest.mark.parametrize("repeat_count", [1, 4])
def test_near_duplicates_work_is_linear_in_template_rows(
    repeat_count, multiplications, monkeypatch
):
    monkeypatch.setattr(clustering, "_MIN_WORK", 1)
    texts = [f"{NOTICE * repeat_count} {index}" for index in range(12_000)]
    assert find_clusters(texts, idf=None) == list(range(12_000))
    assert sum(multiplications) < 12_000**2 / 4


@pytest.mark.parametrize("name", ["^price$", "*", "^.*$", "^($"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_linking_reads_selector_like_column_names_literally(name, is_lazy):
    def run_calls(name):
        table = pl.DataFrame({"text": ["red fox", "red hen"], name: ["pq", "rs"], "price": [1, 2]})
        other = table["text", "price"]
        weights = pt.tfidf(table, doc=name)
        grouped = pt.tfidf(table, by=name)
        if is_lazy:
            table, weights, grouped = map(pl.DataFrame.lazy, (table, weights, grouped))
        results = [
            pt.fuzzy_join(table, other, on="text", how="left"),
            pt.fuzzy_join(other, table, on="text", one_to_one=True),
            pt.fuzzy_join(table, table, on=name),
            pt.fuzzy_join(table, table, on="text", by=name, how="semi"),
            pt.near_duplicates(table, name, by=name),
            pt.similar(weights, doc=name),
            pt.similar(grouped, grouped, by=name),
        ]
        return [result.lazy().collect() for result in results]

    for result, expected in zip(run_calls(name), run_calls("plain"), strict=True):
        assert result.rows() == expected.rows() != []
        assert result.columns == [column.replace("plain", name) for column in expected.columns]
