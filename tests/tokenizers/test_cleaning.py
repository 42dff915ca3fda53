"""The tokenizer options `remove` and `replace`."""

import html
import io
import pickle
import re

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

REMOVAL_CASES = [
    ("urls", "Late https://t.co/Ab3dE9 again", "late again"),
    ("urls", "see (WWW.Example.com/a_b?x=1&y=2), ftp://host/file. Next", "see next"),
    ("urls", "photo pic.twitter.com/xY12 Node.js/Express", "photo node js express"),
    ("urls", "链接https://a.cn/wiki/绿茶，很好 http://t.cn/Ab绿茶", "链接 很好 绿茶"),
    ("emails", "ask josé.o'neil+tag@mail.example.co.uk. Thanks @home", "ask thanks home"),
    ("mentions", "@airline @a_b late,@x.y mail me@host", "late mail me host"),
    ("html", "Green&nbsp;tea<br>caf&eacute; <script>var x</script>", "green tea café"),
    ("html", "33 < 44 and 55 > 44, aa<bb and cc>dd", "33 44 and 55 aa bb cc dd"),
    ("html", '<A HREF="x>y" class=link>one</A><li>two</li><b>T</b>ea<img src=x />', "one two tea"),
    ("html", "<!DOCTYPE html><!-- no\nte --><style>p {}</style>text <input disabled>", "text"),
    ("html", "caf&#233; caf&#xE9; &amp;lt; &unknown; &lt;br&gt;", "café lt unknown br"),
    ("html", "an unclosed <script> is only tag", "an unclosed is only tag"),
    ("numbers", "block blk_-1608 size 91178 from 10.250.19.102", "block blk_ size from"),
    ("numbers", "block blk_7503 at 0x7fAB 123e4567-e89b-12d3-a456-426614174000", "block blk_ at"),
    ("numbers", "commit a3f9c2d1ee took 1.5ms, decade", "commit took ms decade"),
]


@pytest.mark.parametrize(("name", "text", "expected"), REMOVAL_CASES)
def test_remove_gives_the_expected_terms(name, text, expected):
    assert extract_terms([text], pt.Words(remove=[name])) == sorted(set(expected.split()))


def test_remove_html_decodes_entities_as_python_does():
    code_points = [0, 65, 127 + 19, 233, 0x7FF, 0x800, 0xD800, 0x4E2D, 0x1F600, 0x110000]
    text = "".join(f"&#{code};&#x{code:x};" for code in code_points) + "&Omega;&fjlig;&amp;amp;"
    tokenizer = pt.Words(pattern=".+", lowercase=False, remove=["html"])
    assert extract_terms([text], tokenizer) == [html.unescape(text)]


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize(
    ("tokenizer_class", "options"),
    [
        (pt.Words, {}),
        (pt.Words, {"fold": True, "cjk_pairs": True, "split_identifiers": True}),
        (pt.Words, {"pattern": r"\S+", "ngram_range": (1, 2)}),
        (pt.Chars, {}),
        (pt.Chars, {"within_words": True}),
    ],
)
def test_cleaning_runs_once_on_every_strategy(tokenizer_class, options, mode):
    raw = make_text_frame(["Caf&eacute;<br>Corp &amp;amp; fooBar", None, "", "plain Corp"])
    clean = make_text_frame(["Café CorpX &amp; fooBar", None, "", "plain CorpX"])
    tokenizer = tokenizer_class(remove=["html"], replace={"Corp": "${0}X"}, **options)
    expected = pt.count_terms(clean, tokenizer=tokenizer_class(**options))
    assert_tables_equal(run_in_mode(mode, pt.count_terms, raw, tokenizer=tokenizer), expected)
    assert_tables_equal(pt.count_terms(raw.select(pt.expr.terms("text", tokenizer))), expected)


def test_replace_applies_in_order_on_the_original_case():
    tokenizer = pt.Words(replace={r"\bIT\b": "tech", "tech": "technology", r"(\w+)-(\w+)": "$1$2"})
    assert extract_terms(["IT is it e-mail"], tokenizer) == ["email", "is", "it", "technology"]


def test_cleaning_is_saved_and_applied_to_queries():
    tokenizer = pt.Words(fold=True, remove=["html"], replace={r"\bCorporation\b": "corp"})
    frame = make_text_frame(["Intel Corp", "café"])
    pt.SearchIndex(frame, tokenizer=tokenizer).save(buffer := io.BytesIO())
    index = pt.SearchIndex.load(buffer.getvalue())
    queries = ["Corporation", "caf&eacute;"]
    assert index.search(queries)["doc"].to_list() == [0, 1]
    assert [index.search(query)["doc"].item() for query in queries] == [0, 1]
    assert pickle.loads(pickle.dumps(pt.fit(frame, tokenizer=tokenizer))).tokenizer == tokenizer


def test_fuzzy_join_applies_replace():
    tokenizer = pt.Chars(replace={r"(?i)\bcorporation\b": "corp"})
    left, right = (make_text_frame([name]) for name in ("Intel Corporation", "Intel Corp"))
    assert pt.fuzzy_join(left, right, on="text", tokenizer=tokenizer)["score"].to_list() == [1]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"remove": ["url"]}, ValueError, "got 'url'"),
        ({"replace": {"(": ""}}, ValueError, "'(' of `replace` is not a Polars regex"),
        ({"replace": {"a(?=b)": ""}}, ValueError, "look-around"),
        ({"replace": {"a": 1}}, TypeError, "dict of regexes and strings"),
        ({"replace": "ab"}, TypeError, "dict of regexes and strings"),
    ],
)
def test_invalid_cleaning_options_raise_at_the_call(options, error_type, message):
    with pytest.raises(error_type, match=re.escape(message)):
        pt.Words(**options)


@pytest.mark.parametrize("replacement", ["$1x", "${2}", "$name", r"\1s", r"\g<1>"])
def test_replace_rejects_an_unknown_capture_group(replacement):
    with pytest.raises(ValueError, match="is not a capture group"):
        pt.Words(replace={"(foo)": replacement})


def test_replace_expands_known_capture_groups():
    tokenizer = pt.Words(replace={"(fo)(?<last>o)": "${1}x $0 ${last}$2 $$name"})
    terms = pl.select(pt.expr.terms(pl.lit("foo"), tokenizer)).item()
    assert terms.to_list() == ["fox", "foo", "oo", "name"]


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_distinctive_terms_shows_the_most_frequent_surface_form(mode):
    texts = ["coffee coffee coffees", "coffees running", "runs running", ""]
    frame = make_text_frame(texts).with_columns(label=pl.Series([0, 1, 1, 2]))
    tokenizer = pt.Words(stemmer="english")
    result = run_in_mode(mode, pt.distinctive_terms, frame, group="label", tokenizer=tokenizer)
    stems = frame.with_columns(pt.expr.terms("text", tokenizer))
    expected = pt.distinctive_terms(stems, group="label")
    readable = pl.col("term").replace({"coffe": "coffee", "run": "running"})
    assert_tables_equal(result, expected.with_columns(readable))
