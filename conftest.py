"""Fixtures for the tests and for the examples in docstrings."""

import logging
import os
import random
import uuid
from collections import defaultdict

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import polars_tfidf as pt

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

CORE_CASES = 2

# Before any worker starts: no S3 client may use this machine's account, or look for one.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    NO_PROXY="127.0.0.1",
)


def pytest_addoption(parser):
    parser.addoption(
        "--core",
        action="store_true",
        help=f"run at most {CORE_CASES} cases of each test, and no test that is marked slow",
    )


def pytest_collection_modifyitems(config, items):
    """Another version or runtime breaks whole code paths, so a few cases of each test show it."""
    if not config.getoption("--core"):
        return
    cases = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow"):
            cases[item.nodeid.partition("[")[0]].append(item)
    selected = set()
    for name, test_cases in cases.items():
        keeps_all = len(test_cases) <= CORE_CASES or test_cases[0].get_closest_marker("every_case")
        selected.update(
            test_cases if keeps_all else random.Random(name).sample(test_cases, CORE_CASES)
        )
    config.hook.pytest_deselected(items=[item for item in items if item not in selected])
    items[:] = [item for item in items if item in selected]


def start_local_cluster():
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="session")
def client():
    from distributed import Client

    with start_local_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="session")
def storage_options():
    """Start a local S3 server, and yield the options that connect to it."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield {
        "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "key": "dummy-key-hunter2",
        "secret": "dummy/secret+hunter2",
        "client_kwargs": {"region_name": "eu-west-1"},
    }
    server.stop()


@pytest.fixture
def s3(storage_options):
    import fsspec

    return fsspec.filesystem("s3", **storage_options, use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    """The URL of a new, empty bucket."""
    s3.mkdir(url := f"s3://{uuid.uuid4().hex}")
    return url


@pytest.fixture(autouse=True)
def _set_up_doctest(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        doctest_namespace.update(pl=pl, pt=pt)
        if "dask" in request.node.name:
            doctest_namespace.update(client=request.getfixturevalue("client"))
