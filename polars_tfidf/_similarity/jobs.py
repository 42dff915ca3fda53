"""Cancellable jobs: generators that yield wherever Ctrl-C may stop a lazy query."""

from collections.abc import Callable, Generator, Iterator
from typing import cast

import polars as pl
from polars.io.plugins import register_io_source

type Job[Result = pl.DataFrame] = Generator[None, None, Result]


def run_job[Result](job: Job[Result]) -> Result:
    """Run `job` to completion and return its result."""
    *_, result = _iterate_job(job)
    return cast(Result, result)


def run_or_defer[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame, job: Callable[[], Job], schema: dict[str, pl.DataType]
) -> Frame:
    """Run `job` now if `frame` is eager, or at `collect` if it is lazy."""

    def generate_batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # Ctrl-C never reaches this thread, but Polars then requests no further batch.
        for result in _iterate_job(job()):
            batch = pl.DataFrame(schema=schema) if result is None else result[:n_rows]
            batch = batch if predicate is None else batch.filter(predicate)
            yield batch if columns is None else batch.select(map(batch.get_column, columns))

    if isinstance(frame, pl.DataFrame):
        return run_job(job())
    return register_io_source(generate_batches, schema=schema)


def _iterate_job[Result](job: Job[Result]) -> Iterator[Result | None]:
    """Yield None at each cancellation point, and finally the result."""
    yield (yield from job)
