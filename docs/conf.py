"""The site that `python3 run.py docs` builds.

Its source is the whole clone, so the links between pages are those that work in the repository.
"""

import dataclasses
import inspect
import shutil

from polars_tfidf import __version__

project = "polars_tfidf"
release = __version__
copyright = "the polars_tfidf authors"

NAVIGATION = {
    "": ["Home <self>", "docs/tutorial"],
    "Guides": [
        "docs/expressions",
        "docs/cleaning",
        "docs/keywords",
        "docs/comparing-groups",
        "docs/linking",
        "docs/record-linkage",
        "docs/search",
        "docs/classifiers",
        "docs/charts",
        "docs/out-of-core",
        "docs/recipes",
    ],
    "Reference": [
        "docs/api",
        "docs/tables",
        "docs/tokenizers",
        "docs/formulas",
        "docs/models",
        "docs/storage",
        "docs/file-formats",
        "docs/dask",
        "docs/sklearn",
        "docs/benchmarks",
    ],
    "Project": ["docs/architecture", "CONTRIBUTING", "CHANGELOG"],
}
API_PAGES = [f"api/{name}" for name in ("pt", "expr", "presets", "plot", "sklearn", "dask")]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
myst_heading_anchors = 3
smartquotes_action = "D"  # Dashes only: docstrings quote values, which readers copy.

default_role = "code"
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
napoleon_use_param = False
napoleon_custom_sections = ["Returns"]  # Returns is a paragraph, not a list of types.
toc_object_entries_show_parents = "hide"

html_theme = "furo"  # It uses the reader's own fonts, and loads nothing from other hosts.
html_title = f"{project} {release}"
html_copy_source = False
html_show_search_summary = False  # A browser cannot fetch summaries from file://.
html_static_path = ["site.css"]
html_css_files = ["site.css"]
copybutton_prompt_text = r">>> |\.\.\. "
copybutton_prompt_is_regexp = True


def build_toctree(pages, caption=""):
    options = f":hidden:\n:caption: {caption}" if caption else ":hidden:"
    return "\n".join(["", "```{toctree}", options, "", *pages, "```", ""])


def add_navigation(app, page, source):
    """Append the toctrees at build time, so that the pages remain plain Markdown."""
    if page == root_doc:
        source[0] += "".join(build_toctree(pages, caption) for caption, pages in NAVIGATION.items())
    elif page == "docs/api":
        source[0] += build_toctree(API_PAGES)


def trim_doctests(app, page, source):
    """Remove the blank line that a doctest needs before its closing fence."""
    source[0] = source[0].replace("\n\n```\n", "\n```\n")


def show_fields(app, kind, name, item, options, signature, returns):
    """Show dataclass fields as the signature, since a tokenizer's `__new__` is variadic."""
    if dataclasses.is_dataclass(item):
        _, *fields = inspect.signature(item.__init__).parameters.values()
        shown = inspect.Signature([field.replace(annotation=field.empty) for field in fields])
        return str(shown), None


def add_index(app, error):
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", trim_doctests)
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-signature", show_fields)
    app.connect("build-finished", add_index)
