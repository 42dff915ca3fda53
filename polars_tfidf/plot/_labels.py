"""Chart labels and titles, escaped for Vega and HTML."""

import re
from collections.abc import Iterable, Sequence

import polars as pl
lazy import altair as alt

from polars_tfidf._dependencies import require_extra
from polars_tfidf._matrix.to_matrix import format_key_labels
from polars_tfidf.plot._cells import KEY_INDEX

require_extra("plot")

SORT_BY_KEY_INDEX = alt.EncodingSortField("key_index", op="min")
SORT_BY_RANK = alt.EncodingSortField("rank", op="min")

_ZERO_WIDTH_SPACE = "\u200b"  # Changes a string without changing how it is rendered.
# Altair writes the chart's JSON into a <script> element unescaped. These sequences end that element
# or hide its end tag. Escaping the data, not the HTML, also covers layered and concatenated charts.
_SCRIPT_DELIMITER = re.compile(f"<(?={_ZERO_WIDTH_SPACE}*(/script|!--))", re.IGNORECASE)
# Vega draws nothing if a label names a property of every JavaScript object.
_OBJECT_PROTOTYPE_KEY = re.compile(
    r"__\w+__|constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
)


def build_chart_data(table: pl.DataFrame, keys: Sequence[str], *extra_columns: str) -> pl.DataFrame:
    """Return chart data with fixed column names, since Altair parses dots and brackets in names."""
    table = table.sort("key_index", "rank")
    table = table.with_columns(
        label=format_labels(format_key_labels(table.select(keys), ", ")),
        term=format_labels(table["term"]),
    )
    # Keys that format identically, such as null and "null", must not share a panel or row.
    duplicate_index = KEY_INDEX.rank("dense").over("label") - 1
    label = pl.col("label") + pl.lit(_ZERO_WIDTH_SPACE).repeat_by(duplicate_index).list.join("")
    return table.select("key_index", "value", "rank", label, "term", *extra_columns)


def format_labels(values: Iterable[object]) -> pl.Series:
    labels = ("(no terms)" if value is None else str(value) for value in values)
    return pl.Series([escape_vega_label(label) for label in labels], dtype=pl.String)


def escape_vega_label(text: str) -> str:
    """Insert a zero-width space wherever HTML or JavaScript would interpret `text`."""
    text = _SCRIPT_DELIMITER.sub(f"<{_ZERO_WIDTH_SPACE}", text)
    return text + _ZERO_WIDTH_SPACE if _OBJECT_PROTOTYPE_KEY.fullmatch(text) else text


def add_tooltips(chart: alt.Chart) -> alt.Chart:
    """Add a tooltip and a screen reader description to each mark."""
    # Vega-Lite's default description inserts the axis titles into an expression unescaped.
    label = "(datum.label ? datum.label + ', ' : '')"
    value = "format(datum.value, ',.6~f')"
    described = chart.transform_calculate(description=f"{label} + datum.term + ': ' + {value}")
    return described.encode(tooltip="description:N", description="description:N")


def format_key_title(names: Sequence[str]) -> str:
    return "document" if tuple(names) == ("doc",) else escape_vega_label(", ".join(names))


def build_title(title: str | None, default: str, *subtitle_lines: str) -> alt.TitleParams:
    """Return the title, with a subtitle line for each non-empty note."""
    if not isinstance(title, str | None):
        raise TypeError(f"`title` must be a string, got {title!r}.")
    return alt.TitleParams(
        escape_vega_label(default if title is None else title),
        subtitle=[escape_vega_label(note) for note in subtitle_lines if note] or alt.Undefined,
        anchor="start",
        fontSize=15,
        offset=12,
        subtitleColor="#666",
    )


def describe_missing_terms(terms: pl.Series, found_terms: pl.Series) -> str:
    missing = terms.filter(~terms.is_in(found_terms.implode()))
    return f"Not found: {', '.join(map(str, missing))}" if len(missing) else ""
