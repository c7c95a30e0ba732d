"""The manual's code blocks, the examples and the docstrings' examples run as they are."""

import doctest
import pkgutil
import re
import runpy
import textwrap
from importlib import import_module
from pathlib import Path

import pytest

import bitgrove

ROOT = Path(__file__).resolve().parent.parent
PYTHON_BLOCK = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def python_blocks(page):
    """Pad each block with blank lines, so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        for block in PYTHON_BLOCK.finditer(text)
    ]


def docstrings_with_examples():
    # Public names are defined in private modules, so those are searched too.
    names = [module.name for module in pkgutil.walk_packages(bitgrove.__path__, "bitgrove.")]
    modules = [import_module(name) for name in names if not name.startswith("bitgrove._core")]
    finder = doctest.DocTestFinder()
    return [
        pytest.param(found, id=found.name)
        for module in [bitgrove, *modules]
        for found in finder.find(module)
        if found.examples
    ]


PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] if python_blocks(page)]


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page_runs_from_top_to_bottom(page):
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        if "from onnxruntime" in block:
            pytest.importorskip("onnxruntime")  # It comes late to each new Python.
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda p: p.name)
def test_example_runs_and_prints(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("docstring", docstrings_with_examples())
def test_docstring_prints_what_it_shows(docstring):
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    assert runner.run(docstring).failed == 0


def test_blocks_keep_their_line_numbers_and_other_languages_are_left_out(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nls\n```\n- Item\n  ```python\n  a = 1\n  ```\n")
    assert python_blocks(page) == ["\n" * 5 + "a = 1\n"]
