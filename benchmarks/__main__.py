"""Measure polars_tfidf beside other libraries, and print Markdown tables."""

import argparse
import importlib

from benchmarks.corpora import SHAPES

SUITES = ["core", "models", "scale", "schemes", "search", "regression", "shapes", "interfaces"]
SUITES += ["expressions", "groups", "keywords", "linking", "deduplication", "threads"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", default="core", choices=SUITES)
    parser.add_argument(
        "--corpus",
        nargs="+",
        default=list(SHAPES)[::-1],
        help="Parquet files; n-gram cells use the last. Default: seeded Zipf text",
    )
    parser.add_argument("--column", default="text", help="the text column of those files")
    parser.add_argument("--row-group-mb", type=float, default=20, help="scale: text in a row group")
    parser.add_argument("--names", help="linking: a Parquet file of names to join")
    parser.add_argument("--cranfield", help="search: a directory with the Cranfield files")
    parser.add_argument("--against", metavar="COMMIT", help="regression: the baseline commit")
    parser.add_argument("--labelled", help="keywords, linking: a directory with the labelled sets")
    parser.add_argument("--seed", type=int, default=0, help="deduplication: the random seed")
    parser.add_argument("--quick", action="store_true", help="fewer peers, smaller sizes")
    arguments = parser.parse_args()
    importlib.import_module(f"benchmarks.{arguments.suite}").run_suite(arguments)
