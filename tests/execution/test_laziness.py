"""Lazy queries read no data when built, and are correct on any source."""

import polars as pl
import pytest
from support import (
    ENGINES,
    assert_tables_equal,
    make_io_source,
    make_keyed_frame,
    make_one_shot_source,
    make_unreadable_source,
)

import polars_tfidf as pt

KEYS = {"doc": "id", "by": "lang"}
MODEL = pt.fit(make_keyed_frame(), min_df=2, **KEYS, **pt.presets.BM25)
NATIVE_QUERIES = {
    "count_terms": lambda f: pt.count_terms(f, **KEYS),
    "tfidf": lambda f: pt.tfidf(f, **KEYS),
    "no norm": lambda f: pt.tfidf(f, doc="id", norm=None),
    "pruned": lambda f: pt.tfidf(f, doc="id", min_df=2, max_features=20),
    "max_features, no norm": lambda f: pt.tfidf(f, **KEYS, max_features=20, **pt.presets.BM25),
    "bigrams": lambda f: pt.tfidf(f, doc="id", tokenizer=pt.Words(ngram_range=(1, 2))),
    "chars": lambda f: pt.tfidf(f, doc="id", tokenizer=pt.Chars(within_words=True)),
    "weigh": lambda f: pt.weigh(pt.count_terms(f, **KEYS), **KEYS),
    "term_stats": lambda f: pt.term_stats(pt.count_terms(f, **KEYS), **KEYS),
    "top_terms": lambda f: pt.top_terms(pt.tfidf(f, **KEYS), 2, **KEYS, value="count"),
    "to_wide": lambda f: pt.to_wide(pt.tfidf(f, **KEYS), **KEYS, terms=["red", "fox"]),
    "transform": MODEL.transform,
    "model.weigh": lambda f: MODEL.weigh(pt.count_terms(f, **KEYS), doc="id"),
}
QUERIES = {
    **NATIVE_QUERIES,
    "stems": lambda f: pt.tfidf(f, doc="id", tokenizer=pt.Words(stemmer="english")),
    "similar": lambda f: pt.similar(pt.tfidf(f, **KEYS), **KEYS, k=2),
}
LONG_TABLE_QUERIES = {
    **{
        name: build_query
        for name, build_query in NATIVE_QUERIES.items()
        if name not in ("term_stats", "to_wide")
    },
    "row index": lambda f: pt.tfidf(f, max_features=20).rename({"doc": "id"}),
    "row index, no norm": lambda f: pt.tfidf(f, max_features=20, norm=None).rename({"doc": "id"}),
}


@pytest.fixture
def shuffling_sources(tmp_path):
    make_keyed_frame().write_parquet(tmp_path / "f")
    seeds = iter(range(99))
    return (
        make_io_source(
            make_keyed_frame().schema,
            lambda: make_keyed_frame().sample(fraction=1, shuffle=True, seed=next(seeds)),
        ),
        pl.scan_parquet(tmp_path / "f").sort(pl.int_range(pl.len()).shuffle()),
    )


@pytest.mark.parametrize("name", QUERIES)
def test_query_construction_reads_no_data(name):
    query = QUERIES[name](make_unreadable_source(make_keyed_frame().schema))
    assert query.collect_schema() == QUERIES[name](make_keyed_frame()).schema
    with pytest.raises(Exception, match="The source was read"):
        query.collect()


@pytest.mark.parametrize("name", NATIVE_QUERIES)
def test_query_plan_has_no_python_node(name, tmp_path):
    make_keyed_frame().write_parquet(tmp_path / "f")
    plan = (
        NATIVE_QUERIES[name](pl.scan_parquet(tmp_path / "f")).explain().replace(str(tmp_path), "")
    )
    assert "python" not in plan.lower()
    assert "python" in QUERIES["stems"](make_keyed_frame().lazy()).explain().lower()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", QUERIES)
def test_query_accepts_one_shot_source(name, engine):
    assert_tables_equal(
        QUERIES[name](make_one_shot_source(make_keyed_frame())).collect(engine=engine),
        QUERIES[name](make_keyed_frame()),
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", QUERIES)
def test_query_accepts_shuffling_source(name, engine, shuffling_sources):
    for source in shuffling_sources:
        assert_tables_equal(
            QUERIES[name](source).collect(engine=engine), QUERIES[name](make_keyed_frame())
        )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["count_terms", "tfidf", "no norm", "pruned"])
def test_query_keeps_keys_aligned_when_result_is_reused(name, engine, shuffling_sources):
    is_red = pl.col("term") == "red"
    is_odd = pl.col("id") % 2 == 1
    for step in (
        lambda t: pl.concat([t.filter(is_red), t.filter(is_odd)]),
        lambda t: t.join(t.filter(is_red).select("id").unique(), on="id"),
        lambda t: t.join(t.select("term").unique(), on="term"),
        lambda t: t.select("id"),
    ):
        for source in shuffling_sources:
            result = step(NATIVE_QUERIES[name](source)).collect(engine=engine)
            assert_tables_equal(result, step(NATIVE_QUERIES[name](make_keyed_frame())))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", LONG_TABLE_QUERIES)
def test_query_values_are_unchanged_by_downstream_steps(name, engine):
    build_query = LONG_TABLE_QUERIES[name]
    expected = build_query(make_keyed_frame())
    for step in (
        lambda t: t.filter(pl.col("id") == 7),
        lambda t: t.filter(pl.col("term") == "red"),
        lambda t: t.filter(pl.col("count") > 1, pl.nth(0).is_not_null()),
        lambda t: t.select("id", "term", pl.last()),
        lambda t: t.select(pl.len()),
    ):
        assert_tables_equal(
            step(build_query(make_one_shot_source(make_keyed_frame()))).collect(engine=engine),
            step(expected),
        )
    head = build_query(make_one_shot_source(make_keyed_frame())).head(5).collect(engine=engine)
    assert head.height == 5
    assert_tables_equal(head, expected.join(head, on=["id", "term"], how="semi", nulls_equal=True))


def test_fit_accepts_one_shot_source():
    model = pt.fit(make_one_shot_source(make_keyed_frame()), progress=True, **KEYS)
    assert_tables_equal(model.terms, pt.fit(make_keyed_frame(), **KEYS).terms)


def test_query_can_be_collected_repeatedly_and_concurrently():
    query = pt.tfidf(make_keyed_frame().lazy(), doc="id")
    for result in (query.collect(), *pl.collect_all([query, query])):
        assert_tables_equal(result, pt.tfidf(make_keyed_frame(), doc="id"))


@pytest.mark.parametrize("name", [*LONG_TABLE_QUERIES, "stems"])
def test_query_can_be_sliced_across_batches(name):
    """Polars before 2.2 panics when a gather is stopped early."""
    copies = [make_keyed_frame().with_columns(pl.col("id") + 1000 * i) for i in range(300)]
    query = {**QUERIES, **LONG_TABLE_QUERIES}[name](pl.concat(copies, rechunk=True).lazy())
    assert [len(sliced.collect()) for sliced in (query.head(5), query.slice(100, 5))] == [5, 5]
