"""`Words`: `min_length`, `split_identifiers`, pattern validation and version compatibility."""

import random
from dataclasses import fields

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
from polars_tfidf._model.serialization import _STORED_CLASSES

IDENTIFIERS = pt.Words(split_identifiers=True)
SHORT_IDENTIFIERS = pt.Words(split_identifiers=True, min_length=1)


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    ("text", "tokenizer", "expected"),
    [
        ("Type 2, é ab", pt.Words(min_length=1), "type 2 é ab"),
        ("a ab abc 绿茶", pt.Words(min_length=3, cjk_pairs=True), "abc 绿茶"),
        ("绿茶壳 x 水", pt.Words(min_length=1, cjk_pairs=True), "绿 绿茶 茶 茶壳 壳 x 水"),
        ("𠮷野", pt.Words(min_length=1, cjk_pairs=True), "𠮷 𠮷野 野"),
        ("的茶", pt.Words(min_length=1, cjk_pairs=True, stop_words=["的"]), "的茶 茶"),
        ("getUserName", IDENTIFIERS, "getusername get user name"),
        ("parse_HTTPHeader", IDENTIFIERS, "parse_httpheader parse http header"),
        ("iPhone vitamin_c", SHORT_IDENTIFIERS, "iphone phone vitamin_c vitamin c"),
        ("c_type my_eBook planB", SHORT_IDENTIFIERS, "c_type c type my_ebook my book planb plan b"),
        ("\ufeffe\u0301Tat", SHORT_IDENTIFIERS, "état tat"),
        ("URLs utf8Decoder", IDENTIFIERS, "urls utf8decoder utf8 decoder"),
        ("cafe\u0301\xadCrème имя_файла", IDENTIFIERS, "cafécrème café crème имя_файла имя файла"),
        ("\U000323b0\U000323b1 ab", pt.Words(sklearn_exact=True), "\U000323b0\U000323b1 ab"),
        ("\U000323b0\U000323b1 ab", pt.Words(unicode_version="16.0"), "ab"),
    ],
)
def test_words_options_give_the_expected_terms(text, tokenizer, expected, mode):
    assert extract_terms([text], tokenizer, mode) == sorted(expected.split())


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    "options", [{}, {"fold": True, "cjk_pairs": True}, {"cjk_pairs": True, "ngram_range": (1, 3)}]
)
def test_words_options_match_the_expression_on_every_strategy(options, mode):
    generator = random.Random(0)
    fragments = [*"aB_ 2,éÉ绿茶パ𠮷녹\u0301\xad", "Get", "name"]
    frame = make_text_frame(["".join(generator.choices(fragments, k=8)) for _ in range(900)])
    words = pt.Words(min_length=1, split_identifiers=True, **options)
    expected = pt.count_terms(frame.select(pt.expr.terms("text", words)))
    assert_tables_equal(run_in_mode(mode, pt.count_terms, frame, tokenizer=words), expected)


@pytest.mark.parametrize(
    "pattern", [r"E\d+", r"[A-Z][a-z]+", r"\p{Lu}+", r"[A-Z0-9]+|\$", r"(ERROR|WARN)", "É"]
)
def test_words_rejects_an_uppercase_pattern_unless_case_is_kept(pattern):
    with pytest.raises(ValueError, match="lowercase=False"):
        pt.Words(pattern=pattern)
    assert extract_terms(["E42 Abc ERROR É"], pt.Words(pattern=pattern, lowercase=False))


@pytest.mark.parametrize(
    "pattern",
    [r"(?i)E\d+", r"[A-Za-z]\d+", r"E?\d+", r"[A-Z]{2,}|\w+", r"(?P<Tag>\S+)", r"\p{L}\B\P{L}+"],
)
def test_words_accepts_a_pattern_that_matches_lowercase(pattern):
    assert extract_terms(["E42"], pt.Words(pattern=pattern)) in (["e42"], ["42"])


@pytest.mark.parametrize(
    ("pattern", "option", "value"),
    [
        (r"\w*ß\w*", "fold", True),
        ("[äöü]+", "fold", True),
        (r"\w*é", "strip_accents", "unicode"),
        ("(?i)cafe\u0301", "strip_accents", "unicode"),
        ("[가-힣]+", "strip_accents", "unicode"),
        (r"\p{Han}+|\d+", "strip_accents", "ascii"),
    ],
)
def test_words_rejects_a_pattern_that_requires_a_removed_letter(pattern, option, value):
    with pytest.raises(ValueError, match=f"{option}={value!r} removes"):
        pt.Words(pattern=pattern, **{option: value})
    assert pt.Words(pattern=pattern, text_rules=2, **{option: value}).pattern == pattern


@pytest.mark.parametrize(
    ("pattern", "options", "expected"),
    [
        (r"\w*(?:ß|ss)\w*", {"fold": True}, "strasse"),
        (r"[가-힣]+|\p{Han}+", {"fold": True}, "녹차 茶"),
        (r"\w*ß\w*", {"strip_accents": "unicode"}, "straße"),
        (r"caf[eé]é?", {"strip_accents": "unicode"}, "cafe"),
        (r"\p{Han}+|\w+", {"strip_accents": "ascii"}, "cafe strae"),
        (r"e\P{Latin}c", {"strip_accents": "ascii"}, "e-c"),
    ],
)
def test_words_accepts_a_pattern_that_matches_normalized_text(pattern, options, expected):
    words = pt.Words(pattern=pattern, **options)
    assert extract_terms(["Straße-café 녹차 茶"], words) == sorted(expected.split())


@pytest.mark.parametrize("options", [{"min_length": 0}, {"min_length": 1, "pattern": "a"}])
def test_words_rejects_an_invalid_min_length(options):
    with pytest.raises(ValueError, match="min_length"):
        pt.Words(**options)


def test_stemmer_is_rejected_only_if_its_language_changed():
    assert extract_terms(["foxes"], pt.Words(stemmer="english", stemmer_version="3.1")) == ["fox"]
    assert extract_terms(["casas"], pt.Words(stemmer="spanish", stemmer_version="3.0")) == ["cas"]
    assert extract_terms(["chats"], pt.Words(stemmer="french", stemmer_version="3.1")) == ["chat"]
    for tokenizer in (
        pt.Words(stemmer="english", stemmer_version="3.0"),
        pt.Words(stemmer="french", stemmer_version="3.1", pattern=r"\S+"),
        pt.Words(stemmer="porter", stemmer_version="9.9"),
    ):
        with pytest.raises(ValueError, match="stemmed by PyStemmer"):
            extract_terms(["foxes"], tokenizer)


@pytest.mark.parametrize("other", ["Route 12-3", "Route 12–3", "Route 12--3", "Route 12´3"])
def test_strip_punctuation_separates_digits(other):
    chars = pt.Chars(strip_punctuation=True)
    terms = make_text_frame(["Route 123", other]).select(pt.expr.terms("text", chars))
    assert terms.select(pl.col("text").n_unique()).item() == 2


@pytest.mark.parametrize("stored_name", _STORED_CLASSES)
def test_stored_names_cover_every_field(stored_name):
    stored_class, field_names = _STORED_CLASSES[stored_name]
    assert set(field_names.split()) == {field.name for field in fields(stored_class)}


def test_save_rejects_a_tokenizer_subclass(tmp_path):
    class CustomWords(pt.Words):
        pass

    with pytest.raises(TypeError, match="only the built-in classes"):
        pt.fit(make_text_frame(["red fox"]), tokenizer=CustomWords()).save(tmp_path / "model")
