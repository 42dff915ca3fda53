"""Generate tour.ipynb and its chart image from docs/tutorial.md."""

import contextlib
import doctest
import re
import shutil
import tempfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

EXAMPLES = Path(__file__).resolve().parent
DOCS = EXAMPLES.parent / "docs"


def make_notebook() -> nbformat.NotebookNode:
    """Convert the tutorial to a notebook. Outputs are omitted, since they could become stale."""
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    page = re.sub(r"^!\[.*\n\n", "", page, flags=re.MULTILINE)  # A code cell renders the chart.
    page = re.sub(r"\]\((?=[\w-]+\.md)", "](../docs/", page)
    cells = []
    for index, section in enumerate(re.split(r"```python\n(.*?)```", page, flags=re.DOTALL)):
        if index % 2:
            code = "".join(line.source for line in doctest.DocTestParser().get_examples(section))
            code = re.sub(r"^(.*import .*\n)", r"\1\n", code, flags=re.MULTILINE)  # Ruff's style.
            cells.append(new_code_cell(code.strip(), id=str(index)))
        else:
            cells.append(new_markdown_cell(section.strip(), id=str(index)))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


if __name__ == "__main__":
    notebook = make_notebook()
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    namespace = {}
    nbformat.write(notebook, EXAMPLES / "tour.ipynb")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        shutil.copy(EXAMPLES / "reviews.csv", directory)
        exec(code, namespace)
    namespace["chart"].save(DOCS / "top_terms.png", scale_factor=2)
