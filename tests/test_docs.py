"""The manual is true: its code runs and prints what it shows, and what it points to exists."""

import doctest
import pkgutil
import re
import runpy
from functools import cache
from importlib import import_module
from typing import NamedTuple
from urllib.parse import unquote

import pytest
import yaml
from markdown_it import MarkdownIt

import bitgrove
from shell_commands import ROOT, SOURCE_FOLDERS, check_command, split_commands

PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


class Block(NamedTuple):
    kind: str
    line: int
    text: str


@cache
def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def tokens(page, *types):
    top = parsed(page)
    return [each for one in top for each in (one, *(one.children or [])) if each.type in types]


def blocks(page):
    found = tokens(page, "fence", "code_block")
    return [Block(token.info, token.map[0] + 1, token.content) for token in found]


def run_page(page, capsys):
    """Run the Python blocks in one namespace. A text block shows what the one before it prints."""
    namespace, printed = {"__name__": "__main__"}, None
    for kind, line, text in blocks(page):
        place = f"{page.name}:{line}"
        if kind == "python":
            if "from onnxruntime" in text:
                pytest.importorskip("onnxruntime")  # It comes late to each new Python.
            # Blank lines make a traceback give the line in the page.
            exec(compile("\n" * line + text, page, "exec"), namespace)
        elif kind == "text":
            assert printed is not None, f"{place} follows no Python block"
            same = doctest.OutputChecker().check_output(text.strip(), printed.strip(), LOOSELY)
            assert same, f"{place} does not show what is printed:\n{printed}"
        elif kind == "yaml":
            assert isinstance(yaml.safe_load(text), dict)
        else:
            assert kind == "sh", f"{place} is of a kind that nothing checks: {kind!r}"
        printed = capsys.readouterr().out if kind == "python" else None


def shell_commands():
    """Those of the shell blocks, and those that the prose gives in full."""
    texts = [block.text for page in PAGES for block in blocks(page) if block.kind == "sh"]
    spans = [token.content for page in PAGES for token in tokens(page, "code_inline")]
    texts += [span for span in spans if re.match(r"([A-Z_]+=\S+ )*(python[\d.]*|pip|bash) ", span)]
    commands = {" ".join(words): words for text in texts for words in split_commands(text)}
    return [pytest.param(words, id=line) for line, words in commands.items()]


def anchors(page):
    """The headings, as GitHub names them."""
    found = tokens(page, "heading_open", "inline")
    titles = [found[i + 1].content for i, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link and picture."""
    for token in tokens(page, "link_open", "image"):
        target = unquote(token.attrs.get("href") or token.attrs["src"])
        if "://" not in target:
            file, _, anchor = target.partition("#")
            yield (page.parent / (file or page.name)).resolve(), anchor


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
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


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@every_page
def test_page_runs_from_top_to_bottom(page, capsys):
    run_page(page, capsys)


@pytest.mark.parametrize("words", shell_commands())
def test_command_is_accepted(words):
    check_command(words)


@every_page
def test_links_and_paths_resolve(page):
    assert broken_links(page) == []
    spans = [token.content for token in tokens(page, "code_inline")]
    paths = [span for span in spans if span.startswith(SOURCE_FOLDERS) and " " not in span]
    assert [path for path in paths if not any(ROOT.glob(path.rstrip("/")))] == []


def test_the_readme_links_every_page():
    assert set(PAGES) - {file for file, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_the_steps_for_contributors_name_what_is_in_their_files():
    steps = re.findall(
        r"^\| \d+ \| `(\S+[^/])` \| (.+)", (ROOT / "docs/extending.md").read_text("utf-8"), re.M
    )
    assert len(steps) > 20
    for file, change in steps:
        source = (ROOT / file).read_text(encoding="utf-8")
        assert [name for name in re.findall(r"`(\w+)`", change) if name not in source] == [], file


def test_the_list_of_public_names_is_current():
    script = runpy.run_path(str(ROOT / "scripts/list_public_names.py"))
    current = (ROOT / "docs/api.md").read_text(encoding="utf-8") == script["listing"]()
    assert current, "run python scripts/list_public_names.py"
    for name, page in script["PAGE_OF"].items():
        assert name in page.read_text(encoding="utf-8"), f"{page.name} lacks {name}"


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda p: p.name)
def test_example_runs_and_prints(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("docstring", docstrings_with_examples())
def test_docstring_prints_what_it_shows(docstring):
    runner = doctest.DocTestRunner(verbose=False, optionflags=LOOSELY)
    assert runner.run(docstring).failed == 0


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```ruby\nputs 1\n```", "page.md:1 is of a kind that nothing checks"),
        ("Indented:\n\n    print(1)", "page.md:3 is of a kind that nothing checks"),
        ("```text\n1\n```", "follows no Python block"),
        ("- Item\n  ```python\n  print(1)\n  ```\n```text\n2\n```", "page.md:5 does not show"),
    ],
)
def test_a_wrong_block_fails(text, fault, tmp_path, capsys):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=fault):
        run_page(page, capsys)


def test_a_wrong_link_fails(tmp_path):
    (page := tmp_path / "page.md").write_text("# A `b`, c\n[1](#a-b-c) [2](#d) ![3](e.png)")
    assert broken_links(page) == ["page.md#d", "e.png#"]


@pytest.mark.parametrize(
    "line",
    [
        "python3 scripts/run.py tset",
        "python3 scripts/run.py compare no-such-workload",
        "pytest tests/no_such_folder",
        "pip install .[no_such_extra]",
        "no-such-program",
    ],
)
def test_a_wrong_command_fails(line):
    with pytest.raises((AssertionError, SystemExit, pytest.fail.Exception)):
        check_command(line.split())
