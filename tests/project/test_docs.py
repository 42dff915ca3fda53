"""The manual, the examples and the notebook run as written."""

import doctest
import inspect
import re
import runpy
import shutil

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT

import polars_tfidf as pt
from polars_tfidf import dask, plot, sklearn

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def extract_anchors(markdown):
    """The anchors that GitHub gives to the headings."""
    prose = re.sub(r"^```.*?^```", "", markdown, flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#{1,6} +(.+?) *$", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_extract_anchors_reads_only_headings():
    page = "# The `by` key, in short\n\nPlain words\n\n```sh\n# a comment\n```\n\n## Drop-in\n"
    assert extract_anchors(page) == ["the-by-key-in-short", "drop-in"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target_path = page.parent / target if target else page
        assert target_path.exists()
        assert not anchor or anchor in extract_anchors(target_path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, request, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert all(block.startswith(">>> ") for block in text.split("```python\n")[1:])
    names = {"client": request.getfixturevalue("client")} if "client=client" in text else {}
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples" / "reviews.csv", tmp_path)
    result = doctest.testfile(str(page), module_relative=False, globs=names, encoding="utf-8")
    assert (result.failed, result.attempted) == (0, text.count("\n>>> "))


@pytest.mark.parametrize(("module", "page"), [(pt, "pt.rst"), (sklearn, "sklearn.rst")])
def test_api_reference_lists_every_public_name(module, page):
    """These two pages order their names by task. The others take theirs from `__all__`."""
    text = (ROOT / "docs" / "api" / page).read_text(encoding="utf-8")
    documented = re.findall(r"^\.\. (?:auto)?(?:class|function):: (\w+)", text, re.MULTILINE)
    assert sorted(documented) == sorted(set(module.__all__) - {"expr", "presets"})


def test_docstrings_have_examples():
    public = [getattr(m, name) for m in (pt, pt.expr, dask, plot, sklearn) for name in m.__all__]
    public += [getattr(c, n) for c in (pt.Model, pt.SearchIndex) for n in dir(c) if n[0] != "_"]
    assert [item for item in public if ">>>" not in (item.__doc__ or "")] == []


@pytest.mark.parametrize(
    "function",
    [pt.tfidf, pt.weigh, pt.fit, pt.Model.from_stats, pt.fuzzy_join, pt.SearchIndex, dask.fit],
)
def test_docstrings_list_every_option(function):
    documented = re.findall(r"^([\w, ]+) : default", inspect.getdoc(function), re.MULTILINE)
    assert ", ".join(documented).split(", ") == list(pt.Options.__annotations__)


def test_notebook_matches_tutorial():
    generated = runpy.run_path(ROOT / "examples" / "make_notebook.py")["make_notebook"]()
    stored = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    assert stored.cells == generated.cells, "Run examples/make_notebook.py."


@pytest.mark.slow
def test_notebook_runs(tmp_path):
    shutil.copy(ROOT / "examples" / "reviews.csv", tmp_path)
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [o.get("data", {}) for cell in notebook.cells for o in cell.get("outputs", [])]
    assert any("application/vnd.jupyter.widget-view+json" in output for output in outputs)
    assert "vegaEmbed" in outputs[-1]["text/html"]
