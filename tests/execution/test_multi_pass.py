"""A keyed, lazy `fit` or `transform` is correct on any source, and streams a repeatable one."""

import itertools
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    ENGINES,
    assert_tables_equal,
    generate_sentences,
    make_io_source,
    make_keyed_frame,
    make_text_frame,
)

import polars_tfidf as pt
from polars_tfidf._execution import out_of_core

TEXT = pl.col("text")
MODEL = pt.fit(make_keyed_frame(), doc="id")
PLAN_WORDS = ['"', "'", "\n", "\r\n", "\\", "sample", "rank", "model", "sort", "udf", " SCAN ", "["]
PLAN_LIKE_STRINGS = st.lists(st.sampled_from(PLAN_WORDS), min_size=1, max_size=4).map("".join)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / 'a "sorted"\nsample.parquet'
    make_keyed_frame(400).write_parquet(path, row_group_size=50)
    return pl.scan_parquet(path)


def get_physical_plan(query):
    return query.show_graph(plan_stage="physical", engine="streaming", raw_output=True)


def count_scans(query):
    return get_physical_plan(query).count('"multi-scan')


def build_deterministic_steps(word):
    name = f"_{word}"
    return [
        lambda f: f.with_columns(TEXT.str.replace_all(word, " ", literal=True)),
        lambda f: f.with_columns(TEXT + word),
        lambda f: f.filter(TEXT.ne(word)),
        lambda f: f.with_row_index(name).filter(pl.col(name) != 3).drop(name),
        lambda f: f.with_columns(pl.lit([1, 2]).alias(name)).explode(name).drop(name),
        lambda f: f.with_columns(text=pl.struct(TEXT.alias(name)).struct.field(name)),
        lambda f: f.with_columns(TEXT.str.split(" ").list.eval(pl.element() + word).list.join(" ")),
    ]


def apply_steps(frame, steps):
    for word, index in steps:
        frame = build_deterministic_steps(word)[index](frame)
    return frame


STEPS = st.lists(st.tuples(PLAN_LIKE_STRINGS, st.integers(0, 6)), max_size=3)


@given(steps=STEPS)
def test_transform_streams_scan_with_any_literal_or_column_name(steps, scan):
    rows = apply_steps(scan, steps)
    assert count_scans(MODEL.transform(rows)) == count_scans(MODEL.transform(scan)) > 1
    assert_tables_equal(MODEL.transform(rows), MODEL.transform(rows.collect()))


@given(before=STEPS, after=STEPS)
def test_transform_detects_random_filter_with_any_literal_or_name(before, after, scan):
    rows = apply_steps(scan, before).filter(pl.int_range(pl.len()).shuffle() < 200)
    rows = apply_steps(rows, after).with_columns(text=TEXT.str.slice(0, 0) + "red")
    rows = rows.filter(pl.int_range(pl.len()) < 150)
    weights = MODEL.transform(rows).collect()
    assert weights["count"].sum() == 150
    assert weights["id"].is_unique().all()


@pytest.mark.parametrize(
    "step",
    [
        lambda f: f.unique(),
        lambda f: f.filter(pl.int_range(pl.len()).sample(fraction=1, shuffle=True) >= 0),
        lambda f: f.with_columns(pl.when(pl.col("id").rank("random") > 0).then(TEXT)),
        lambda f: f.select(row=pl.struct("id", "text").shuffle()).unnest("row"),
        lambda f: f.join(pl.LazyFrame({"lang": ["en"]}), on="lang", how="left"),
        lambda f: f.map_batches(lambda frame: frame.sample(fraction=1, shuffle=True)),
        lambda f: f.with_columns(TEXT.map_elements(str.lower, pl.String)),
    ],
)
def test_transform_reads_nondeterministic_source_once(step, scan):
    assert count_scans(MODEL.transform(step(scan))) == 1
    assert_tables_equal(MODEL.transform(step(scan)), MODEL.transform(scan.collect()))


def test_transform_streams_scan_lines(tmp_path):
    (tmp_path / "f").write_text("red fox\nhen\n")
    lines = pl.scan_lines(tmp_path / "f", name="text").with_row_index("id")
    assert count_scans(MODEL.transform(lines)) > 1
    assert MODEL.transform(lines).collect()["count"].sum() == 3


@pytest.mark.parametrize("options", [{"norm": None}, {"by": "lang", **pt.presets.BM25}], ids=str)
@pytest.mark.parametrize(
    "tokenizer",
    [pt.Words(stemmer="english"), pt.Words(ngram_range=(1, 3)), pt.Chars(within_words=True)],
    ids=repr,
)
def test_transform_does_not_buffer_scanned_text(tokenizer, options, scan):
    """A multiplexer buffers without limit, and so would one read shared by all the passes."""
    model = pt.fit(make_keyed_frame(), tokenizer=tokenizer, **options)
    assert '"multiplexer' not in get_physical_plan(model.transform(scan))
    assert count_scans(model.transform(scan, doc="id")) == 4
    assert '"multiplexer' in get_physical_plan(pt.tfidf(scan))


CHANGES = {
    "order": lambda frame: frame.reverse(),
    "keys": lambda frame: frame.with_columns(pl.col("id") // 2),
    "text": lambda frame: frame.with_columns(TEXT + " owl"),
    "shorter": lambda frame: frame.head(-1),
    "longer": lambda frame: pl.concat([frame, frame.head(1)]),
    "extra null key": lambda frame: pl.concat([frame, frame.clear(1)]),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("change", CHANGES)
def test_transform_of_changing_source_is_consistent_or_raises(change, engine, monkeypatch):
    # Simulate a file that is replaced between passes: its plan is still repeatable.
    monkeypatch.setattr(out_of_core, "is_repeatable", lambda rows: True)
    versions = [make_keyed_frame(), CHANGES[change](make_keyed_frame())]
    error_messages = []
    for changed_read in range(4):
        reads = itertools.count()
        rows = make_io_source(
            make_keyed_frame().schema,
            lambda r=reads, changed=changed_read: versions[next(r) == changed],
        )
        try:
            weights = MODEL.transform(rows).collect(engine=engine)
        except pl.exceptions.PolarsError as error:
            error_messages.append(str(error))
        else:
            assert_tables_equal(weights, MODEL.transform(versions[0]))
    assert len(error_messages) >= 3
    assert all(re.search("The source changed while it was read", text) for text in error_messages)


@pytest.mark.parametrize("options", [{}, pt.presets.BM25], ids=str)
def test_transform_slices_of_noncontiguous_documents_are_consistent(options, tmp_path):
    frame = make_text_frame(generate_sentences(500, max_length=4) * 20).with_columns(
        id=pl.int_range(pl.len()) % 5000
    )
    frame.write_parquet(tmp_path / "f", row_group_size=700)
    model = pt.fit(frame, doc="id", **options)
    scan = pl.scan_parquet(tmp_path / "f")
    full_result = model.transform(scan).collect()
    page_size = len(full_result) // 4 + 1
    query = model.transform(scan)
    pages = pl.concat(query.slice(i * page_size, page_size).collect() for i in range(4))
    assert pages["id"].equals(full_result["id"])
    assert_tables_equal(pages, model.transform(frame))
