"""Read one column of a CSV, TSV, JSON, JSON Lines, XLSX or Parquet file."""

import codecs
import csv
import io
import re
import sys
from functools import partial
from pathlib import Path

import chardet
import clevercsv
import fastexcel
import polars as pl

csv.field_size_limit(2**31 - 1)  # The default limit rejects long documents.
_UNICODE_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CSV_SUFFIXES = [".csv", ".tsv", ".txt"]
_READERS = {
    ".json": partial(pl.read_json, infer_schema_length=None),
    ".jsonl": partial(pl.read_ndjson, infer_schema_length=None),
    ".ndjson": partial(pl.read_ndjson, infer_schema_length=None),
    ".xlsx": partial(pl.read_excel, infer_schema_length=0),  # Reads every cell as a string.
}
_SUFFIX_HINT = (
    f"The suffix must match the format: {', '.join([*_CSV_SUFFIXES, *_READERS])}. "
    "Any other file is read as Parquet."
)
_HEADER_HINT = "A header row is needed: the first row must name the columns."


def read_text_column(file: Path, column: str) -> pl.LazyFrame:
    """Return `column` as `text`. Its name is matched ignoring case and surrounding spaces."""
    suffix = file.suffix.lower()
    if suffix in _CSV_SUFFIXES:
        return _read_csv(file, column)
    try:
        if suffix in _READERS:
            data = file.read_bytes().removeprefix(codecs.BOM_UTF8)
            table = _READERS[suffix](io.BytesIO(data)).lazy()
        else:
            table = pl.scan_parquet(file, glob=False)
        names = table.collect_schema().names()
    except (pl.exceptions.ComputeError, fastexcel.FastExcelError) as error:
        raise ValueError(f"{error}. {_SUFFIX_HINT}") from error
    hint = _HEADER_HINT if suffix == ".xlsx" else ""
    table = table.select(text=pl.nth(_find_column(column, names, hint)))
    # Polars reads {"text": [...]} as a single row, whose texts would count as tokens.
    is_json_object = suffix == ".json" and data.lstrip().startswith(b"{")
    if is_json_object and table.collect_schema()["text"].is_nested():
        raise ValueError(f'It must be an array of records: [{{"{column}": "..."}}, ...].')
    return table


def _read_csv(file: Path, column: str) -> pl.LazyFrame:
    """Read `column` of a delimited file, detecting its encoding and separator."""
    data = file.read_bytes()
    # Single-byte encodings are ambiguous, so detecting among them would silently corrupt text.
    encodings = [*_UNICODE_ENCODINGS, "cp1252"]
    detection = chardet.detect(data, include_encodings=encodings, max_bytes=len(data) + 1)
    encoding = detection["encoding"]
    if encoding is None or not data:
        raise ValueError("It holds no text. Save it as CSV in UTF-8.")
    if encoding.lower() not in _UNICODE_ENCODINGS:
        print(f"Read as {encoding}. If letters look wrong, save it as UTF-8.", file=sys.stderr)
    lines = io.StringIO(data.decode(encoding), newline=None).readlines()

    # Only the header is sniffed, so that commas in a single-column file are not separators.
    first_line = next((line for line in lines if line.strip()), "")
    dialect = clevercsv.Sniffer().sniff(first_line, delimiters=",;\t|")
    separator = (dialect and dialect.delimiter) or "\0"
    # Polars' CSV reader rejects a space between a separator and a quote.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = (row for row in reader if "".join(row).strip())
    records = []
    try:
        header = next(rows, [])
        index = _find_column(column, header, _build_header_hint(column, lines[reader.line_num :]))
        for row in rows:
            if "".join(row[len(header) :]).strip():
                raise csv.Error("more fields than the header has")
            records.append(row)
    except csv.Error as error:
        hint = "Put each text in double quotes, and double the quotes within it."
        raise ValueError(f"Line {reader.line_num}: {error}. {hint}") from None
    if _is_data_row(header, index, records):
        raise ValueError(f"Its first row, {header}, looks like data. {_HEADER_HINT}")
    texts = [row[index] if index < len(row) else None for row in records]
    return pl.LazyFrame({"text": texts}, schema={"text": pl.String})


def _build_header_hint(column: str, later_lines: list[str]) -> str:
    """Return the hint for a missing `column`, which may be in a header below title rows."""
    field = re.compile(rf'(^|[,;\t|])[ "]*{re.escape(column)}[ "]*([,;\t|]|$)', re.IGNORECASE)
    if any(map(field.search, later_lines[:20])):
        return "A later row has that name. Delete the title rows above the header row."
    return _HEADER_HINT


def _is_data_row(header: list[str], text_index: int, records: list[list[str]]) -> bool:
    """Return whether `header` is a record with a value that equals the column name."""
    numeric_indices = {index for index, name in enumerate(header) if name.strip().isdecimal()}
    if not numeric_indices:
        return False
    # A number can name a column, such as a year, so require a repeated value or a numeric ID too.
    is_repeated = any(row[text_index : text_index + 1] == [header[text_index]] for row in records)
    return is_repeated or all(row[0].strip().isdecimal() for row in [header, *records])


def _find_column(column: str, names: list[str], hint: str) -> int:
    """Return the index of `column` in `names`, preferring an exact match."""
    candidates = [name for name in names if name.strip().casefold() == column.strip().casefold()]
    matches = [name for name in candidates if name == column] or candidates
    if len(matches) != 1:
        message = f"It needs one column named {column!r}, and has {names}."
        raise ValueError(message if matches else f"{message} {hint}".strip())
    return names.index(matches[0])
