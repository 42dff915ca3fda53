"""Saving and loading models as local files, binary files and bytes."""

import io
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from support import DATA, assert_tables_equal, make_keyed_frame, make_text_frame

import polars_tfidf as pt
from polars_tfidf._io.atomic import write_atomically
from polars_tfidf._io.container import FileFormat


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model [1].parquet"
    pt.fit(make_text_frame(["red fox hunter2", "red fox", "red"]), min_df=2).save(path)
    return path


def test_load_format_1_keeps_scores():
    model = pt.Model.load(DATA / "model_v1.parquet")
    frame = pl.DataFrame(
        {
            "id": [1, 2, 3],
            "lang": ["en", "de", "fr"],
            "body": ["The red foxes ran", "Füchse", "red"],
        }
    )
    expected = [
        ("en", 1, "red", 1, 2, 0.6780719051126378, 0.06065363002849168),
        ("en", 1, "red fox", 1, 2, 0.6780719051126378, 0.06065363002849168),
        ("en", 1, "fox", 1, 2, 0.6780719051126378, 0.06065363002849168),
        ("de", 2, "füchse", 1, 2, 0.2630344058337938, 0.058452090185287506),
        ("fr", 3, None, 0, None, None, 0.0),
    ]
    assert model.transform(frame).rows() == [pytest.approx(row, abs=1e-15) for row in expected]


@pytest.mark.parametrize(
    "options",
    [
        {
            "tokenizer": pt.Words(
                stemmer="german", stop_words=["Fox"], ngram_range=(1, 2), strip_accents="unicode"
            )
        },
        {"tokenizer": pt.Words(pattern=r"(\w)\w", lowercase=False), "vocabulary": ["w", "F"]},
        {"tokenizer": pt.Chars(within_words=True, sklearn_exact=True, unicode_version="15.0")},
        {"min_df": np.int64(2), "max_df": np.float32(0.5), "tf": pt.BM25(np.float32(2))},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "group",
    [pl.col("lang").cast(pl.Categorical), (pl.col("id") % 2).cast(pl.Date), pl.struct("lang")],
    ids=str,
)
def test_save_round_trips_config(options, group, tmp_path):
    frame = make_keyed_frame().with_columns(n=group)
    model = pt.fit(frame, doc="id", by="n", **options)
    model.save(tmp_path / "m")
    loaded = pt.Model.load(str(tmp_path / "m"))
    assert loaded._state.config.tokenizer == model._state.config.tokenizer
    assert loaded.terms.equals(model.terms)
    assert_tables_equal(loaded.transform(frame), model.transform(frame))


def test_save_omits_pruned_terms(model_path):
    assert pl.read_parquet(model_path.read_bytes())["term"].to_list() == ["fox", "red"]
    assert b"hunter2" not in model_path.read_bytes()


@pytest.mark.parametrize("mode", [0o600, 0o660, 0o666])
def test_save_keeps_permissions(mode, model_path):
    model_path.chmod(mode)
    pt.fit(make_keyed_frame()).save(model_path)
    assert model_path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("name", ["m" * 255, "a" + "é" * 127])
def test_save_accepts_maximum_name_length(name, tmp_path):
    pt.fit(make_keyed_frame()).save(tmp_path / name)
    assert pt.Model.load(tmp_path / name).terms.equals(pt.fit(make_keyed_frame()).terms)


@pytest.mark.parametrize(("handler", "exit_code"), [("SIG_IGN", 1), ("SIG_DFL", -signal.SIGXFSZ)])
def test_save_failure_or_kill_keeps_previous_file(handler, exit_code, model_path):
    original_content = model_path.read_bytes()
    program = f"""
import resource, signal, sys, polars as pl, polars_tfidf as pt
model = pt.fit(pl.DataFrame({{"text": [f"w{{i}}" for i in range(5000)]}}))
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
model.save(sys.argv[1])
"""
    result = subprocess.run([sys.executable, "-c", program, model_path], capture_output=True)
    assert result.returncode == exit_code
    assert model_path.read_bytes() == original_content
    assert len(list(model_path.parent.iterdir())) == (1 if exit_code == 1 else 2)
    pt.fit(make_keyed_frame()).save(model_path)
    assert list(model_path.parent.iterdir()) == [model_path]


@pytest.mark.parametrize("mode", [0o444, 0o400])
def test_save_rejects_read_only_file(mode, model_path):
    original_content = model_path.read_bytes()
    model_path.chmod(mode)
    (link := model_path.with_name("link")).symlink_to(model_path)
    for path in (model_path, link, f"file://{model_path}"):
        with pytest.raises(PermissionError, match="read-only"):
            pt.fit(make_keyed_frame()).save(path)
    assert model_path.read_bytes() == original_content
    assert set(model_path.parent.iterdir()) == {model_path, link}


@pytest.mark.parametrize(("create", "error"), [(os.mkdir, IsADirectoryError), (os.mkfifo, OSError)])
def test_save_rejects_special_file(create, error, tmp_path):
    create(tmp_path / "m")
    with pytest.raises(error, match="not a regular file"):
        pt.fit(make_keyed_frame()).save(tmp_path / "m")


def test_save_keeps_temporary_file_of_concurrent_save(model_path):
    (unrelated := model_path.with_name(f".notes.{'0' * 32}.tmp")).touch()
    with write_atomically(model_path) as temporary:
        temporary.write_bytes(b"concurrent")
        pt.fit(make_keyed_frame()).save(model_path)
    assert model_path.read_bytes() == b"concurrent"
    assert set(model_path.parent.iterdir()) == {model_path, unrelated}


def test_save_from_concurrent_threads(model_path):
    model = pt.fit(make_keyed_frame())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.save, [model_path] * 100))
    assert pt.Model.load(model_path).terms.equals(model.terms)
    assert list(model_path.parent.iterdir()) == [model_path]


def test_load_rejects_invalid_file_by_name(model_path):
    content = model_path.read_bytes()
    header = json.loads(pl.read_parquet_metadata(content)["polars_tfidf"])
    table = pl.read_parquet(content)

    def rewrite_file(table, header):
        table.write_parquet(model_path, metadata={"polars_tfidf": json.dumps(header)})

    for corrupt, message in [
        (lambda: model_path.write_bytes(content[:-30]), "truncation"),
        (lambda: model_path.write_bytes(b""), "truncation"),
        (lambda: table.write_parquet(model_path), "not a model"),
        (lambda: rewrite_file(table, {"format_version": 4}), "version 4.*Upgrade"),
        (lambda: rewrite_file(table, {"format_version": 1}), "damaged"),
        (lambda: rewrite_file(table.drop("df"), header), "damaged"),
        (lambda: rewrite_file(table.with_columns(df=1), header), "damaged"),
    ]:
        corrupt()
        with pytest.raises(ValueError, match=rf"model \[1\].parquet.*{message}"):
            pt.Model.load(model_path)


def test_load_detects_bit_flip_in_every_byte(model_path):
    content = model_path.read_bytes()
    for offset, byte in enumerate(content):
        model_path.write_bytes(
            content[:offset] + bytes([byte ^ 1 << offset % 8]) + content[offset + 1 :]
        )
        with pytest.raises(ValueError, match=r"model \[1\].parquet"):
            pt.Model.load(model_path)


def serialize_model(model):
    model.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_save_and_load_accept_binary_files_and_bytes(model_path):
    model = pt.Model.load(path=model_path)
    content = model_path.read_bytes()
    assert serialize_model(model) == content
    with model_path.open("rb") as file:
        for source in (file, content, memoryview(content), io.BytesIO(content)):
            assert pt.Model.load(source).terms.equals(model.terms)
    with model_path.open() as file, pytest.raises(TypeError, match='mode "rb"'):
        pt.Model.load(file)
    with pytest.raises(TypeError, match='mode "wb"'):
        model.save(io.StringIO())
    with pytest.raises(TypeError, match="a path, a URL or a binary file, got bytes"):
        model.save(b"model.parquet")
    with pytest.raises(ValueError, match="`storage_options` requires a URL"):
        model.save(model_path, storage_options={"anon": True})


@pytest.mark.parametrize("options", [{"vocabulary": ["red", "ant", "fox"]}, {"min_df": 2}], ids=str)
def test_save_round_trips_options_and_document_count(options):
    frame = pl.DataFrame({"g": [1, 1, 2], "text": ["red fox", "red", "hen"]})
    model = pt.fit(frame, by="g", **options)
    loaded = pt.Model.load(serialize_model(model))
    assert (loaded.options, loaded.n_docs, repr(loaded)) == (model.options, 3, repr(model))


def test_save_omits_text_list_with_expression():
    frame = make_text_frame(["red fox"])
    text = ["text", pl.col("text") + " hen"]
    model = pt.fit(frame, text)
    loaded = pt.Model.load(serialize_model(model))
    assert_tables_equal(loaded.transform(frame, text), model.transform(frame))
    with pytest.raises(ValueError, match="Pass the same expression"):
        loaded.transform(frame)


@pytest.mark.parametrize("name", ["format_version", "sha256", "kind", '"sha256": "'])
def test_load_ignores_header_syntax_in_user_text(name):
    terms = ['"format_version": 9', '"sha256": "' + "0" * 64, '"kind": "search index"']
    frame = pl.DataFrame({name: [terms]})
    model = pt.fit(frame, {name: 9})
    assert_tables_equal(
        pt.Model.load(content := serialize_model(model)).transform(frame), model.transform(frame)
    )
    with pytest.raises(ValueError, match="damaged"):
        pt.Model.load(b"?" + content[1:])


def test_load_rejects_other_kind_by_name(model_path):
    index = FileFormat("search index", "SearchIndex", version=1)
    for path in (model_path, DATA / "model_v1.parquet"):
        with pytest.raises(ValueError, match=r"parquet holds a model, not a search index"):
            index.load(path)
    index.save(pl.DataFrame({"term": ["red"]}), {}, model_path)
    with pytest.raises(ValueError, match=r"parquet holds a search index, not a model"):
        pt.Model.load(model_path)
