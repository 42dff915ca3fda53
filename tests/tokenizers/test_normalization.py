"""Invisible characters, line ends, folding, other scripts and stop words."""

import random
import unicodedata
from dataclasses import replace

import polars as pl
import pytest
from support import (
    EXECUTION_MODES,
    assert_tables_equal,
    extract_terms,
    make_text_frame,
    run_in_mode,
)

import polars_tfidf as pt
from polars_tfidf._input.terms import find_impossible_terms
from polars_tfidf._tokenizers.stop_words import LANGUAGES

FOLD = pt.Words(fold=True)
PAIRS = pt.Words(cjk_pairs=True)
NAME_CHARS = pt.Chars(fold=True, within_words=True, strip_punctuation=True)
CHARACTERS = pl.Series([chr(p) for p in range(0xE1000) if not 0xD800 <= p < 0xE000])
IGNORABLE = CHARACTERS.filter(CHARACTERS.str.contains(r"[\p{DI}--\u200b]")).to_list()
FRAGMENTS = [*"aI İßΣ2.,'’#-™½é\u0307\u0323\u0301\u200b茶绿パﾊﾟ녹ㅋकिكَـ\r\n", "won't", " the ", "ﬁ"]
TOKENIZERS = [
    pt.Words(),
    pt.Words(lowercase=False),
    pt.Words(strip_accents="unicode"),
    pt.Words(pattern=r"\S+", stop_words=["won't"]),
    pt.Words(stop_words=["won't", "the"], ngram_range=(1, 2)),
    pt.Words(fold=True, cjk_pairs=True, ngram_range=(1, 2)),
    pt.Words(fold=True, cjk_pairs=True, stemmer="turkish"),
    PAIRS,
    pt.Chars(),
    pt.Chars(fold=True, strip_punctuation=True, ngram_range=(1, 3)),
    NAME_CHARS,
]


def generate_edge_case_texts():
    generator = random.Random(0)
    return ["".join(generator.choices(FRAGMENTS, k=generator.randrange(9))) for _ in range(1500)]


def make_stop_word_tokenizer(*words, **options):
    return pt.Words(stop_words=words, **options)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    ("text", "tokenizer", "expected"),
    [
        ("Wasser\xadkocher tea\u2060pot red\u200bfox", None, "wasserkocher teapot red fox"),
        ("کتاب\u200cها ශ්\u200dරී", None, "کتابها ශ්රී"),
        ("İzmir I\u0307ZMI\u0307R i\u0307zmir izmir", None, "izmir"),
        ("İzmir I\u0307zmir", pt.Words(lowercase=False), "İzmir"),
        ("می\u200cروم خانه", make_stop_word_tokenizer("می\u200cروم"), "خانه"),
        ("Ada won. We won’t, WON'T wonʼt.", make_stop_word_tokenizer("won't"), "ada won we"),
        ("won't won't wont", make_stop_word_tokenizer("Won’t"), "wont"),
        ("won’t won't won", make_stop_word_tokenizer("won't", pattern=r"[\w']+"), "won"),
        ("won’t won't won", make_stop_word_tokenizer("won't", pattern=r"\S+"), "won"),
        ("e\u2011mail mail free-mailer", make_stop_word_tokenizer("e-mail"), "mail free mailer"),
        ("qu'il we'll go++ go", make_stop_word_tokenizer("qu'", "'ll", "go++"), "il we go"),
        ("axb ab.cd abxcd", make_stop_word_tokenizer("ab.cd"), "axb abxcd"),
        ("café tea\xadpot", pt.Words(pattern="cafe\u0301|tea\xadpot"), "café teapot"),
        ("می\u200cروم", pt.Words(pattern="[\\w\u200c]+\u200c?"), "میروم"),
        ("red\r\nfox\rhen", pt.Words(pattern=".+"), "red fox hen"),
        ("Die Häuser und", pt.Words(stop_words="german", fold=True), "hauser"),
        ("ﬁlter ＵＳＢ３ Straße STRASSE Brewco™", FOLD, "filter usb3 strasse brewco"),
        ("Café Zoë Søren Łukasz καφές ΚΑΦΕΣ 𝐀𝐁", FOLD, "cafe zoe soren lukasz καφεσ ab"),
        ("كتـــاب كِتَاب שָׁלוֹם 21½", FOLD, "كتاب שלום 21"),
        ("パン ﾊﾟﾝ バン ハン 녹차 किताब", FOLD, "パン バン ハン 녹차 किताब"),
        ("新款iPhone手机壳，茶 x é", PAIRS, "新款 iphone 手机 机壳 茶"),
        ("𠮷野家 か\u309aき", PAIRS, "𠮷野 野家 か\u309aき"),
        ("コーヒー 녹차를", PAIRS, "コー ーヒ ヒー 녹차 차를"),
        ("你为什么喝茶 什么", make_stop_word_tokenizer("为什么", cjk_pairs=True), "你 喝茶 什么"),
    ],
)
def test_words_normalization_gives_expected_terms(text, tokenizer, expected, mode):
    assert extract_terms([text], tokenizer, mode) == sorted(expected.split())


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=repr)
def test_tokenizer_ignores_ignorables_line_endings_and_decomposition(tokenizer, mode):
    generator = random.Random(1)
    texts = [text.replace("\r", "\n") for text in generate_edge_case_texts()]
    common_ignorables = "\xad\u200c\u200d\u200e\u2060\ufeff\ufe0f\u3164\u034f"

    def perturb_text(text):
        text = unicodedata.normalize(generator.choice(["NFC", "NFD"]), text)
        characters = list(text.replace("\n", generator.choice(["\n", "\r", "\r\n"])))
        for ignorable in generator.sample([*common_ignorables, *generator.sample(IGNORABLE, 3)], 2):
            characters.insert(generator.randint(0, len(characters)), ignorable)
        return "".join(characters)

    counts = run_in_mode(
        mode, pt.count_terms, make_text_frame(list(map(perturb_text, texts))), tokenizer=tokenizer
    )
    assert_tables_equal(
        counts,
        run_in_mode("in_memory", pt.count_terms, make_text_frame(texts), tokenizer=tokenizer),
    )


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_words_removes_every_ignorable_character(mode):
    assert extract_terms([f"te{ignorable}a" for ignorable in IGNORABLE], mode=mode) == [
        "tea"
    ] * len(IGNORABLE)


@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=repr)
def test_find_impossible_terms_accepts_emitted_terms(tokenizer):
    terms = pl.Series(extract_terms(generate_edge_case_texts(), tokenizer)).unique()
    assert find_impossible_terms(terms, tokenizer.term_validator).to_list() == []


def test_vocabulary_may_contain_ignorable_characters():
    weights = pt.tfidf(
        make_text_frame(["teapot می\u200cروم"]), vocabulary=["tea\xadpot", "می\u200cروم"]
    )
    assert weights["term"].to_list() == ["teapot", "میروم"]


def test_fold_covers_unicode_case_folding_and_is_idempotent():
    characters = [c for c in CHARACTERS[:0x20000] if unicodedata.category(c)[0] == "L"]
    folded = [unicodedata.normalize("NFKC", c).casefold() for c in characters]

    def normalize_texts(texts):
        normalized = make_text_frame(texts).select(text=FOLD.normalize_text(pl.col("text")))
        return normalized.select(FOLD.compose_characters(pl.col("text"))).to_series().to_list()

    assert (
        normalize_texts(characters)
        == normalize_texts(folded)
        == normalize_texts(normalize_texts(characters))
    )
    assert not pl.Series(normalize_texts(characters)).str.contains(r"\p{Lu}").any()


def count_reference_terms(frame, tokenizer):
    """Count the terms of the tokenizer's reference expression, bypassing the kernels."""
    return pt.count_terms(frame.select(pt.expr.terms("text", tokenizer)))


@pytest.mark.parametrize("mode", ["in_memory", "streaming"])
@pytest.mark.parametrize("tokenizer", [FOLD, PAIRS, replace(FOLD, cjk_pairs=True)], ids=repr)
def test_words_matches_reference_for_each_character(tokenizer, mode):
    edges = [CHARACTERS[start - 8 : start + 8] for start in (0x4E00, 0xA000, 0xAC00, 0x1F800)]
    characters = pl.concat([CHARACTERS[:0x3410], CHARACTERS[0xD790:0xD800], *edges])
    characters = pl.concat([characters, CHARACTERS[0xF000:0xF800]])
    frame = make_text_frame(
        pl.concat(["Aか" + characters + "茶Z " + characters, "a" + characters + "b"])
    )
    counts = run_in_mode(mode, pt.count_terms, frame, tokenizer=tokenizer)
    assert_tables_equal(counts, count_reference_terms(frame, tokenizer))


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("size", [150, 3000])  # The in-memory strategy slices only the larger one.
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fold": True, "stop_words": "english"},
        {"ngram_range": (1, 2)},
        {"stemmer": "english"},
        {"stop_words": ["茶绿", "茶"]},
    ],
    ids=str,
)
def test_cjk_pairs_matches_reference_on_mixed_text(options, size, mode):
    generator = random.Random(size)
    tokenizer = pt.Words(cjk_pairs=True, **options)
    fragments = [
        *"茶茶绿绿パー녹々ﾊ㐂𠮷ㄅꀀ\u309a\u0301\u20dd\x01\x02<> 。aZ0éक",
        "the",
        "茶绿" * 9,
    ]
    texts = ["".join(generator.choices(fragments, k=generator.randrange(9))) for _ in range(size)]
    frame = make_text_frame([*texts, None])
    counts = run_in_mode(mode, pt.count_terms, frame, tokenizer=tokenizer)
    assert_tables_equal(counts, count_reference_terms(frame, tokenizer))


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    ("left", "right", "is_same"),
    [
        ("Northwind Traders, Inc.", "Northwind Traders Inc", True),
        ("Traders,Inc (UK)", "Traders Inc UK", True),
        ("J.K.L. Freight", "JKL Freight", True),
        ("Blue-Bird O’Neil #1", "Bluebird ONeil 1", True),
        ("Kettle KT-20-5", "Kettle KT20\u20135", True),
        ("Fernol 2.5 mg", "Fernol 25 mg", False),
        ("Fernol 2,5 mg", "Fernol 25 mg", False),
        ("Fernol .5 mg", "Fernol 5 mg", False),
        ("C++ guide", "C guide", False),
        ("C# guide", "C guide", False),
    ],
)
def test_strip_punctuation_keeps_only_significant_punctuation(left, right, is_same, mode):
    assert (
        extract_terms([left], NAME_CHARS, mode) == extract_terms([right], NAME_CHARS, mode)
    ) == is_same


@pytest.mark.parametrize("language", LANGUAGES)
def test_stop_words_of_a_language_keep_content_words(language):
    words = pt.stop_words(language)
    content = "computer research forschung recherche trabajo trabalho lavoro человек"
    assert len(words) > 40
    for options in ({}, {"fold": True, "cjk_pairs": True}):
        tokenizer = pt.Words(stop_words=language, **options)
        assert extract_terms([*words, content], tokenizer) == sorted(content.split())


def test_model_stores_stop_words_of_a_language(tmp_path):
    tokenizer = pt.Words(stop_words="german", fold=True, cjk_pairs=True)
    assert set(tokenizer.stop_words) == pt.stop_words("german")
    frame = make_text_frame(["Über die Häuser 绿茶"])
    path = tmp_path / "model"
    pt.fit(frame, tokenizer=tokenizer).save(path)
    assert '"zwischen"' in pl.read_parquet_metadata(path)["polars_tfidf"]
    assert_tables_equal(pt.Model.load(path).transform(frame), pt.tfidf(frame, tokenizer=tokenizer))


def test_model_stores_column_weights(tmp_path):
    frame = pl.DataFrame({"kind": ["red fox", "hen"], "body": ["fox", "red hen"]})
    pt.fit(frame, {"kind": 3, "body": 1}).save(tmp_path / "model")
    loaded = pt.Model.load(tmp_path / "model")
    assert_tables_equal(loaded.transform(frame), pt.tfidf(frame, {"kind": 3, "body": 1}))


@pytest.mark.parametrize(
    ("tokenizer_class", "options"),
    [
        (pt.Words, {"fold": True, "lowercase": False}),
        (pt.Words, {"fold": True, "strip_accents": "ascii"}),
        (pt.Chars, {"fold": True, "sklearn_exact": True}),
        (pt.Words, {"cjk_pairs": True, "pattern": r"\w+"}),
        (pt.Words, {"cjk_pairs": True, "strip_accents": "unicode"}),
        (pt.Words, {"cjk_pairs": True, "sklearn_exact": True}),
        (pt.Chars, {"strip_punctuation": True, "sklearn_exact": True}),
    ],
)
def test_tokenizer_rejects_contradictory_options(tokenizer_class, options):
    with pytest.raises(ValueError, match="{}=True contradicts {}=".format(*options)):
        tokenizer_class(**options)


def test_stop_words_error_lists_supported_languages():
    for function in (pt.stop_words, lambda name: pt.Words(stop_words=name)):
        with pytest.raises(ValueError, match="german"):
            function("de")
