"""The chart functions, tested through their data and their rendered output."""

import datetime as dt
import subprocess
import sys
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import altair as alt
import polars as pl
import pytest
import vl_convert
from support import assert_close, make_keyed_frame, make_text_frame, to_dense

import polars_tfidf as pt
from polars_tfidf import plot

SPECIAL_TERMS = ["<b>", "a.b", "中文", "x[0]", "'\"", "constructor", "__proto__", "toString"]


def render_labels(chart):
    svg = ET.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    return [node.text for node in svg.iter("{http://www.w3.org/2000/svg}text")]


def render_marks(chart, role):
    """Return the scene graph items of `role`, each with the `left` offset of its group."""
    node = vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]
    items = []
    stack = [(node, 0)]
    while stack:
        mark, left = stack.pop()
        for item in mark["items"]:
            if mark["role"] == role:
                items.append({**item, "left": left})
            stack += [(child, left + item.get("x", 0)) for child in item.get("items", [])]
    return items


def build_chart(name, table, **options):
    return getattr(plot, name)(table, *([["oil"]] if name == "trend" else []), **options)


@pytest.mark.parametrize("name", plot.__all__)
def test_plot_renders_terms_and_keys_as_text(name):
    frame = pl.DataFrame({"a.b": ["<i>", "valueOf", None], "text": [SPECIAL_TERMS, ["a.b"], []]})
    keys = {} if name == "common_terms" else {"doc": "a.b"}
    terms = [SPECIAL_TERMS] if name == "trend" else []
    chart = getattr(plot, name)(pt.tfidf(frame.lazy(), doc="a.b"), *terms, **keys)
    labels = {label.rstrip("\u200b") for label in render_labels(chart) if label}
    assert labels >= {*SPECIAL_TERMS, *(["<i>", "valueOf", "null"] if keys else [])}
    assert vl_convert.vegalite_to_png(chart.to_dict()).startswith(b"\x89PNG")


def test_top_terms_sorts_each_panel():
    counts = pt.count_terms(make_text_frame(["aa bb bb", "aa aa bb"]))
    labels = render_labels(plot.top_terms(counts, value="count"))
    assert [label for label in labels if label in ("aa", "bb")] == ["bb", "aa", "aa", "bb"]


def test_top_terms_by_plots_group_means():
    weights = pt.tfidf(make_keyed_frame(), doc="id", by="lang")
    data = plot.top_terms(weights, 3, doc="id", by="lang").data.filter(label="de")
    means = to_dense(weights.filter(lang="de"), doc="id").mean(0)
    assert_close(data["value"], sorted(means, reverse=True)[:3])


def test_plot_embeds_only_displayed_rows():
    weights = pt.tfidf(make_keyed_frame(3000), doc="id")
    assert len(plot.top_terms(weights, 1, doc="id", panels=5).data) == 5
    assert len(plot.heatmap(weights, 4, doc="id", docs=6).data) == 24
    assert (
        plot.common_terms(weights, 3).data["value"].to_list()
        == sorted(weights.unique("term")["df"].drop_nulls(), reverse=True)[:3]
    )
    with pytest.raises(ValueError, match=r"Reduce `k` \(got 100\) or `docs`"):
        plot.heatmap(weights, 100, doc="id", docs=100)


SCORES = pl.DataFrame(
    {
        "label": ["crude", "crude", "acq", "acq"],
        "term": ["oil", "said", "shares", "oil"],
        "count": [5, 9, 4, 1],
        "score": [3.0, 0.5, 2.0, -1.0],
    }
)


def test_plot_is_imported_lazily():
    program = "import sys, polars_tfidf as pt; print('altair' in sys.modules, pt.plot.__name__)"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["False", "polars_tfidf.plot"]
    assert not hasattr(pt, "plots")


@pytest.mark.parametrize(
    ("name", "default_title"),
    [
        ("top_terms", "Top terms by label"),
        ("heatmap", "Term score by label"),
        ("common_terms", "Terms in the most documents"),
        ("trend", "Terms by label"),
    ],
)
def test_plot_titles(name, default_title):
    assert default_title in render_labels(build_chart(name, SCORES))
    assert "<b>'a\\\"" in render_labels(build_chart(name, SCORES.drop("count"), title="<b>'a\\\""))
    assert default_title in render_labels(build_chart(name, SCORES.clear()))
    with pytest.raises(TypeError, match="`title` must be a string"):
        build_chart(name, SCORES, title={"signal": "1"})


@pytest.mark.parametrize("name", plot.__all__)
@pytest.mark.parametrize("column_name", ["a\\\"'.[b]\nc\\", "constructor"])
def test_plot_renders_column_names_as_text(name, column_name):
    chart = build_chart(
        name, SCORES.rename({"score": column_name, "label": column_name * 2}), value=column_name
    )
    assert column_name.split() in [
        label.rstrip("\u200b").split() for label in render_labels(chart) if label
    ]


def test_top_terms_value_defaults_to_weight_then_score_then_count():
    def get_values(table, **keys):
        return plot.top_terms(table, **keys).data["value"].to_list()

    assert get_values(SCORES.with_columns(weight=0.25)) == [0.25] * 4
    assert get_values(SCORES) == get_values(SCORES, by="label") == [3, 0.5, 2, -1]
    assert get_values(SCORES.drop("score")) == [9, 5, 4, 1]


def test_top_terms_panels_are_aligned_with_separate_axes():
    counts = pt.count_terms(
        make_text_frame(["aa", "bb", "cc", "extraordinarily", "dd", "ee", "ff"])
    )
    chart = plot.top_terms(counts, panels=5, columns=2)
    offsets = [bar["left"] for bar in render_marks(chart, "mark")]
    assert (len(offsets), len(set(offsets))) == (5, 2)
    assert render_labels(chart).count("count") == 5
    assert "The first 5 of 7. Increase `panels` for more." in render_labels(chart)
    assert not any("first" in label for label in render_labels(plot.top_terms(counts)))


def test_top_terms_separates_keys_with_equal_labels():
    frame = pl.DataFrame({"id": ["null", None], "text": ["red", "fox"]})
    assert render_labels(plot.top_terms(pt.tfidf(frame, doc="id"))).count("weight") == 2


def test_top_terms_by_omits_bar_for_empty_document():
    frame = pl.DataFrame({"g": ["a", "a", "b"], "text": ["red", "", ""]})
    data = plot.top_terms(pt.tfidf(frame, by="g"), by="g").data
    assert data["label", "term", "value"].rows() == [("a", "red", 0.5), ("b", "(no terms)", 0)]


@pytest.mark.parametrize("table", [SCORES, SCORES.drop("score")], ids=["scores", "counts"])
def test_heatmap_only_zero_is_white(table):
    fills = [cell["fill"] for cell in render_marks(plot.heatmap(table), "mark")]
    assert (len(fills), fills.count("rgb(255, 255, 255)")) == (6, 2)


def test_heatmap_has_no_all_zero_rows():
    counts = pt.count_terms(make_text_frame(["aa aa aa bb bb", "cc", "dd"]))
    assert plot.heatmap(counts, 3).data.filter(pl.col("value") > 0)["term"].to_list() == [
        *("aa", "cc", "dd")
    ]
    assert "2 of 3: the first that have any of these terms." in render_labels(
        plot.heatmap(counts, 2)
    )


def test_heatmap_with_explicit_terms():
    counts = pt.count_terms(make_text_frame(["aa", "bb", "", "cc cc", "bb"]))
    chart = plot.heatmap(counts, terms=["cc", "bb", "zz"], docs=2)
    assert chart.data["label"].unique(maintain_order=True).to_list() == ["1", "3"]
    assert chart.data["value"].to_list() == [0, 1, 0, 2, 0, 0]
    assert "Not found: zz" in vl_convert.vegalite_to_svg(chart.to_dict())


@pytest.mark.parametrize(
    ("keys", "mark"),
    [
        ([2023, 2020, 2021], "line"),
        ([dt.date(2020, month, 1) for month in (5, 1, 2)], "line"),
        ([dt.datetime(2020, 1, 1, hour, tzinfo=dt.UTC) for hour in (5, 1, 2)], "line"),
        (["c", "a", "b"], "bar"),
    ],
)
def test_trend_sorts_keys_and_fills_missing_terms_with_zero(keys, mark):
    frame = pl.DataFrame({"at": [*keys, keys[0]], "text": ["oil oil", "oil up", "", "up up"]})
    counts = pt.count_terms(frame.lazy(), by="at")
    chart = plot.trend(counts, ["oil"], doc="at")
    assert chart.data["value"].to_list() == [1, 0, 2]
    assert chart.to_dict()["mark"]["type"] == mark
    assert "oil" in render_labels(chart)
    assert plot.trend(counts, ["oil"], by="at").data["value"].to_list() == [1, 0, 1]
    shares = plot.trend(counts, ["oil"], by="at", share=True)
    assert shares.data["value"].to_list() == [0.5, 0, 0.5]


def test_trend_reports_omitted_null_keys():
    counts = pt.count_terms(pl.DataFrame({"year": [2020, None], "text": "oil"}), doc="year")
    assert "null year are omitted" in vl_convert.vegalite_to_svg(
        build_chart("trend", counts).to_dict()
    )


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda: plot.trend(SCORES, "oil"), TypeError, "must be a list"),
        (lambda: plot.trend(SCORES, []), ValueError, "at least one term"),
        (lambda: plot.trend(SCORES, map(str, range(21))), ValueError, "1 to 20 terms"),
        (lambda: plot.trend(SCORES, ["oil"], share=True), ValueError, "non-negative values"),
        (
            lambda: plot.trend(pt.count_terms(make_text_frame(["oil"] * 5001)), ["oil"]),
            ValueError,
            "coarser key",
        ),
        (
            lambda: plot.heatmap(SCORES, terms=map(str, range(200))),
            ValueError,
            r"Reduce `terms` \(got 200\) or `docs`",
        ),
        (lambda: plot.top_terms(SCORES, columns=0), ValueError, "columns`? must be"),
    ],
)
def test_plot_rejects_invalid_arguments(call, error_type, message):
    with pytest.raises(error_type, match=message):
        call()


def test_top_terms_plots_distinctive_terms_unchanged():
    table = pt.distinctive_terms(make_keyed_frame(), group="lang", k=3)
    data = plot.top_terms(table).data
    assert data["term", "value"].rows() == table["term", "score"].rows()


def parse_start_tags(html):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(html)
    return tags


@pytest.mark.parametrize("name", plot.__all__)
@pytest.mark.parametrize("markup", ["</script><b>", "</ScRiPt ><b>", "<!--<script>"])
def test_plot_markup_stays_text_in_html(name, markup, tmp_path):
    key = markup + "1"
    term = markup + "2"
    key_column = markup + "3"
    value_column = markup + "4"
    title = markup + "5"
    missing = markup + "6"
    table = pl.DataFrame({key_column: [key], "term": [term], value_column: [1.0]})
    options = {"value": value_column}
    expected = [term, value_column]
    if name != "common_terms":
        expected += [key, key_column]
    if name in ("heatmap", "trend"):
        options["terms"] = [term, missing]
    if name == "trend":
        options["share"] = True
    chart = getattr(plot, name)(table, **options)
    titled = getattr(plot, name)(table, **options, title=title)
    other = alt.Chart(pl.DataFrame({"x": [1]})).mark_point()
    combined = other | chart.properties(name="renamed") & titled
    charts = [chart, combined, *([] if name == "top_terms" else [other + titled])]
    for candidate in charts:
        candidate.save(tmp_path / "chart.html")
        saved = (tmp_path / "chart.html").read_text(encoding="utf-8")
        for html in (saved, candidate.to_html(), candidate._repr_mimebundle_()["text/html"]):
            assert "b" not in parse_start_tags(html)
            assert markup not in html
    rendered = "\n".join(filter(None, render_labels(combined))).replace("\u200b", "")
    assert [text for text in [*expected, title] if text not in rendered] == []


def test_common_terms_keeps_escaped_terms_distinct():
    table = pl.DataFrame({"doc": 0, "term": ["</script>", "<\u200b/script>", "</s>"]})
    terms = plot.common_terms(table).data["term"]
    assert terms.n_unique() == 3
    assert "</s>" in terms


def test_common_terms_shows_df_of_statistics_tables():
    frame = pl.DataFrame({"shop": [*"aabb"], "text": ["red red fox", "red fox", "red hen", ""]})
    counts = pt.count_terms(frame, by="shop")
    weights = pt.tfidf(frame)
    tables = [
        pt.fit(frame).terms,
        pt.fit(frame, by="shop").terms,
        pt.term_stats(counts).lazy(),
        pt.term_stats(counts, by="shop"),
        pl.concat(map(pt.term_stats, counts.partition_by("shop"))),
        weights,
        weights.drop("count"),
        weights.select("doc", "term", "df"),
        weights.select("term"),
    ]
    for table in tables:
        rows = plot.common_terms(table).data["term", "value"].rows()
        assert rows == [("red", 3), ("fox", 2), ("hen", 1)]


def test_common_terms_rejects_tables_without_document_frequency():
    frame = make_text_frame(["red fox", "red hen"])
    terms = pt.fit(frame).terms
    totals = pt.term_stats(pt.count_terms(frame)).drop("df")
    for table in (terms.select("term", "idf"), terms.lazy().select("term"), totals):
        with pytest.raises(ValueError, match=r"one row per term.*Keep 'df'.*`value`"):
            plot.common_terms(table)
    assert plot.common_terms(totals, value="total").data["value"].to_list() == [2, 1, 1]


@pytest.mark.parametrize("value", [None, "weight"])
def test_common_terms_reports_truncation_in_subtitle(value):
    weights = pt.tfidf(make_text_frame(["red fox", "red hen"]))
    chart = plot.common_terms(pt.top_terms(weights, 1), value=value)
    assert chart.title.subtitle == ["Only top terms are counted: the table is truncated."]
    assert plot.common_terms(weights, value=value).title.subtitle is alt.Undefined


def test_trend_does_not_report_truncated_terms_as_zero():
    frame = pl.DataFrame({"year": [2020, 2021], "text": ["oil oil gas", "oil gas gas"]})
    table = pt.top_terms(pt.count_terms(frame, doc="year"), 1, doc="year", value="count")
    chart = plot.trend(table, ["oil"])
    assert chart.data["value"].to_list() == [2, None]
    for candidate in (chart, plot.heatmap(table)):
        assert "not among the top terms" in vl_convert.vegalite_to_svg(candidate.to_dict())
    with pytest.raises(ValueError, match="share=True needs every term"):
        plot.trend(table, ["oil"], share=True)
    with pytest.raises(ValueError, match="by='year' needs every term"):
        plot.trend(table.with_row_index("doc"), ["oil"], by="year")
