"""`dask.fit` and `dask.transform` on local files, with a two-worker cluster."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
from support import assert_tables_equal, make_keyed_frame

import polars_tfidf as pt
from polars_tfidf import dask
from polars_tfidf.dask import _files, _job_validation, _listing

KEYS = {"doc": "id", "by": "lang"}


@pytest.fixture
def files(tmp_path):
    """Write ten files with the same name, one of them empty. The reduction has two levels."""
    paths = [tmp_path / "in" / f"day={i}" / "part.parquet" for i in range(10)]
    for i, path in enumerate(paths):
        make_keyed_frame().filter(pl.col("id") % 9 == i).write_parquet(path, mkdir=True)
    return paths


def read_files(files):
    return pl.concat(map(pl.read_parquet, files))


@pytest.mark.parametrize(
    "options",
    [
        {**KEYS, "min_df": 2, "max_features": 30},
        {"doc": "id", **pt.presets.BM25, "tokenizer": pt.Words(stemmer="english")},
        {**KEYS, "tf": "log_average", "idf": "max", "norm": pt.Pivoted(), "log_base": 2},
        {},
    ],
    ids=str,
)
def test_jobs_match_local_results(options, files, client, tmp_path, capsys):
    model = dask.fit(tmp_path / "in/*/*.parquet", client=client, progress=True, **options)
    assert_tables_equal(model.terms, pt.fit(read_files(files), **options).terms)
    for inputs in (tmp_path / "in", files):  # The second run replaces the first.
        outputs = dask.transform(model, inputs, tmp_path / "out", client=client, progress=True)
    assert sorted((tmp_path / "out").iterdir()) == sorted(outputs)
    assert len(outputs) == len(files)
    assert_tables_equal(
        read_files(outputs), pt.tfidf(read_files(files), **options), check_dtypes="doc" in options
    )
    assert capsys.readouterr().err.count("10/10") >= 3


@pytest.mark.parametrize("keys_per_bucket", [40, 10**9])
def test_jobs_reject_key_in_two_files(keys_per_bucket, files, client, tmp_path, monkeypatch):
    monkeypatch.setattr(_job_validation, "_KEYS_PER_BUCKET", keys_per_bucket)
    model = dask.fit(files, doc="id", client=client)
    make_keyed_frame().filter(id=30).write_parquet(files[9])
    message = r"key {'id': 30} is in both .*day=3.* and .*day=9"
    with pytest.raises(ValueError, match=message):
        dask.fit(files, doc="id", client=client)
    with pytest.raises(ValueError, match=message):
        dask.transform(model, files, tmp_path / "out", client=client)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(b"PAR1" + bytes(400) + path.read_bytes()[404:]),
        lambda path: path.unlink(),
        lambda path: pl.read_parquet(path).drop("text").write_parquet(path),
        lambda path: pl.read_parquet(path).cast({"id": pl.String}).write_parquet(path),
    ],
)
def test_fit_names_unreadable_file(corrupt, files, client):
    corrupt(files[4])
    with pytest.raises(ValueError, match="day=4"):
        dask.fit(files, doc="id", client=client)


def test_fit_rejects_invalid_arguments(files, client, tmp_path):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        dask.fit(tmp_path / "*.parquet", client=client)
    with pytest.raises(ValueError, match="listed twice"):
        dask.fit(files + files[:1], client=client)
    with pytest.raises(TypeError, match="`client` must be"):
        dask.fit(files)


@pytest.mark.parametrize("job_name", ["fit", "transform"])
def test_jobs_recover_from_killed_worker(job_name, files, client, tmp_path):
    block_flag = tmp_path / "block"
    pid_file = tmp_path / "worker.pid"

    def block_until_killed(text):
        if block_flag.exists() and (text == "wait now").any():
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(pid_file)
            time.sleep(60)
        return text

    pl.DataFrame({"id": 999, "lang": "en", "text": "wait now"}).write_parquet(files[9])
    text = pl.col("text").map_batches(block_until_killed, pl.String, is_elementwise=True)
    model = pt.fit(read_files(files), doc="id")
    jobs = {
        "fit": lambda: dask.fit(files, text, doc="id", client=client).transform(read_files(files)),
        "transform": lambda: read_files(
            dask.transform(model, files, tmp_path / "out", text=text, client=client)
        ),
    }
    client.wait_for_workers(2)
    block_flag.touch()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(jobs[job_name])
        while not pid_file.exists() and not job.done():
            time.sleep(0.02)
        block_flag.unlink()
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        assert_tables_equal(job.result(timeout=50), model.transform(read_files(files)))
    assert list(tmp_path.glob("out/.*")) == []


def write_frame(path, *texts, **columns):
    frame = pl.DataFrame({"text": pl.Series(texts, dtype=pl.String), **columns})
    frame.write_parquet(path, mkdir=True)


def read_directory(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Resolve relative paths and `~` to a directory other than the workers' working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def model():
    return pt.fit(pl.DataFrame({"text": ["red fox", "red hen", "old owl"]}))


@pytest.fixture
def dataset(working_directory):
    for i, name in enumerate(
        [
            "spark/day1.parquet/part-0.parquet",
            "spark/day1.parquet/.hidden.parquet",
            "spark/day1.parquet-b/_part.parquet",
            "spark/Day2.parquet",
            "upper/A.PARQUET",
            "bare/000000_0",
            "odd[1]/a*.pq",
            "hive/n=1/day=2030-01-07/at=2030-01-07 10%3A00%3A00/lang=a%2Fb/p.parquet",
            "hive/n=1.5/day=2030-01-08/at=2030-01-07 11%3A00%3A00/lang=7/p.parquet",
            "hive/n=__HIVE_DEFAULT_PARTITION__/day=2030-01-08/at=/lang=en/p.parquet",
            f"long/{'é' * 120}.parquet",
        ]
    ):
        write_frame(name, f"red fox w{i}", "red")
    write_frame("spark/no_rows.parquet")
    write_frame("stored/code=007/p.parquet", "red fox", code=["other"])
    write_frame("stored/code=8/p.parquet", "red hen")
    write_frame("nulls/a.parquet", "red fox", lang=["en"])
    write_frame("nulls/b.parquet", "red hen", lang=[None])
    write_frame("sparse/n=1/p.parquet", "red fox")
    write_frame("sparse/n=2.5/no_rows.parquet")
    write_frame("sparse/plain/n=3/a=b.parquet", "red hen")
    Path("links").mkdir()
    Path("links/day").symlink_to("../spark/day1.parquet")
    Path("links/n=1").symlink_to("../sparse/n=1")
    Path("spark/_SUCCESS").touch()
    Path("spark/empty.parquet").touch()


@pytest.mark.parametrize(
    "source",
    [
        "spark",
        "~/spark/**/*.parquet",
        ["upper", "~/bare/*", "spark/day1.parquet", "nothing*", Path("spark/Day2.parquet")],
        "odd[1]",
        "long",
        "hive",
        "hive/n=1.5",
        "hive/**/*.parquet",
        "stored",
        "nulls",
        "sparse",
        "links/**/*.parquet",
    ],
    ids=str,
)
def test_jobs_read_same_data_as_scan_parquet(source, dataset, client):
    frame = pl.scan_parquet(source).collect()
    frames = [
        file.read(pl.LazyFrame.collect)
        for file in _files.list_inputs(_listing.parse_sources(source))
    ]
    assert pl.concat(frames).schema == frame.schema
    assert pl.concat(frames).equals(frame)

    by = frame.columns[1:] or None
    model = dask.fit(source, by=by, client=client)
    assert_tables_equal(model.terms, pt.fit(frame, by=by).terms)
    outputs = dask.transform(model, source, "~/out", client=client)
    assert sorted(outputs) == sorted(Path("out").resolve().iterdir())
    assert max(len(os.fsencode(output.name)) for output in outputs) < 100
    assert_tables_equal(pl.read_parquet(outputs), model.transform(frame).cast({"doc": pl.Int64}))


def test_fit_treats_existing_file_name_as_literal(working_directory, client):
    write_frame("a[1].parquet", "red fox")
    write_frame("b.parquet", "hen")
    assert len(dask.fit(["a[1].parquet", "b.parquet"], client=client).terms) == 3


@pytest.mark.parametrize(
    ("add_file", "expected_names"),
    [
        (lambda: Path("in/.a.parquet.crc").write_text("x"), "crc"),
        (lambda: write_frame("in/b.parquet", "hen", doc=[1]), "b.parquet"),
    ],
)
def test_fit_rejects_directory_that_polars_rejects(
    add_file, expected_names, working_directory, client
):
    write_frame("in/a.parquet", "red fox")
    add_file()
    with pytest.raises(pl.exceptions.PolarsError):
        pl.read_parquet("in")
    with pytest.raises(ValueError, match=expected_names):
        dask.fit("in", client=client)


@pytest.mark.parametrize("name", ["nothing", "nothing/*.parquet", [], "."], ids=str)
def test_fit_rejects_source_without_files(name, working_directory, client):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        dask.fit(name, client=client)


def test_transform_treats_file_url_as_path(working_directory, model, client):
    write_frame("a.parquet", "red fox")
    outputs = dask.transform(
        model,
        f"file://{working_directory}/a.parquet",
        f"file://{working_directory}/out",
        client=client,
    )
    assert outputs == dask.transform(model, "a.parquet", "out", client=client)


@pytest.mark.parametrize(
    ("doc", "change_inputs", "expected_names"),
    [
        (None, lambda: Path("in/a.parquet").unlink(), "a"),
        (None, lambda: Path("in/b.parquet").unlink(), "b"),
        (None, lambda: write_frame("in/0.parquet", "owl", id=[9]), "ab"),
        (None, lambda: write_frame("in/a.parquet", "owl", id=[9]), "a"),
        (None, lambda: Path("in/b.parquet").rename("in/c.parquet"), "b"),
        ("id", lambda: Path("in/b.parquet").rename("in/c.parquet"), "b"),
        ("id", lambda: (Path("in").rename("moved"), Path("in").symlink_to("moved")), "ab"),
        (
            "id",
            lambda: (Path("in/a.parquet").unlink(), write_frame("in/b.parquet", "", id=[None])),
            "a",
        ),
        ("id", lambda: (shutil.rmtree("in"), write_frame("in/c.parquet", "owl", id=["1"])), "ab"),
    ],
)
def test_transform_names_conflicting_outputs(
    doc, change_inputs, expected_names, working_directory, model, client
):
    write_frame("in/a.parquet", "red fox", "zebra", id=[1, None])
    write_frame("in/b.parquet", "red hen", id=[3])
    outputs = dask.transform(model, "in", "out", doc=doc, client=client)
    original_contents = read_directory("out")
    change_inputs()
    if Path("in/b.parquet").exists():
        pl.read_parquet("in/b.parquet").cast({"id": pl.Int64}).write_parquet("in/b.parquet")
    with pytest.raises(ValueError, match="Nothing was written") as exc_info:
        dask.transform(model, "in", "out", doc=doc, client=client)
    assert "".join(o.name[0] for o in outputs if str(o) in str(exc_info.value)) == expected_names
    assert read_directory("out") == original_contents


@pytest.mark.parametrize("doc", [None, "id"])
def test_transform_rerun_keeps_unrelated_files(doc, working_directory, model, client):
    write_frame("in/1.parquet", "red fox", id=[1])
    write_frame("out/user.parquet", "red fox", id=[1])
    model.save("out/model.parquet")
    Path("out/.notes.0a.tmp").write_text("notes")
    user_files = read_directory("out")
    (first,) = dask.transform(model, "in", "out", doc=doc, client=client)
    write_frame("in/2.parquet", "red hen", id=[2])
    if doc:
        dask.transform(model, "in/2.parquet", "out", doc=doc, client=client)
        first.write_bytes(b"damaged")
    write_frame("in/2.parquet", "red hen", "old owl", id=[2, 3])
    outputs = dask.transform(model, "in", "out", doc=doc, client=client)
    expected = model.transform(pl.read_parquet("in"), doc=doc)
    assert_tables_equal(read_files(outputs), expected, check_dtypes=bool(doc))
    assert len(read_directory("out")) == len(user_files) + 2
    assert user_files.items() <= read_directory("out").items()


def test_transform_rejects_output_directory_inside_input(working_directory, model, client):
    write_frame("in/day/a.parquet", "red fox")
    Path("link").symlink_to("in")
    for source, out in [
        ("in", "in"),
        ("link", "in/deep/out"),
        ("in/day/*.parquet", "link/day"),
        ("~/in/*/*.parquet", "in/out"),
        ("**/*.parquet", "out"),
    ]:
        if source.startswith("**"):
            Path("link").unlink()
        with pytest.raises(ValueError, match="inside the input"):
            dask.transform(model, source, out, client=client)
    assert len(read_directory("in")) == 1
    assert len(dask.transform(model, "in/day/*.parquet", "in/day/out", client=client)) == 1


def run_job(job_name, model, text, client):
    if job_name == "fit":
        return dask.fit("in", text, client=client).transform(pl.read_parquet("in"), "text")
    return read_files(dask.transform(model, "in", "out", text=text, client=client))


@pytest.mark.parametrize("job_name", ["fit", "transform"])
def test_jobs_retry_transient_read_error(job_name, working_directory, client):
    write_frame("in/a.parquet", "red fox")
    (fault_flag := working_directory / "fault").touch()

    def fail_once(text):
        if len(text) and fault_flag.exists():
            fault_flag.unlink()
            raise OSError("Stale file handle")
        return text

    text = pl.col("text").map_batches(fail_once, pl.String, is_elementwise=True)
    model = pt.fit(pl.read_parquet("in"))
    assert run_job(job_name, model, text, client)["term"].sort().to_list() == ["fox", "red"]
    assert not fault_flag.exists()


@pytest.mark.parametrize("job_name", ["fit", "transform"])
def test_jobs_detect_file_replaced_during_task(job_name, working_directory, model, client):
    write_frame(path := working_directory / "in/a.parquet", "red fox")
    write_frame(new := working_directory / "new", "red hen")
    shutil.copystat(path, new)
    assert new.stat().st_size == path.stat().st_size

    def replace_input(text):
        if len(text) and new.exists():
            new.replace(path)
        return text

    text = pl.col("text").map_batches(replace_input, pl.String, is_elementwise=True)
    with pytest.raises(ValueError, match=r"a\.parquet: the file changed"):
        run_job(job_name, model, text, client)
    assert read_directory("out") == {}


def test_file_read_detects_replacement_after_listing(working_directory):
    write_frame("a.parquet", "red fox")
    (file,) = _files.list_inputs([Path("a.parquet")])
    write_frame("a.parquet", "red fox", "red hen")
    with pytest.raises(ValueError, match="the file changed"):
        file.read(pl.LazyFrame.collect)


@pytest.mark.parametrize("package", ["polars", "polars_tfidf"])
def test_jobs_reject_worker_with_another_version(package, working_directory, model, client):
    def set_version(version):
        import_module(package).__version__ = version

    write_frame("in/a.parquet", "red fox")
    (file,) = _files.list_inputs([Path("in")])
    client.wait_for_workers(2)
    workers = list(client.nthreads())[:1]
    message = rf"has {package} 0\.0\.1, but the client"
    client.run(set_version, "0.0.1", workers=workers)
    try:
        for job_name in ("fit", "transform"):
            with pytest.raises(ValueError, match=f"The worker tcp.*{message}"):
                run_job(job_name, model, "text", client)
        with pytest.raises(ValueError, match=message):  # As if it had joined late.
            client.submit(file.read, pl.LazyFrame.collect, workers=workers).result()
    finally:
        client.run(set_version, import_module(package).__version__, workers=workers)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("directory", "check"), [("in", "check_versions"), ("out", "check_marker")]
)
def test_transform_requires_shared_directories(
    directory, check, working_directory, model, client, monkeypatch
):
    """Simulate an unmounted directory by emptying it after the client has listed it."""
    write_frame("in/a.parquet", "red fox")
    run_on_workers = client.run

    def unmount_then_run(function, *args, **kwargs):
        if function.__name__ == check:
            Path(directory).rename("unmounted")
            Path(directory).mkdir()
        return run_on_workers(function, *args, **kwargs)

    monkeypatch.setattr(client, "run", unmount_then_run)
    with pytest.raises(ValueError, match=r"On tcp.*a worker cannot access.*at the same paths"):
        dask.transform(model, "in", "out", client=client)
    assert read_directory("out") == {}


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (["red fox", "old hen", "old owl"], {}),
        (["red fox", "red hen", "old owl"], {"norm": None}),
        (["red fox", "red hen", "old owl"], {"tokenizer": pt.Words(lowercase=False)}),
    ],
)
def test_transform_rejects_adding_with_another_model(
    texts, options, working_directory, model, client
):
    write_frame("in/a.parquet", "red fox", id=[1])
    (output,) = dask.transform(model, "in", "out", doc="id", client=client)
    original_contents = read_directory("out")
    write_frame("in/b.parquet", "red hen", id=[2])
    other = pt.fit(pl.DataFrame({"text": texts}), **options)
    with pytest.raises(ValueError, match=f"(?s)Nothing was written.*another model.*{output.name}"):
        dask.transform(other, "in/b.parquet", "out", doc="id", client=client)
    assert read_directory("out") == original_contents


def test_transform_adds_with_reloaded_model(working_directory, client):
    write_frame("in/a.parquet", "red fox", id=[1], lang=["en"])
    write_frame("in/b.parquet", "red hen", id=[2], lang=["de"])
    options = {**KEYS, **pt.presets.BM25, "tokenizer": pt.Words(stop_words=["the", "an"])}
    model = dask.fit("in", client=client, **options)
    model.save("model")
    dask.transform(model, "in/a.parquet", "out", client=client)
    dask.transform(pt.Model.load("model"), "in/b.parquet", "out", client=client)
    assert_tables_equal(pl.read_parquet("out"), model.transform(pl.read_parquet("in")))


def test_transform_requires_rerun_of_outputs_without_fingerprint(working_directory, model, client):
    write_frame("in/a.parquet", "red fox", id=[1])
    (output,) = dask.transform(model, "in", "out", doc="id", client=client)
    pl.read_parquet(output.read_bytes()).write_parquet(output)  # As release 0.2.0 wrote it.
    write_frame("in/b.parquet", "red hen", id=[2])
    with pytest.raises(ValueError, match="do not record their model"):
        dask.transform(model, "in/b.parquet", "out", doc="id", client=client)
    for files in ("in", "in/b.parquet"):
        dask.transform(model, files, "out", doc="id", client=client)
    assert_tables_equal(pl.read_parquet("out"), model.transform(pl.read_parquet("in"), doc="id"))


def test_transform_rerun_with_another_model_never_mixes_weights(working_directory, model, client):
    def fail_on_last_file(text):
        if (text == "red hen").any():
            raise ValueError("invalid text")
        return text

    write_frame("in/a.parquet", "red fox", id=[1])
    write_frame("in/b.parquet", "red hen", id=[2])
    outputs = dask.transform(model, "in", "out", doc="id", client=client)
    outputs[0].chmod(0o600)
    original_contents = read_directory("out")
    other = pt.fit(pl.read_parquet("in"), doc="id")
    text = pl.col("text").map_batches(fail_on_last_file, pl.String, is_elementwise=True)
    with pytest.raises(ValueError, match="invalid text"):
        dask.transform(other, "in", "out", text=text, client=client)
    while any(client.run(lambda dask_worker: len(dask_worker.state.executing)).values()):
        time.sleep(0.02)  # A canceled task removes its temporary file when it ends.
    assert read_directory("out") == original_contents
    assert dask.transform(other, "in", "out", client=client) == outputs
    assert_tables_equal(pl.read_parquet("out"), other.transform(pl.read_parquet("in")))
    assert outputs[0].stat().st_mode & 0o777 == 0o600


def test_transform_stops_earlier_job_on_same_directory(working_directory, model, client):
    write_frame("in/a.parquet", "red fox")
    with _files.claim_directory(working_directory / "out", [], []) as marker:
        outputs = dask.transform(model, "in", "out", client=client)
        with pytest.raises(FileNotFoundError, match="a later job"):
            _files.check_marker(marker)
    with (
        pytest.raises(ValueError, match="Another job wrote"),
        _files.claim_directory(working_directory / "out", [], validated=[]),
    ):
        pass
    assert list((working_directory / "out").iterdir()) == outputs


@pytest.mark.parametrize("job_name", ["fit", "transform"])
def test_jobs_reject_expression_across_files(job_name, working_directory, model, client):
    write_frame("in/a.parquet", "red fox")
    write_frame("in/b.parquet", "red hen")
    with pytest.raises(ValueError, match="`text` must be elementwise"):
        run_job(job_name, model, pl.col("text").shift(), client)
    text = pl.concat_str(pl.col("text").str.replace_all("x", "x").fill_null(""), pl.lit(" "))
    assert run_job(job_name, model, text, client).height == 4
