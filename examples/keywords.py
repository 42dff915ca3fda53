"""Print each document's keywords and a preview of the document-term matrix.

The default file is reviews.csv, with 60 generated product reviews.
"""

import argparse
import sys
from pathlib import Path

import polars as pl
from text_column import read_text_column

import polars_tfidf as pt

parser = argparse.ArgumentParser(description=__doc__)
default_file = Path(__file__).with_name("reviews.csv")
parser.add_argument(
    "file",
    nargs="?",
    type=Path,
    default=default_file,
    help="a CSV, TSV, JSON, JSON Lines, XLSX or Parquet file",
)
parser.add_argument("column", nargs="?", default="text", help="the name of the text column")
arguments = parser.parse_args()
sys.stdout.reconfigure(encoding="utf-8")

try:
    table = read_text_column(arguments.file, arguments.column)
    tokenizer = pt.Words(stop_words="english")
    weights = pt.tfidf(table, tokenizer=tokenizer).collect()
    keywords = pt.keywords(table, k=3).collect()
except (ValueError, TypeError, OSError, pl.exceptions.PolarsError) as error:
    sys.exit(f"Cannot read {arguments.file}: {error}")
if not weights["term"].count():
    sys.exit(
        f"Column {arguments.column!r} of {arguments.file} has no terms. Name a column of text. "
        "In a CSV, TSV or XLSX file, a header row is needed."
    )
if empty_documents := weights.filter(pl.col("term").is_null())["doc"].to_list():
    print(
        f"Rows without terms count as empty documents: {len(empty_documents):,}, starting at "
        f"document {min(empty_documents)}. Delete any that are totals or units.",
        file=sys.stderr,
    )

is_previewed = pl.col("doc") < 12
keywords = keywords.filter(is_previewed).group_by("doc", maintain_order=True).agg(keywords="term")
preview = weights.filter(is_previewed)
term_weights = preview.drop_nulls("term").group_by("term").agg(pl.col("weight").sum(), doc=0)
matrix = pt.to_wide(preview, terms=pt.top_terms(term_weights, 7)["term"])

print(f"{weights['doc'].n_unique():,} documents, {weights['term'].drop_nulls().n_unique():,} terms")
with pl.Config(tbl_rows=12, float_precision=2, fmt_str_lengths=90, tbl_hide_dataframe_shape=True):
    print(f"\nKeywords of the first documents\n{keywords}")
    print(f"\nTheir highest-weighted terms in the document-term matrix\n{matrix}")
