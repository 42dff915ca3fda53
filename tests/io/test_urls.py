"""Models and Dask on URLs, against an S3 server and a web server on 127.0.0.1."""

import logging
import os
import re
import signal
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path

import fsspec
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from moto.server import DomainDispatcherApplication
from polars.testing import assert_frame_equal
from s3fs import S3FileSystem
from support import assert_tables_equal, make_keyed_frame, make_text_frame
from werkzeug import Request, Response

import polars_tfidf as pt
from polars_tfidf import dask
from polars_tfidf._io.paths import parse_path, write_bytes
from polars_tfidf._io.urls import redact_secrets, redact_url
from polars_tfidf.dask import _files, _listing

SECRET = "hunter2"  # Every dummy credential contains it.
AUTHORIZED = {"headers": {"Authorization": f"Bearer {SECRET}"}}
NO_RETRIES = {"config_kwargs": {"retries": {"max_attempts": 0}}}


@pytest.fixture
def model():
    return pt.fit(make_text_frame(["red fox", "red hen", "old owl"]))


@pytest.fixture
def upload_frame(s3, bucket):
    def upload_frame(name, *texts, **columns):
        frame = pl.DataFrame({"text": pl.Series(texts, dtype=pl.String), **columns})
        with s3.open(f"{bucket}/{name}", "wb") as file:
            frame.write_parquet(file)

    return upload_frame


@pytest.fixture
def run_transform(model, bucket, client, storage_options):
    """Return `dask.transform` with the bucket's `in` as input and its `out` as output."""
    options = {"client": client, "storage_options": storage_options}
    return partial(dask.transform, model, files=f"{bucket}/in", out_dir=f"{bucket}/out", **options)


@pytest.fixture
def deny_uploads(monkeypatch):
    """Make the server deny an upload if `is_denied(key, query)`, and echo its credentials."""

    def patch_server(is_denied):
        original_call = DomainDispatcherApplication.__call__

        def respond(server, environ, start):
            request = Request(environ, shallow=True)
            if request.method != "PUT" or not is_denied(request.path, request.args):
                return original_call(server, environ, start)
            Request(environ).get_data()
            body = f"<Code>AccessDenied</Code><Message>{request.headers['Authorization']}</Message>"
            return Response(f"<Error>{body}</Error>", 403)(environ, start)

        monkeypatch.setattr(DomainDispatcherApplication, "__call__", respond)

    return patch_server


@pytest.fixture
def http_host(tmp_path):
    """Serve `tmp_path`. Uploads and names that contain "private" need `AUTHORIZED`."""

    class Handler(SimpleHTTPRequestHandler):
        def check_authorization(self):
            is_authorized = self.headers["Authorization"] == AUTHORIZED["headers"]["Authorization"]
            if not is_authorized:
                self.send_error(401)
            return is_authorized

        def send_head(self):
            if "private" not in self.path or self.check_authorization():
                return super().send_head()

        def do_PUT(self):
            content = self.rfile.read(int(self.headers["Content-Length"]))
            if "moved" in self.path:
                self.send_response(303)
                self.send_header("Location", "/")
                self.end_headers()
            elif self.check_authorization():
                Path(self.translate_path(self.path)).write_bytes(content)
                self.send_response(201)
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def format_error_chain(error):
    """Return the text of `error` and of its chained exceptions, even suppressed ones."""
    chained = filter(None, (error.__cause__, error.__context__))
    return "".join(
        [repr(error), *traceback.format_exception_only(error), *map(format_error_chain, chained)]
    )


def test_save_round_trips_through_s3(model, s3, bucket, storage_options, tmp_path):
    url = f"{bucket}/a/model [1]*.gz"
    load = partial(pt.Model.load, storage_options=storage_options)
    for saved in (pt.fit(make_keyed_frame()), model):
        saved.save(url, storage_options=storage_options)
        assert load(url).terms.equals(saved.terms)
    model.save(f"file://{tmp_path}/m")
    assert [s3.cat_file(path) for path in s3.find(bucket)] == [(tmp_path / "m").read_bytes()]
    with s3.open(url) as file:
        assert pt.Model.load(file).terms.equals(model.terms)
    s3.pipe_file(url, s3.cat_file(url)[:-1])
    with pytest.raises(ValueError, match=r"s3://.*model \[1\]\*.gz is damaged by truncation"):
        load(url)
    with pytest.raises(FileNotFoundError, match=f"{bucket}/none"):
        load(f"{bucket}/none")


def test_save_round_trips_through_chained_url(model, bucket, storage_options):
    url = f"simplecache::{bucket}/m"
    options = {"s3": storage_options}
    model.save(url, storage_options=options)
    assert pt.Model.load(url, storage_options=options).terms.equals(model.terms)


@pytest.mark.slow
def test_write_bytes_failed_upload_keeps_previous_file(s3, bucket, storage_options, deny_uploads):
    s3.pipe_file(url := f"{bucket}/m", b"previous")
    deny_uploads(lambda key, query: query.get("partNumber") == "2")
    with pytest.raises(PermissionError, match=f"Cannot write {url}") as exc_info:
        write_bytes(bytes(101 * 2**20), url, storage_options)  # Requires a multipart upload.
    assert s3.cat_file(url) == b"previous"
    assert s3.list_multipart_uploads(bucket.removeprefix("s3://")) == []
    assert SECRET not in format_error_chain(exc_info.value)


def test_save_is_atomic_without_atomic_uploads(model):
    class LimitedFileSystem(MemoryFileSystem):
        def pipe_file(self, path, value, **options):
            super().pipe_file(path, value[:capacity], **options)
            if capacity:
                raise OSError("No space left")

    fsspec.register_implementation("limited", LimitedFileSystem, clobber=True)
    LimitedFileSystem.protocol = "limited"
    LimitedFileSystem.store = {}
    capacity = None
    LimitedFileSystem._strip_protocol = classmethod(lambda _, path: path.removeprefix("limited://"))
    model.save(url := "limited:///models/m[1]")
    capacity = 100
    with pytest.raises(OSError, match="No space left"):
        pt.fit(make_keyed_frame()).save(url)
    assert pt.Model.load(url).terms.equals(model.terms)
    assert list(LimitedFileSystem.store) == ["/models/m[1]"]


def test_url_credentials_are_accepted_and_redacted(model, http_host, tmp_path, client):
    url = f"http://me:{SECRET}@{http_host}/{{}}?signature={SECRET}".format
    model.save(tmp_path / "m")
    make_text_frame(["red fox"]).write_parquet(tmp_path / "a.parquet")
    assert pt.Model.load(url("m")).terms.equals(model.terms)
    (output,) = dask.transform(model, url("a.parquet"), tmp_path / "out", client=client)
    other = url("a.parquet").replace(SECRET, "renewed")
    assert dask.transform(model, other, tmp_path / "out", client=client) == [output]
    for call, name, error in [
        (pt.Model.load, "none", FileNotFoundError),
        (pt.Model.load, "a.parquet", ValueError),
        (dask.fit, "none", FileNotFoundError),
    ]:
        with pytest.raises(error, match=f"http://{http_host}/{name}") as exc_info:
            call(url(name))
        assert SECRET not in format_error_chain(exc_info.value)


def test_save_over_http_sends_headers(model, http_host, tmp_path):
    url = f"http://{http_host}/private"
    for saved in (pt.fit(make_keyed_frame()), model):
        saved.save(url, storage_options=AUTHORIZED)
        assert pt.Model.load(url, storage_options=AUTHORIZED).terms.equals(saved.terms)
    assert list(AUTHORIZED["headers"]) == ["Authorization"]


def test_save_over_http_rejects_redirect_that_drops_the_upload(model, http_host):
    with pytest.raises(OSError, match="303"):
        model.save(f"http://{http_host}/moved", storage_options=AUTHORIZED)


@pytest.mark.parametrize("name", ["private.parquet", "private/*.parquet"])
def test_url_http_401_raises_permission_error(name, model, http_host, tmp_path, client):
    make_text_frame(["red fox"]).write_parquet(tmp_path / name.replace("*", "a"), mkdir=True)
    url = f"http://{http_host}/{name}"
    for call in (model.save, pt.Model.load, dask.fit):
        with pytest.raises(PermissionError, match="401") as exc_info:
            call(url, storage_options={"headers": {"Authorization": f"Expired {SECRET}"}})
        assert SECRET not in format_error_chain(exc_info.value)
    assert len(dask.fit(url, client=client, storage_options=AUTHORIZED).terms) == 2


@pytest.fixture
def register_filesystem(monkeypatch):
    """Register an empty in-memory filesystem with overridden methods under a protocol."""

    def register(protocol, **methods):
        def strip_protocol(cls, path):
            return MemoryFileSystem._strip_protocol(path.removeprefix(f"{protocol}://"))

        attributes = {"protocol": protocol, "store": {}, "pseudo_dirs": [""]}
        attributes["_strip_protocol"] = classmethod(strip_protocol)
        filesystem = type("FileSystem", (MemoryFileSystem,), attributes | methods)
        monkeypatch.setitem(import_module("fsspec.registry")._registry, protocol, filesystem)
        return filesystem

    return register


def test_save_fails_if_rename_does_not_replace(model, register_filesystem):
    def move_unless_present(self, source, target):  # As WebHDFS's RENAME does.
        if not self.exists(target):
            MemoryFileSystem.mv(self, source, target)

    filesystem = register_filesystem("noreplace", mv=move_unless_present)
    model.save(url := "noreplace:///models/m")
    with pytest.raises(FileExistsError, match="does not replace"):
        pt.fit(make_keyed_frame()).save(url)
    assert pt.Model.load(url).terms.equals(model.terms)
    assert list(filesystem.store) == ["/models/m"]
    with pytest.raises(IsADirectoryError, match="is a directory"):
        model.save("noreplace:///models")


def test_save_removes_only_expired_remote_temporary_files(model, register_filesystem):
    filesystem = register_filesystem("expiring")
    active = f"/models/.m.{uuid.uuid7().hex}.tmp"
    for key in ("0" * 12 + uuid.uuid7().hex[12:], uuid.uuid4().hex):
        filesystem().pipe_file(f"/models/.m.{key}.tmp", b"killed")
    filesystem().pipe_file(active, b"active")
    model.save("expiring:///models/m")
    assert set(filesystem.store) == {"/models/m", active}


def test_url_keeps_azure_container(register_filesystem):
    def find(self, path, **options):  # As adlfs does, whatever `detail` says.
        return [path] if self.isfile(path) else MemoryFileSystem.find(self, path, **options)

    def strip_protocol(cls, path):
        return MemoryFileSystem._strip_protocol(re.sub(r"abfss://(\w+)@[^/]+", r"\1", path))

    filesystem = register_filesystem(
        "abfss", find=find, _strip_protocol=classmethod(strip_protocol)
    )
    root = "abfss://container@account.dfs.core.windows.net"
    filesystem().pipe({"/container/in/a.parquet": b"a", "/container/in/empty": b""})
    assert parse_path(f"{root}/in/empty", None).is_file()
    files, _ = _listing.expand_sources(_listing.parse_sources(f"{root}/in/*.parquet"))
    assert list(map(str, files)) == [f"{root}/in/a.parquet"]
    with pytest.raises(FileNotFoundError, match=f"Cannot read {root}/none .*/container/none"):
        pt.Model.load(f"{root}/none")
    assert redact_url(f"abfss://me:{SECRET}@account/m") == "abfss://account/m"


@pytest.mark.parametrize(
    ("scheme", "key", "hint"),
    [
        ("s3", "aws_region", "Use client_kwargs['region_name']"),
        ("s3a", "AWS_ACCESS_KEY_ID", "Use key"),
        ("s3", "secret_access_key", "Use secret"),
        ("s3", "aws_endpoint_url", "Use endpoint_url"),
        ("s3", "aws_allow_http", "Remove it"),
        ("gs", "service_account", "Use token"),
        ("gcs", "google_service_account_key", "Use token"),
        ("az", "azure_storage_account_key", "Use account_key"),
        ("abfs", "sas_key", "Use sas_token"),
        ("abfss", "azure_client_secret", "Use client_secret"),
    ],
)
def test_storage_options_reject_polars_keys(scheme, key, hint, model, monkeypatch):
    # If the check regresses, no client may be created: it would look up ambient credentials.
    monkeypatch.delattr(fsspec, "url_to_fs")
    for call, url, options in [
        (model.save, f"{scheme}://bucket/m", {key: SECRET}),
        (dask.fit, f"{scheme}://bucket/m", {key: SECRET}),
        (pt.Model.load, f"simplecache::{scheme}://bucket/m", {scheme: {key: SECRET}}),
    ]:
        with pytest.raises(ValueError, match=f"{key}.*{re.escape(hint)}") as exc_info:
            call(url, storage_options=options)
        assert SECRET not in format_error_chain(exc_info.value)


@pytest.mark.parametrize(
    ("url", "extra", "error", "message"),
    [
        (f"s3://me:{SECRET}@bucket/m", {}, ValueError, "Pass it in `storage_options`"),
        (f"s3://me:{SECRET}/x@bucket/m", {}, ValueError, "Pass it in `storage_options`"),
        (f"s3://no-such-bucket/m?signature={SECRET}", {}, FileNotFoundError, "no-such-bucket/m"),
        (Path(f"s3://me:{SECRET}@bucket/m"), {}, ValueError, "as a str"),
        (f"nothing://me:{SECRET}@bucket/m", {}, ValueError, "not known"),
        ("s3://no-such-bucket/m", {}, FileNotFoundError, "no-such-bucket"),
        ("s3://bucket/m", {"key": f"dummy\n{SECRET}", **NO_RETRIES}, OSError, "Cannot"),
        ("s3://bucket/m", {"password_typo": SECRET}, TypeError, "password_typo"),
    ],
    ids=range(8),
)
def test_url_errors_omit_credentials(
    url, extra, error, message, model, storage_options, monkeypatch
):
    monkeypatch.setattr(S3FileSystem, "retries", 1)
    for call in (model.save, pt.Model.load, dask.fit):
        with pytest.raises(error, match=message) as exc_info:
            call(url, storage_options=storage_options | extra)
        assert exc_info.type is error
        assert SECRET not in format_error_chain(exc_info.value)


def test_redaction_masks_only_secrets():
    assert redact_url("ftp://me:p@ss@host:21/a@b/day?.pq") == "ftp://host:21/a@b/day?.pq"
    assert redact_url("http://host:80/a@b?token") == "http://host:80/a@b"
    assert redact_url("zip://m::az://box/a.zip?sv=1&sig=x") == "zip://m::az://box/a.zip"
    options = {"headers": {"Authorization": "Bearer a/b+c"}, "pin": 1234, "region_name": "north"}
    message = "north: 1234, a%2Fb%2Bc, p@ss and some https://host/m?sig=x"
    redacted = redact_secrets(message, "ftp://me:p%40ss@host", options)
    assert redacted == "north: ***, ***, *** and some https://host/m"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, storage_options):
    """Write the same files to a local directory and to a bucket."""
    root = tmp_path_factory.mktemp("dataset")
    s3 = fsspec.filesystem("s3", **storage_options)
    names = [
        *("spark/day1.parquet/part-0.parquet", "spark/day1.parquet/.hidden.parquet"),
        *("spark/day1.parquet-b/_part.parquet", "spark/Day2.parquet", "spark/é.parquet"),
        *("bare/000000_0", "odd[1]/a*.pq", "mixed/a.parquet", "mixed/b.pq"),
        "hive/n=1/day=2030-01-07/at=2030-01-07 10%3A00%3A00/lang=a%2Fb/p.parquet",
        "hive/n=1.5/day=2030-01-08/at=2030-01-07 11%3A00%3A00/lang=7/p.parquet",
        "hive/n=__HIVE_DEFAULT_PARTITION__/day=2030-01-08/at=/lang=en/p.parquet",
        *("stored/code=8/p.parquet", "uneven/a=1/p.parquet", "uneven/b=1/p.parquet"),
    ]
    for i, name in enumerate(names):
        make_text_frame([f"red fox w{i}", "red"]).write_parquet(root / name, mkdir=True)
    stored = pl.DataFrame({"code": "other", "text": "red fox"})
    stored.write_parquet(root / "stored/code=007/p.parquet", mkdir=True)
    make_text_frame(["red"]).clear().write_parquet(root / "spark/no_rows.parquet")
    (root / "spark/_SUCCESS").touch()
    s3.mkdir("dataset")
    for path in filter(Path.is_file, root.rglob("*")):
        s3.pipe_file(f"dataset/{path.relative_to(root)}", path.read_bytes())
    s3.pipe_file("dataset/stored", b"")  # Directory markers of Hadoop and the S3 console.
    s3.call_s3("put_object", Bucket="dataset", Key="hive/")
    return root


@pytest.mark.parametrize(
    "names",
    [
        *(["spark/"], ["spark/**/*.parquet"], ["spark/[dD]ay?.parquet"], ["spark/*/*"]),
        *(["odd[1]"], ["odd[1]/a*.pq"], ["mixed/*"], ["stored"]),
        *(["hive"], ["hive/n=1.5"], ["hive/**/*.parquet"], ["hive/n=1.5", "hive/n=1"]),
        ["mixed/b.pq", "bare/*", "spark/day1.parquet", "nothing*"],
        ["mixed", "bare"],
    ],
    ids=str,
)
def test_list_inputs_matches_scan_parquet(names, dataset, storage_options):
    # The name of an existing file is literal. Polars needs `glob=False` for that.
    paths = [dataset / name for name in names]
    expected = pl.scan_parquet(paths, glob=not all(map(Path.is_file, paths))).collect()
    assert expected.height
    for root, options in [("s3://dataset", storage_options), (dataset, None)]:
        assert_frame_equal(read_inputs(root, names, options), expected)


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        (["mixed"], ValueError, "different suffixes"),
        (["uneven"], ValueError, "hive partitions"),
        (["nothing"], FileNotFoundError, "No file matches"),
        (["spark/**"], FileNotFoundError, "No file matches"),
        (["bare", "nothing"], ValueError, "Cannot process .*nothing"),
        (["bare", "bare/*"], ValueError, "listed twice"),
        (["bare", "spark/_SUCCESS"], ValueError, "Cannot process .*_SUCCESS"),
    ],
    ids=str,
)
def test_list_inputs_rejects_sources(names, error, message, dataset, storage_options, monkeypatch):
    monkeypatch.setattr(_files, "_RETRY_DELAYS", ())
    for root, options in [("s3://dataset", storage_options), (dataset, None)]:
        with pytest.raises(error, match=message):
            read_inputs(root, names, options)


def read_inputs(root, names, options):
    sources = _listing.parse_sources([f"{root}/{name}" for name in names], options)
    return pl.concat(file.read(pl.LazyFrame.collect) for file in _files.list_inputs(sources))


def test_transform_replaces_model_in_bucket(run_transform, upload_frame, s3, bucket):
    upload_frame("in/a.parquet", "red fox", id=[1])
    run_transform(doc="id")
    upload_frame("in/b.parquet", "red hen", id=[2])
    other = pt.fit(make_text_frame(["red fox", "hen"]))
    rerun = partial(dask.transform, other, **run_transform.keywords, doc="id")
    with pytest.raises(ValueError, match="another model"):
        rerun(files=f"{bucket}/in/b.parquet")
    outputs = rerun()
    assert outputs == [f"s3://{path}" for path in s3.find(f"{bucket}/out")]
    assert pl.read_parquet(list(map(s3.cat_file, outputs)))["df"].to_list() == [1] * 4


@pytest.mark.slow
def test_jobs_on_s3_match_local_results(
    upload_frame, s3, bucket, storage_options, client, tmp_path
):
    upload_frame("in/shop=north/part.parquet", "red fox", "", id=[1, 2])
    upload_frame("in/shop=south/part.parquet", "red hen", "old hen", id=[3, 4])
    s3.get(f"{bucket}/in", str(tmp_path), recursive=True)
    frame = pl.read_parquet(tmp_path)
    options = {"storage_options": storage_options}
    model = dask.fit(f"{bucket}/in", doc="id", by="shop", client=client, **options)
    assert_tables_equal(model.terms, pt.fit(frame, doc="id", by="shop").terms)
    for source in (f"{bucket}/in", f"{bucket}/in/".replace("s3:", "s3a:")):  # The same outputs.
        outputs = dask.transform(model, source, f"{bucket}/out/", client=client, **options)
    assert sorted(outputs) == [f"s3://{path}" for path in s3.find(f"{bucket}/out")]
    weights = pl.concat(pl.read_parquet(s3.cat_file(output)) for output in outputs)
    assert_tables_equal(weights, model.transform(frame))


def test_transform_on_s3_rejects_duplicate_documents(run_transform, upload_frame, s3, bucket):
    upload_frame("in/a.parquet", "red fox", id=[1])
    (output,) = run_transform(doc="id")
    s3.mv(f"{bucket}/in/a.parquet", f"{bucket}/in/b.parquet")
    with pytest.raises(ValueError, match=rf"(?s)Nothing was written.*{output}"):
        run_transform(doc="id")
    for files in ("in", "*/*.parquet"):
        with pytest.raises(ValueError, match="inside the input"):
            run_transform(files=f"{bucket}/{files}", out_dir=f"{bucket}/in")
    assert len(s3.find(bucket)) == 2


def test_transform_rejects_invalid_urls(run_transform, upload_frame, bucket, tmp_path, http_host):
    upload_frame("in/a.parquet", "red fox")
    for arguments, error, message in [
        ({"files": [f"{bucket}/in", tmp_path]}, ValueError, "mix paths and URLs"),
        ({"files": f"simplecache::{bucket}/in"}, ValueError, "chained URL"),
        ({"files": tmp_path, "out_dir": tmp_path}, ValueError, "`storage_options` requires a URL"),
        ({"out_dir": f"{bucket}/in/a.parquet"}, NotADirectoryError, "must be a directory"),
        ({"out_dir": "s3://no-such-bucket/out"}, FileNotFoundError, "no-such-bucket/out"),
        ({"out_dir": "memory://out"}, ValueError, "a worker cannot access"),
        ({"out_dir": f"http://{http_host}/out"}, ValueError, "got the HTTP URL"),
    ]:
        with pytest.raises(error, match=message):
            run_transform(**arguments)


def test_transform_detects_object_replaced_during_task(
    run_transform, upload_frame, s3, bucket, storage_options
):
    upload_frame("in/a.parquet", "red fox")
    upload_frame("new", "red hen")
    assert s3.size(f"{bucket}/new") == s3.size(f"{bucket}/in/a.parquet")

    def replace_input(text):
        store = fsspec.filesystem("s3", **storage_options, skip_instance_cache=True)
        store.cp_file(f"{bucket}/new", f"{bucket}/in/a.parquet")
        return text

    with pytest.raises(ValueError, match=r"a\.parquet: the file changed"):
        run_transform(
            text=pl.col("text").map_batches(replace_input, pl.String, is_elementwise=True)
        )
    assert s3.find(f"{bucket}/out") == []


@pytest.mark.slow
def test_transform_failed_upload_keeps_outputs_and_omits_credentials(
    run_transform, upload_frame, s3, bucket, client, deny_uploads, caplog
):
    caplog.set_level(logging.INFO)
    upload_frame("in/a.parquet", "red fox")
    (output,) = run_transform()
    original_content = s3.cat_file(output)
    upload_frame("in/a.parquet", "old owl")
    deny_uploads(lambda key, query: key.endswith(".parquet"))
    with pytest.raises(ValueError, match=f"Cannot write {output}.*Credential=") as exc_info:
        run_transform()
    assert [s3.cat_file(path) for path in s3.find(f"{bucket}/out")] == [original_content]
    tasks = client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))
    logs = f"{client.get_worker_logs()}{client.get_scheduler_logs()}{caplog.text}"
    assert "write-" in tasks
    assert output in logs
    assert SECRET not in f"{format_error_chain(exc_info.value)}{tasks}{logs}{original_content}"


@pytest.mark.slow
def test_transform_recovers_from_worker_killed_during_upload(
    run_transform, model, upload_frame, s3, bucket, client, deny_uploads
):
    upload_frame("in/a.parquet", "red fox")
    client.wait_for_workers(2)
    worker_pids = client.run(os.getpid)
    uploading = threading.Event()
    killed = threading.Event()

    def block_first_upload(key, query):
        is_first = key.endswith(".parquet") and not uploading.is_set()
        if is_first:
            uploading.set()
            killed.wait(30)
        return is_first

    deny_uploads(block_first_upload)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run_transform)
        assert uploading.wait(30)
        (busy_worker,) = (worker for worker, tasks in client.processing().items() if tasks)
        os.kill(worker_pids[busy_worker], signal.SIGKILL)
        assert s3.du(f"{bucket}/out") == 0
        killed.set()
        outputs = future.result(timeout=50)
    assert outputs == [f"s3://{path}" for path in s3.find(f"{bucket}/out")]
    weights = pl.read_parquet(s3.cat_file(outputs[0]))
    assert_tables_equal(weights, model.transform(["red fox"]), check_dtypes=False)
