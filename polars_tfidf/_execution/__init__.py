"""Execution strategies, which affect speed and memory use but not results."""

from polars_tfidf._execution.batching import pack_document_and_code
from polars_tfidf._execution.factorization import factorize_keys, factorize_rows, factorize_sorted
from polars_tfidf._execution.kernels.words import fold_string
from polars_tfidf._execution.multi_pass import is_repeatable
from polars_tfidf._execution.selection import collect_query, select_strategy, select_text_strategy
from polars_tfidf._execution.strategy import ExecutionStrategy, TermCounts
from polars_tfidf._execution.term_encoding import TermEncoder

__all__ = [
    "ExecutionStrategy",
    "TermCounts",
    "TermEncoder",
    "collect_query",
    "factorize_keys",
    "factorize_rows",
    "factorize_sorted",
    "fold_string",
    "is_repeatable",
    "pack_document_and_code",
    "select_strategy",
    "select_text_strategy",
]
