"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.auto import tqdm

from polars_tfidf._dependencies import require_extra
from polars_tfidf._validation import check_bool

type ProgressCallback = Callable[[int], object]  # Receives the number of newly completed items.


def ignore_progress(item_count: int) -> None:
    """Do nothing. This is the `ProgressCallback` of a job without a progress bar."""


def check_progress(progress: bool) -> None:
    """Validate the `progress` parameter, and that its extra is installed."""
    check_bool("progress", progress)
    if progress:
        require_extra("progress")


@contextmanager
def open_progress_bar(
    progress: bool, total: int | None, description: str = "Comparing", unit: str = "rows"
) -> Iterator[ProgressCallback]:
    """Yield a callback that advances a progress bar, or does nothing if `progress` is false."""
    if not progress:
        yield ignore_progress
        return
    with tqdm(total=total, desc=description, unit=f" {unit}", unit_scale=unit == "rows") as bar:
        yield bar.update
