"""Text from several columns, and terms as an expression."""

from collections import Counter

import polars as pl
import pytest
from support import (
    EXECUTION_MODES,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    run_in_mode,
)

import polars_tfidf as pt
from polars_tfidf._tokenizers.selection import terms

TITLES = [
    None if i % 7 == 0 else title
    for i, title in enumerate(generate_sentences(120, 1, max_length=4))
]
NEWS = make_keyed_frame().with_columns(title=pl.Series(TITLES, dtype=pl.Categorical), nothing=None)
TOKENIZERS = [
    pt.Words(),
    pt.Words(ngram_range=(1, 2), stop_words="english", stemmer="english"),
    pt.Words(ngram_range=(3, 3)),
    pt.Chars(),
    pt.Chars(within_words=True, ngram_range=(4, 5)),
]
TEXTS = [["title", "text", "nothing"], {"title": 3, "text": 1}, {"text": 0.5, "title": 2}]


def sum_column_counts(frame, text, **options):
    weights = text if isinstance(text, dict) else dict.fromkeys(text, 1)
    counts = [
        pt.count_terms(frame, name, **options).with_columns(pl.col("count") * weight)
        for name, weight in weights.items()
    ]
    return pl.concat(counts, how="vertical_relaxed")


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("keys", [{}, {"doc": "id", "by": "lang"}], ids=str)
@pytest.mark.parametrize("text", TEXTS, ids=str)
@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=repr)
def test_tfidf_sums_weighted_column_counts(tokenizer, text, keys, mode):
    options = {"tokenizer": tokenizer, **keys, **pt.presets.BM25}
    counts = sum_column_counts(NEWS, text, tokenizer=tokenizer, **keys)
    expected = pt.weigh(counts, **keys, **pt.presets.BM25)
    assert_tables_equal(run_in_mode(mode, pt.tfidf, NEWS, text, **options), expected)
    assert_tables_equal(
        run_in_mode(mode, lambda f: pt.fit(f, text, **options).transform(f), NEWS), expected
    )


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("dtype", [pl.String, pl.Int8])
def test_count_terms_accepts_several_list_columns(dtype, mode):
    lists = pl.DataFrame({"a": [[1, 2], None, []], "b": [[2, None], [3], None]}).cast(
        pl.List(dtype)
    )
    counts = run_in_mode(mode, pt.count_terms, lists, {"a": 2, "b": 1}).cast({"term": pl.Int8})
    assert sorted(counts.rows()) == [(0, 1, 2), (0, 2, 3), (1, 3, 1), (2, None, 0)]


@pytest.mark.parametrize("text", [*TEXTS, ["text", pl.col("text")], {"text": 2, "title": 0}])
def test_model_saves_column_names_and_weights(text, tmp_path, capsys):
    pt.fit(NEWS.lazy(), text, progress=True).save(tmp_path / "m")
    assert "120/120" in capsys.readouterr().err
    model = pt.Model.load(tmp_path / "m")
    expected = pt.tfidf(NEWS, text)
    assert_tables_equal(model.transform(NEWS), expected)
    assert abs(model.to_sparse(NEWS) - pt.to_sparse(expected).matrix).max() < 1e-12


def test_search_ranks_by_column_weight():
    notes = pl.DataFrame({"title": ["cups", "kettle"], "body": ["kettle", "cups"]})
    for text, order in (({"title": 3, "body": 1}, [1, 0]), ({"title": 1, "body": 3}, [0, 1])):
        assert pt.SearchIndex(notes, text).search("kettle")["doc"].to_list() == order


@pytest.mark.parametrize(
    "text", ["title", pl.col("text") + " x", *TEXTS[:2], {"title": 0, "text": 2}], ids=str
)
@pytest.mark.parametrize("tokenizer", [None, *TOKENIZERS], ids=repr)
def test_terms_expression_matches_count_terms(tokenizer, text):
    lists = NEWS.lazy().select(terms(text, tokenizer)).collect().to_series()
    actual = {(i, *pair) for i, row in enumerate(lists) for pair in Counter(row).items()}
    expected = pt.count_terms(NEWS, text, tokenizer=tokenizer).drop_nulls()
    assert actual == set(expected.rows())


@pytest.mark.parametrize("tokenizer", [pt.Words(ngram_range=(1, 2)), *TOKENIZERS[3:]], ids=repr)
def test_terms_expression_is_native_and_streams(tokenizer):
    query = NEWS.lazy().with_columns(terms("text", tokenizer))
    assert query.collect_schema() == {**NEWS.schema, "text": pl.List(pl.String)}
    plan = query.show_graph(plan_stage="physical", engine="streaming", raw_output=True)
    assert [word for word in ("python", "in-memory-map", "multiplexer") if word in plan] == []


def test_terms_expression_passes_lists_through():
    frame = pl.DataFrame({"*": [[7, None, 9], None]})
    assert frame.select(terms("*")).to_dict(as_series=False) == {"*": [[7, 9], []]}
