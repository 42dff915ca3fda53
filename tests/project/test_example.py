"""The example command reads files as people really save them."""

import runpy
import subprocess
import sys

import polars as pl
import pytest
from support import ROOT

read_text_column = runpy.run_path(ROOT / "examples" / "text_column.py")["read_text_column"]

TEXTS = ["Un café très serré, déjà froid.", "Crème brûlée; l’été à Orléans", 'Le "thé"\nglacé']
QUOTED = ['"' + text.replace('"', '""') + '"' for text in TEXTS]


def table(separator=",", header=("id", "text")):
    return "".join(f"{a}{separator}{b}\n" for a, b in [header, *enumerate(QUOTED)])


VARIANTS = {
    "clean.csv": table().encode(),
    "semicolons.csv": table(";").encode(),
    "tabs.tsv": table("\t").encode(),
    "space_after_separator.csv": table(", ").encode(),
    "lone_cr.csv": table().replace("\n", "\r").encode(),
    "crlf_bom.CSV": table().replace("\n", "\r\n").encode("utf-8-sig"),
    "capitals.csv": table(header=("ID", "TEXT")).encode(),
    "spaces_in_header.csv": table(header=(" id ", " text ")).encode(),
    "empty_rows.csv": f"\n{table()},\n \n".encode(),
    "cp1252.csv": table(";").encode("cp1252"),
    "utf16.txt": table("\t").encode("utf-16"),
    "one_column.csv": "\n".join(["text", *QUOTED]).encode(),
    "one_column_unquoted.csv": "\n".join(["text", *TEXTS[:2], QUOTED[2]]).encode(),
}


def read(path, data):
    path.write_bytes(data)
    return read_text_column(path, "text").collect()["text"].to_list()


@pytest.mark.parametrize("name", VARIANTS)
def test_read_text_column_matches_clean_file(name, tmp_path):
    assert read(tmp_path / name, VARIANTS[name]) == TEXTS


@pytest.mark.parametrize("text", ["naïve résumé", "Il caffè è buono ma non è più la città"])
@pytest.mark.parametrize("rows", [1, 30])
def test_read_text_column_detects_cp1252(text, rows, tmp_path):
    data = ("id;text\r\n" + f"1;{text}\r\n" * rows).encode("cp1252")
    assert read(tmp_path / "windows.csv", data) == [text] * rows


def test_read_text_column_handles_long_text_and_late_accent(tmp_path):
    texts = ["tea " * 100_000, "café"]
    assert read(tmp_path / "long.csv", "\n".join(["text", *texts]).encode()) == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"Reviews of May\n\n{table()}", "Reviews of May.*title rows"),
        ("id,text\n1,green tea, cold\n", "Line 2: more fields.*double quotes"),
        ('id,text\n1,"green tea\n2,black tea\n', "Line 3.*double quotes"),
        ("text,text\ngreen,tea\n", "needs one column named 'text'"),
        ("", "holds no text"),
        ("1,green tea\n2,black tea\n", "green tea.*A header row is needed"),
        ("green tea\nblack tea\n", "A header row is needed"),
        ("1\ttext\n2\tblack tea\n", "looks like data. A header row is needed"),
        ("text,5\nimage,3\ntext,4\n", "looks like data. A header row is needed"),
    ],
)
def test_read_text_column_rejects_lossy_input(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "bad.csv", content.encode())


def test_read_text_column_accepts_numeric_column_names(tmp_path):
    assert read(tmp_path / "years.csv", b"text,2020\ntea,1\ncoffee,2\n") == ["tea", "coffee"]


@pytest.mark.parametrize(
    ("text", "encoding", "warns"),
    [("tea", "ascii", False), ("café", "utf-8", False), ("café", "cp1252", True)],
)
def test_read_text_column_warns_only_for_cp1252(text, encoding, warns, tmp_path, capsys):
    assert read(tmp_path / "texts.csv", f"id,text\n1,{text}\n".encode(encoding)) == [text]
    assert bool(capsys.readouterr().err) == warns


@pytest.mark.parametrize(
    ("suffix", "writer"),
    [("json", "json"), ("jsonl", "ndjson"), ("NDJSON", "ndjson"), ("xlsx", "excel")],
)
def test_read_text_column_selects_reader_by_suffix(suffix, writer, tmp_path):
    texts = [None] * 150 + TEXTS  # Polars infers types from 100 rows by default.
    path = tmp_path / f"texts[1].{suffix}"
    getattr(pl.DataFrame({"Text": texts}).with_row_index(), f"write_{writer}")(path)
    assert read_text_column(path, "text").collect()["text"].to_list() == texts


@pytest.mark.parametrize("suffix", ["dat", "json", "jsonl", "xlsx"])
def test_read_text_column_rejects_mismatched_suffix(suffix, tmp_path):
    with pytest.raises(ValueError, match=r"suffix must match the format: \.csv.*\.xlsx"):
        read(tmp_path / f"texts.{suffix}", table().encode())


@pytest.mark.parametrize("data", [b'{"text": ["tea", "oil"]}', b'{"text": {"0": "tea"}}'])
def test_read_text_column_rejects_column_oriented_json(data, tmp_path):
    with pytest.raises(ValueError, match="must be an array of records"):
        read(tmp_path / "texts.json", data)


def test_read_text_column_skips_bom_in_json_lines(tmp_path):
    assert read(tmp_path / "texts.jsonl", '{"text": "tea"}\r\n'.encode("utf-8-sig")) == ["tea"]


@pytest.mark.slow
def test_keywords_example_fails_without_terms(tmp_path):
    (tmp_path / "texts.csv").write_text("green tea,a\nblack tea,b\n")
    result = keywords(tmp_path / "texts.csv", "a")
    assert result.returncode == 1
    assert "a header row is needed" in result.stderr


@pytest.mark.slow
def test_keywords_example_reports_rows_without_terms(tmp_path):
    (tmp_path / "texts.csv").write_text("id,text\n1,green tea\nTotal,\n")
    assert "empty documents: 1, starting at document 1" in keywords(tmp_path / "texts.csv").stderr


def keywords(*arguments):
    command = [sys.executable, ROOT / "examples" / "keywords.py", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.slow
def test_keywords_example_runs(tmp_path):
    result = keywords()
    assert result.stderr == ""
    expected = result.stdout
    assert '["Pine smoke", "wet afternoon", "second brew"]' in expected
    reviews = pl.read_csv(ROOT / "examples" / "reviews.csv").select(body="text")
    reviews.write_parquet(tmp_path / "r.parquet")
    reviews.write_csv(tmp_path / "R.CSV", include_bom=True, line_terminator="\r\n")
    for name in ("r.parquet", "R.CSV"):
        assert keywords(tmp_path / name, "body").stdout == expected
    assert "has ['body']" in keywords(tmp_path / "r.parquet").stderr
