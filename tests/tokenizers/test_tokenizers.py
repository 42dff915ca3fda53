"""Tokenizers on every execution strategy, compared with reference implementations."""

import pickle
import random
import unicodedata

import polars as pl
import pytest
import Stemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from support import (
    EXECUTION_MODES,
    assert_close,
    assert_tables_equal,
    extract_terms,
    generate_sentences,
    make_text_frame,
    run_in_mode,
    to_dense,
)

import polars_tfidf as pt
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._tokenizers.character_classes import build_letter_class, build_mark_class
from polars_tfidf._tokenizers.normalization import MAY_COMPOSE


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    ("text", "tokenizer", "expected"),
    [
        ("किताब पानी", None, ["किताब", "पानी"]),
        ("สวัสดี كَتَبَ", None, ["كَتَبَ", "สวัสดี"]),
        ("\u0301ab \u0301cd,\u0301ef e\u0301", None, ["ab", "cd", "ef"]),
        ("I ❤️you 1️⃣", None, ["you"]),
        ("İzmir", None, ["izmir"]),
        ("The dog doesn't run", pt.Words(stop_words=["The", "doesn't"]), ["dog", "run"]),
        ("café thé", pt.Words(stop_words=["\ufeffCAFE\u0301\r\n", ""]), ["thé"]),
        ("café the", pt.Words(stop_words={"CAFÉ"}, strip_accents="unicode"), ["the"]),
        ("The dog", pt.Words(stop_words=["The"], sklearn_exact=True), ["dog", "the"]),
        ("new york,rome", pt.Words(pattern="[^,]+", stop_words=["New York"]), ["rome"]),
        ("a b$ c", pt.Words(pattern=r"\S+", stop_words=[".*", "b$"]), ["a", "c"]),
        ("#red #fox hen", pt.Words(pattern=r"#(\w+)"), ["fox", "red"]),
        ("#red $1", pt.Words(pattern=r"[#$](?P<tag>\w+)"), ["1", "red"]),
        ("solo", pt.Words(ngram_range=(2, 2)), []),
        ("\ufeffab", pt.Chars(within_words=True), [" ab", "ab "]),
        ("e\u0301e\u0301", pt.Chars(ngram_range=(2, 2)), ["éé"]),
    ],
)
def test_tokenizer_gives_expected_terms(text, tokenizer, expected, mode):
    assert extract_terms([text], tokenizer, mode) == expected


def test_words_merges_composed_and_decomposed_accents():
    weights = pt.tfidf(make_text_frame(["caf\u00e9", "cafe\u0301"]))
    assert weights.select("term", "df").rows() == [("café", 2)] * 2


def test_may_compose_covers_every_composable_character():
    characters = pl.Series([chr(p) for p in range(0x30000) if not 0xD800 <= p < 0xE000])
    stable = characters.filter(~characters.str.contains(MAY_COMPOSE))
    assert (stable.str.normalize("NFC") == stable).all()
    decomposed = characters.str.normalize("NFD").filter(
        characters.str.normalize("NFC") == characters
    )
    assert decomposed.str.slice(1).str.split("").explode().str.contains(MAY_COMPOSE).all()


@pytest.mark.parametrize(
    "tokenizer", [pt.Words(), pt.Words(ngram_range=(1, 2)), pt.Chars(within_words=True)], ids=repr
)
@pytest.mark.parametrize("file_format", ["csv", "ndjson", "parquet"])
def test_tfidf_ignores_file_encoding_artifacts(file_format, tokenizer, tmp_path):
    clean = pl.DataFrame({"id": [1, 2, 3], "text": ["café au lait\nnoir", "", "thé noir"]})
    perturbed = [unicodedata.normalize("NFD", t.upper()) for t in clean["text"]]
    perturbed = [t.replace(" ", "\xa0").replace("\n", "\r\n") or None for t in perturbed]
    saved = clean.with_columns(text=pl.Series(perturbed))
    path = tmp_path / "file"
    if file_format == "csv":
        saved.write_csv(path, include_bom=True, line_terminator="\r\n")
    elif file_format == "ndjson":
        path.write_bytes(saved.write_ndjson().replace("\n", "\r\n\r\n").encode())
    else:
        saved.with_columns(text="\ufeff" + pl.col("text")).write_parquet(path)
    scan = getattr(pl, f"scan_{file_format}")(path)
    expected = pt.tfidf(clean, doc="id", tokenizer=tokenizer)
    assert_tables_equal(pt.tfidf(scan, doc="id", tokenizer=tokenizer), expected)
    assert_tables_equal(pt.fit(scan, doc="id", tokenizer=tokenizer).transform(scan), expected)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_tokens_keeps_list_items_unchanged(mode):
    frame = pl.DataFrame({"text": [["The", None, "the", "C++", "a b"], [], None]})
    counts = run_in_mode(
        mode, pt.count_terms, frame, tokenizer=pt.Tokens(stop_words="english", ngram_range=(1, 2))
    )
    assert set(counts.select("doc", "term").rows()) == {
        *((0, term) for term in ("The", "C++", "a b", "The C++", "C++ a b")),
        (1, None),
        (2, None),
    }


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("dtype", [pl.Int16, pl.Date, pl.Float64, pl.Binary])
def test_tokens_accepts_any_dtype(dtype, mode):
    integers = pl.DataFrame({"text": [[7, None, 7, 9], [], [9], None]})
    frame = integers.cast(pl.List(pl.String if dtype == pl.Binary else pl.Int32)).cast(
        pl.List(dtype)
    )
    weights = run_in_mode(mode, pt.tfidf, frame)
    assert weights.schema["term"] == dtype
    assert_close(to_dense(weights), to_dense(pt.tfidf(integers.cast(pl.List(pl.String)))))
    assert_tables_equal(run_in_mode(mode, pt.fit(frame).transform, frame), weights)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["red fox", "hen"])])
def test_tfidf_accepts_categorical_text(dtype):
    frame = make_text_frame(["red fox", "hen", None])
    assert_tables_equal(pt.tfidf(frame.cast(dtype)), pt.tfidf(frame))


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
def test_stemmer_runs_after_stop_words_and_before_ngrams(ngram_range, mode):
    texts = [
        "Running dogs are becoming runs",
        "the dog ran, generously",
        "",
        *generate_sentences(9),
    ]
    stemmer = Stemmer.Stemmer("english")
    split = TfidfVectorizer().build_tokenizer()
    expected = TfidfVectorizer(
        tokenizer=lambda t: stemmer.stemWords(w for w in split(t) if w not in ENGLISH_STOP_WORDS),
        token_pattern=None,
        ngram_range=ngram_range,
    ).fit_transform(texts)
    words = pt.Words(stemmer="english", stop_words="english", ngram_range=ngram_range)
    assert_close(
        to_dense(run_in_mode(mode, pt.tfidf, make_text_frame(texts), tokenizer=words)), expected
    )
    model = pt.fit(make_text_frame(texts).lazy(), tokenizer=words)
    assert_close(to_dense(run_in_mode(mode, model.transform, make_text_frame(texts))), expected)


@pytest.mark.parametrize("language", Stemmer.algorithms())
def test_stemmer_supports_every_snowball_language(language):
    words = ["häuser", "continuations", "книгами", "kitaplar", "hablando"]
    expected = sorted(set(Stemmer.Stemmer(language).stemWords(words)))
    assert extract_terms([" ".join(words)], pt.Words(stemmer=language)) == expected


def test_tokenizer_is_hashable_and_frozen():
    words = pt.Words(stop_words=iter(["b", "a"]), ngram_range=[1, 2])
    assert {words} == {
        pickle.loads(pickle.dumps(pt.Words(stop_words={"a", "b"}, ngram_range=(1, 2))))
    }
    with pytest.raises(AttributeError):
        words.lowercase = False


EDGE_CASE_CHARACTERS = (
    "aZ_9 .'\n<@[`{Σσİ™…Kéǅ中，\u0301\u0338\u094d\xa0\ufeff\ufe0f\u1100\u1161\x00"
)


def make_reference_words(**options):
    """Return `Words` with the regex that defines the default tokens."""
    letter = build_letter_class(pt.Words().unicode_version)
    pattern = f"{letter}[{letter}{build_mark_class(pt.Words().unicode_version)}]+"
    return pt.Words(pattern=pattern, **options)


@pytest.mark.parametrize(
    "options", [{}, {"lowercase": False}, {"strip_accents": "unicode"}], ids=str
)
def test_words_matches_reference_pattern_for_each_character(options):
    code_points = [*range(0xD800), *range(0xF900, 0x20100), *range(0x2F800, 0x2FA20)]
    frame = make_text_frame([f"Ae{chr(p)}Z {chr(p)}" for p in code_points])
    expected = pt.count_terms(frame, tokenizer=make_reference_words(**options))
    assert_tables_equal(pt.count_terms(frame, tokenizer=pt.Words(**options)), expected)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("lowercase", [True, False])
@pytest.mark.parametrize("strip_accents", [None, "unicode", "ascii"])
def test_words_matches_references_on_mixed_characters(strip_accents, lowercase, mode):
    generator = random.Random(0)
    texts = [
        "".join(generator.choices(EDGE_CASE_CHARACTERS, k=generator.randrange(8)))
        for _ in range(6000)
    ]
    frame = make_text_frame(texts)
    options = {"lowercase": lowercase, "strip_accents": strip_accents}
    counts = run_in_mode(mode, pt.count_terms, frame, tokenizer=pt.Words(**options))
    assert_tables_equal(counts, pt.count_terms(frame, tokenizer=make_reference_words(**options)))

    exact = run_in_mode(
        mode, pt.count_terms, frame, tokenizer=pt.Words(sklearn_exact=True, **options)
    )
    analyze = TfidfVectorizer(**options).build_analyzer()
    expected = {(i, term) for i, text in enumerate(texts) for term in analyze(text)}
    assert set(exact.select("doc", "term").drop_nulls().rows()) == expected


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("ngram_range", [(1, 2), (2, 2), (1, 3), (2, 3), (3, 3), (1, 4)])
def test_words_ngrams_match_sklearn(ngram_range, mode):
    options = {"ngram_range": ngram_range, "stop_words": "english"}
    weights = run_in_mode(
        mode, pt.tfidf, make_text_frame(generate_sentences()), tokenizer=pt.Words(**options)
    )
    vectorizer = TfidfVectorizer(**options)
    assert_close(to_dense(weights), vectorizer.fit_transform(generate_sentences()))
    assert pt.to_sparse(weights).terms.to_list() == vectorizer.get_feature_names_out().tolist()


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_words_merges_token_with_space_and_equal_ngram(mode):
    words = pt.Words(pattern="[^,]+", ngram_range=(1, 2))
    counts = run_in_mode(
        mode, pt.count_terms, make_text_frame(["new,york,new york"]), tokenizer=words
    )
    assert (0, "new york", 2) in counts.rows()


class CommaSeparated(Tokenizer):
    def extract_terms(self, text):
        return text.str.split(",")


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_tokenizer_subclass_needs_only_extract_terms(mode):
    frame = make_text_frame(["Red fox,fox,owl"])
    tokenizer = CommaSeparated()
    keywords = run_in_mode(mode, pt.keywords, frame, tokenizer=tokenizer)
    assert keywords["term"].to_list() == ["Red fox", "owl"]
    weights = run_in_mode(mode, pt.tfidf, frame, tokenizer=tokenizer, vocabulary=["Red fox"])
    assert weights["term"].to_list() == ["Red fox"]
