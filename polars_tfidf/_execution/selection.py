"""Selection of the execution strategy for a call."""

import polars as pl

from polars_tfidf._execution.in_memory import InMemoryStrategy
from polars_tfidf._execution.out_of_core import OutOfCoreStrategy
from polars_tfidf._execution.strategy import ExecutionStrategy
from polars_tfidf._execution.streaming import StreamingStrategy
from polars_tfidf._frame_ops import MAX_ROWS, ROW_LIMIT_MESSAGE
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._typing import AnyFrame

IN_MEMORY = InMemoryStrategy()
STREAMING = StreamingStrategy()
OUT_OF_CORE = OutOfCoreStrategy()

MAX_IN_MEMORY_ROWS = 150_000  # Below this, starting the streaming engine dominates the run time.


def select_strategy(frame: AnyFrame) -> ExecutionStrategy:
    """Select a strategy by the row count of `frame`."""
    if not isinstance(frame, pl.DataFrame):
        return STREAMING
    if len(frame) > MAX_ROWS:
        raise ValueError(ROW_LIMIT_MESSAGE)
    return IN_MEMORY if len(frame) < MAX_IN_MEMORY_ROWS else STREAMING


def select_text_strategy(corpus: Corpus, *, can_stream: bool = False) -> ExecutionStrategy:
    """Select a strategy by text size. A call `can_stream` if it needs no corpus-wide window."""
    if isinstance(corpus.frame, pl.LazyFrame):
        return OUT_OF_CORE if can_stream else STREAMING
    max_bytes = 100_000 if corpus.tokenizer.emits_characters else 250_000
    strategy = select_strategy(corpus.frame)
    return strategy if corpus.estimate_text_bytes() < max_bytes else STREAMING


def collect_query(query: pl.LazyFrame, source: AnyFrame | None = None) -> pl.DataFrame:
    """Run `query` with the strategy for the size of its `source`."""
    return select_strategy(query if source is None else source).collect(query)
