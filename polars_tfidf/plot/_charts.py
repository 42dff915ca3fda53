"""The public chart functions."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import polars as pl
lazy import altair as alt

from polars_tfidf._analysis.top_terms import top_terms as select_top_terms
from polars_tfidf._columns import HAS_TERM, TERM
from polars_tfidf._execution import collect_query
from polars_tfidf._matrix.to_matrix import select_values
from polars_tfidf._typing import AnyFrame, Names
from polars_tfidf._validation import check_bool, check_positive_integer, get_schema, get_term_dtype
from polars_tfidf._weighting.ranking import round_for_ranking
from polars_tfidf.plot import _cells, _labels
from polars_tfidf.plot._cells import KEY_INDEX, MAX_MARKS, VALUE, check_mark_count, is_truncated
from polars_tfidf.plot._labels import (
    SORT_BY_KEY_INDEX,
    SORT_BY_RANK,
    build_title,
    escape_vega_label,
)

_BAR_COLOR = "datum.value < 0 ? '#d6604d' : '#4c78a8'"  # Red if negative, else blue.
_MAX_TREND_TERMS = 20  # The size of the largest categorical color scheme.


def top_terms(
    weights: AnyFrame,
    k: int = 10,
    *,
    doc: Names | None = None,
    by: Names | None = None,
    value: str | None = None,
    panels: int = 12,
    columns: int = 4,
    title: str | None = None,
) -> alt.FacetChart:
    """Plot the top `k` terms as bars, in a panel for each of the first `panels` documents.

    `value` is the table's weight, else its score, else its count. With `by`, a panel is a group,
    and a bar is the term's mean `value` over its documents. A row holds `columns` panels.

    Examples
    --------
    >>> weights = pt.tfidf(pl.DataFrame({"text": ["red fox", "red hen"]}))
    >>> pt.plot.top_terms(weights, 1).data["term"].to_list()
    ['fox', 'hen']
    """
    check_mark_count(k=k, panels=panels)
    check_positive_integer("columns", columns)
    cells, keys, value, _ = _cells.read_chart_cells(weights, doc, by, value)
    panel = keys.group_aliases or keys.aliases
    cells = _cells.add_key_index(_cells.divide_by_group_size(cells, keys), panel)
    table = _cells.sum_first_keys(cells, panel, panels)
    table = table.filter(HAS_TERM | (pl.len().over("key_index") == 1))
    data = _labels.build_chart_data(
        select_top_terms(table, k, doc="key_index", value="value"), panel
    )

    key_count = table["key_count"][0] if len(table) else 0
    note = f"The first {panels:,} of {key_count:,}. Increase `panels` for more."
    default_title = f"Top terms by {_labels.format_key_title(keys.by or keys.doc)}"
    header = alt.Header(labelFontWeight="bold", labelFontSize=12, labelLimit=180, labelPadding=4)
    facet = alt.Facet("label:N", sort=SORT_BY_KEY_INDEX, title=None, header=header)
    bars = _build_bars(data, f"mean {value}" if keys.by else value).properties(width=150)
    heading = build_title(title, default_title, note if key_count > panels else "")
    chart = bars.facet(facet, columns=int(columns), align="all", title=heading)
    # Counts and scores grow with document length, so a shared scale would hide short documents.
    chart = chart.resolve_scale(x="shared" if value == "weight" else "independent", y="independent")
    return chart.resolve_axis(x="independent")  # type: ignore[no-any-return]


def common_terms(
    table: AnyFrame, k: int = 20, *, value: str | None = None, title: str | None = None
) -> alt.Chart:
    """Plot the `k` terms with the highest document frequency as bars.

    `table` has a row per document and term, or is a statistics table (`Model.terms` or
    `term_stats`), whose `df` is summed over groups. With `value`, such as "count", terms are
    ranked by the sum of that column instead.

    Examples
    --------
    >>> counts = pt.count_terms(pl.DataFrame({"text": ["red fox", "red hen"]}))
    >>> pt.plot.common_terms(counts, 1).data.select("term", "value").rows()
    [('red', 2)]
    >>> pt.plot.common_terms(pt.term_stats(counts), 1).data.select("term", "value").rows()
    [('red', 2)]
    """
    check_mark_count(k=k)
    schema = get_schema(table)
    get_term_dtype(schema)
    if value is not None:
        row_value = select_values(schema, value)
        default_title = f"Terms with the largest total {value}"
    else:
        row_value = _count_documents(schema)
        default_title = "Terms in the most documents"
    cells = table.lazy().select(TERM, value=row_value).filter(HAS_TERM)
    totals = cells.group_by("term").agg(VALUE.sum()).with_columns(doc=0)
    data = collect_query(select_top_terms(totals, k, value="value")).drop("doc")
    if row_value is HAS_TERM and not _cells.has_document_key(schema) and data["value"].max() == 1:
        raise ValueError(
            f"`table` has one row per term, and its columns {schema.names()} give no document "
            "frequency. Keep 'df', as in model.terms, or pass the column to plot as `value`."
        )
    note = "Only top terms are counted: the table is truncated." if is_truncated(table) else ""
    bars = _build_bars(
        data.with_columns(term=_labels.format_labels(data["term"])), value or "documents"
    )
    return bars.properties(width=360, title=build_title(title, default_title, note))


def _count_documents(schema: pl.Schema) -> pl.Expr:
    """Return the number of documents that each row represents."""
    if "count" in schema:
        return select_values(schema, "count") > 0
    # A weights table repeats `df` for each document, so only a statistics table's is summed.
    is_statistics_table = "df" in schema and schema.keys().isdisjoint({"doc", "weight"})
    return select_values(schema, "df") if is_statistics_table else HAS_TERM


def _build_bars(data: pl.DataFrame, measure: str) -> alt.Chart:
    """Return horizontal bars in `rank` order, with `measure` as the x-axis title."""
    min_step = 1 if data["value"].dtype.is_integer() else alt.Undefined
    x_axis = alt.Axis(tickCount=4, tickMinStep=min_step, titleFontWeight="normal")
    y_axis = alt.Axis(ticks=False, domain=False, labelPadding=5, labelFontSize=11)
    x = alt.X("value:Q", title=escape_vega_label(measure), axis=x_axis)
    y = alt.Y("term:N", sort=SORT_BY_RANK, title=None, axis=y_axis)
    chart = alt.Chart(data, height=alt.Step(17)).mark_bar(color=alt.ExprRef(_BAR_COLOR))
    return _labels.add_tooltips(chart.encode(x, y))


def heatmap(
    weights: AnyFrame,
    k: int = 30,
    *,
    doc: Names | None = None,
    by: Names | None = None,
    value: str | None = None,
    docs: int = 30,
    terms: Iterable[Any] | None = None,
    title: str | None = None,
) -> alt.Chart:
    """Plot the document-term matrix of the first `docs` documents and their `k` top-ranked terms.

    `value` is the table's weight, else its score, else its count. With `terms`, those are the
    columns, and the rows are the first documents that contain any of them.

    Examples
    --------
    >>> weights = pt.tfidf(pl.DataFrame({"text": ["red fox", "red hen"]}))
    >>> pt.plot.heatmap(weights, 2).data.filter(pl.col("value") > 0)["label", "term"].rows()
    [('0', 'fox'), ('1', 'hen')]
    """
    cells, keys, value, selected = _cells.read_chart_cells(weights, doc, by, value, terms)
    cells = _cells.add_key_index(cells, keys.aliases)
    if selected is None:
        check_mark_count(k=k, docs=docs)
        table = _cells.sum_first_keys(cells, keys.aliases, docs)
        selected = _select_terms(table, k)
    else:
        check_mark_count(terms=len(selected), docs=docs)
        table = _cells.sum_first_keys(
            cells.filter(TERM.is_in(selected.implode())), keys.aliases, docs
        )
    # A document without any term keeps its row, as in every matrix.
    table = table.filter(TERM.is_in(selected.implode()) | ~HAS_TERM.any().over("key_index"))
    rows = table.select("key_index", *keys.aliases).unique()
    grid = rows.join(selected.to_frame("term").with_row_index("rank", 1), how="cross")
    values = table.select("key_index", "term", "value")
    grid = grid.join(values, on=["key_index", "term"], how="left")
    data = _labels.build_chart_data(grid.with_columns(VALUE.fill_null(0)), keys.aliases)

    key_count = table["key_count"][0] if len(table) else 0
    omission_note = f"{len(rows):,} of {key_count:,}: the first that have any of these terms."
    notes = [omission_note] if len(rows) < key_count else []
    notes.append(_labels.describe_missing_terms(selected, table["term"]))
    if is_truncated(weights) and grid["value"].has_nulls():
        notes.append("White means that the term is not among the top terms.")
    name = _labels.format_key_title(keys.names)
    axis = partial(alt.Axis, ticks=False, domain=False, labelPadding=5, labelFontSize=11)
    x = alt.X("term:N", sort=SORT_BY_RANK, title=None, axis=axis(labelAngle=-45))
    y = alt.Y("label:N", sort=SORT_BY_KEY_INDEX, title=name, axis=axis())
    color = alt.Color("value:Q", title=escape_vega_label(value), scale=_build_scale(data["value"]))
    chart = alt.Chart(data, title=build_title(title, f"Term {value} by {name}", *notes))
    chart = chart.mark_rect(stroke="#e8e8e8", strokeWidth=0.5)
    return _labels.add_tooltips(chart.encode(x, y, color))


def _select_terms(table: pl.DataFrame, k: int) -> pl.Series:
    """Return `k` terms by rank, ordered by their top document so that they form a diagonal."""
    ranked = select_top_terms(table.filter(HAS_TERM), k, doc="key_index", value="value")
    ranked = ranked.sort("rank", -round_for_ranking(VALUE), KEY_INDEX)
    ranked = ranked.unique("term", keep="first", maintain_order=True)
    return ranked.sort("rank", KEY_INDEX).head(k).sort(KEY_INDEX, "rank")["term"]


def _build_scale(values: pl.Series) -> alt.Scale:
    """Return a color scale: white at zero, blue above and red below."""
    largest = values.filter(values.is_finite()).abs().max() or 1
    # The scale has a step at zero, so that small values are distinguishable from it.
    stops = {0: "white", 1e-6: "#e1edf8", 0.5: "#5b9fd0", 1: "#08306b"}
    if (values < 0).any():
        stops = {-1: "#b2182b", -1e-6: "#fde5dc", **stops}
    domain = [stop * float(largest) for stop in stops]  # type: ignore[arg-type]
    return alt.Scale(domain=domain, range=list(stops.values()), interpolate="rgb")


def trend(
    table: AnyFrame,
    terms: Iterable[Any],
    *,
    doc: Names | None = None,
    by: Names | None = None,
    value: str | None = None,
    share: bool = False,
    title: str | None = None,
) -> alt.Chart:
    """Plot the `value` of `terms` by the table's key: lines for dates or numbers, else bars.

    `value` is the table's weight, else its score, else its count. With `by`, a point is a group,
    and shows the mean over its documents. With `share`, it shows the term's fraction of the total
    of all terms at that point, which removes differences in text volume.

    Examples
    --------
    >>> news = pl.DataFrame({"year": [2020, 2021, 2021], "text": ["oil up", "gas up", "oil oil"]})
    >>> counts = pt.count_terms(news, doc="year")
    >>> pt.plot.trend(counts, ["gas"], share=True).data["label", "value"].rows()
    [('2020', 0.0), ('2021', 0.25)]
    """
    check_bool("share", share)
    cells, keys, value, selected = _cells.read_chart_cells(table, doc, by, value, terms)
    if selected is None or len(selected) > _MAX_TREND_TERMS:
        raise ValueError(f"`terms` must have 1 to {_MAX_TREND_TERMS} terms. For more, use heatmap.")
    if is_truncated(table) and (share or keys.by):
        raise ValueError(
            f"{'share=True' if share else f'by={by!r}'} needs every term of each document, but "
            "`table` has a 'rank' column, so it holds only top terms. Pass the output of "
            "pt.count_terms or pt.tfidf, or drop 'rank' to aggregate only these rows."
        )
    x_keys = keys.group_aliases or keys.aliases
    name = _labels.format_key_title(keys.by or keys.doc)
    cells = cells if share else _cells.divide_by_group_size(cells, keys)
    totals = _sum_terms(cells, x_keys, selected, share)
    points = totals.select(x_keys).unique()
    if len(points) * len(selected) > MAX_MARKS:
        raise ValueError(
            f"A chart is limited to {MAX_MARKS:,} marks, but {name} has {len(points):,} values. "
            'Count by a coarser key, such as pl.col("date").dt.truncate("1mo"), or pass it as `by`.'
        )

    key = points.to_series()
    is_time = key.dtype in (pl.Date, pl.Datetime)
    is_line = len(x_keys) == 1 and (is_time or key.dtype.is_numeric())
    notes = [_labels.describe_missing_terms(selected, totals["term"])]
    if is_line and key.has_nulls():
        points = points.drop_nulls()
        notes.append(f"Rows with a null {name} are omitted.")
    if is_line and is_time and key.count():  # The axis labels only the start of a year.
        notes.insert(0, f"From {key.min()!s} to {key.max()!s}.")
    grid = points.sort(x_keys, nulls_last=True).with_row_index("key_index")
    grid = grid.join(selected.to_frame("term").with_row_index("rank", 1), how="cross")
    grid = grid.join(totals, on=[*x_keys, "term"], how="left", nulls_equal=True)
    if not is_truncated(table):
        grid = grid.with_columns(VALUE.fill_null(0))
    elif grid["value"].has_nulls():
        notes.append("A gap means that the term is not among the top terms.")

    if is_line:
        chart = _build_lines(grid, x_keys[0], name, is_time)
    else:
        x = alt.X("label:N", sort=SORT_BY_KEY_INDEX, title=name, axis=alt.Axis(labelAngle=-45))
        step = alt.Step(
            min(max(480 // max(len(grid), 1), 7, 14 // len(selected)), 40)
        )  # Of one bar.
        chart = alt.Chart(_labels.build_chart_data(grid, x_keys), width=step).mark_bar()
        chart = chart.encode(x, alt.XOffset("term:N", sort=SORT_BY_RANK))
    measure = f"share of {value}" if share else f"mean {value}" if keys.by else value
    scheme = alt.Scale(scheme="tableau10" if len(selected) <= 10 else "tableau20")
    y_axis = alt.Axis(format="~%" if share else alt.Undefined)
    y = alt.Y("value:Q", title=escape_vega_label(measure), axis=y_axis)
    chart = chart.encode(y, alt.Color("term:N", sort=SORT_BY_RANK, title=None, scale=scheme))
    chart = chart.properties(height=260, title=build_title(title, f"Terms by {name}", *notes))
    return _labels.add_tooltips(chart)


def _sum_terms(
    cells: pl.LazyFrame, x_keys: list[str], terms: pl.Series, share: bool
) -> pl.DataFrame:
    """Sum `value` by key and term. Other terms are summed under null, so that no key is lost."""
    term = pl.when(TERM.is_in(terms.implode())).then(TERM)
    sums = cells.group_by(*x_keys, term).agg(VALUE.sum(), is_negative=(VALUE < 0).any())
    totals = collect_query(sums)
    if not share:
        return totals
    if totals["is_negative"].any():
        raise ValueError('share=True needs non-negative values. Remove it, or pass value="count".')
    return totals.with_columns((VALUE / VALUE.sum().over(x_keys)).fill_nan(0))


def _build_lines(grid: pl.DataFrame, key: str, name: str, is_time: bool) -> alt.Chart:
    """Return a line chart with the temporal or numeric column `key` on the x-axis."""
    if is_time:
        # Local time is encoded as UTC, so that the browser's time zone does not shift it.
        at = grid[key].cast(pl.Datetime) if grid[key].dtype == pl.Date else grid[key]
        at = at.dt.replace_time_zone(None).dt.epoch("ms")
        x = alt.X("at:T", title=name).scale(type="utc").axis(grid=False, tickCount=8)
    else:
        at = grid[key].cast(pl.Float64)
        x = alt.X("at:Q", title=name).scale(zero=False, nice=False).axis(grid=False)
        if grid[key].dtype.is_integer():
            x = x.axis(grid=False, format="d", tickMinStep=1)  # No thousands separator in years.
    data = _labels.build_chart_data(grid.with_columns(at=at), [key], "at")
    return alt.Chart(data, width=560).mark_line(point=at.n_unique() <= 60).encode(x)  # type: ignore[no-any-return]
