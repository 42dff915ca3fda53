"""The Dask client: finding it, checking its workers and waiting for tasks."""

# mypy: allow-untyped-calls

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

lazy from dask.delayed import Delayed, delayed
lazy from distributed import Client, Future, as_completed, get_client

from polars_tfidf._dependencies import require_extra
from polars_tfidf._progress import open_progress_bar

require_extra("dask")
create_task = partial(delayed, pure=False, traverse=False)


def get_versions() -> dict[str, str]:
    """Return the versions that must match: hashes, tokens and pickles differ between them."""
    return {name: import_module(name).__version__ for name in ("polars", "polars_tfidf")}


def check_version(worker: str, package: str, actual: object, expected: str) -> None:
    if actual != expected:
        raise ValueError(
            f"{worker} has {package} {actual}, but the client has {expected}. "
            "Install the same version on the client and all workers."
        )


def resolve_client(client: Client | None) -> Client:
    """Return `client` or the current client, after checking its workers' package versions."""
    with suppress(ValueError):
        client = get_client() if client is None else client
    if not isinstance(client, Client):
        raise TypeError(f"`client` must be a `distributed.Client`, got {type(client).__name__}.")
    for package, expected in get_versions().items():
        # A lambda is pickled by value, so it runs on any release. A failing worker is skipped.
        versions = client.run(lambda n: import_module(n).__version__, package, on_error="ignore")
        for worker, actual in versions.items():
            check_version(f"The worker {worker}", package, actual, expected)
    return client


def compute_tasks(client: Client, tasks: Iterable[Delayed]) -> list[Any]:
    return list(client.gather(client.compute(list(tasks))))


def wait_for_futures(futures: Sequence[Future[Any]], description: str, progress: bool) -> None:
    """Wait for one future per file. After an error, cancel them all."""
    client = futures[0].client
    try:
        with open_progress_bar(progress, len(futures), description, "files") as update_progress:
            for future in as_completed(futures, loop=client.loop):
                future.result()
                update_progress(1)
    except BaseException:
        client.cancel(futures)  # A notebook keeps the traceback, and with it the futures, alive.
        raise


def check_on_workers(client: Client, check: Callable[..., None], *args: object) -> None:
    """Raise if `check` finds a file missing on any worker, not only on those that get a task."""
    for worker, result in client.run(check, *args, on_error="return").items():
        if isinstance(result, FileNotFoundError):
            raise ValueError(f"On {worker}: {result}") from result
