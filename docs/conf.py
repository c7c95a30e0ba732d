"""Sphinx's settings: the README, the manual and the docstrings as one site.

The sources are the whole repository, so that the links which work in it work in the site too.
"""

import inspect
import re
import runpy
import shutil
from pathlib import Path

import bitgrove

DOCS = Path(__file__).resolve().parent
NAMES = runpy.run_path(str(DOCS.parent / "scripts" / "list_public_names.py"))

project = "bitgrove"
release = bitgrove.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README*.md", "docs/**"]
exclude_patterns = [".*", "build"]
html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False

myst_heading_anchors = 4
smartquotes = False  # Quoted options are there to be copied.
default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
# The docstrings of methods inherited from scikit-learn point into its own manual and glossary.
suppress_warnings = ["ref.ref", "ref.term"]

# The classes that results come in, on the page of the name that gives them.
RESULTS = {
    "CLIQUE": "cluster._clique.SubspaceCluster",
    "STING": "cluster._sting_regions.Regions",
    "channel_capacity": "info._channel.Capacity",
    "chi_square": "info._dependence.ChiSquare",
    "choose_k": "cluster._choose_k.ClusterChoice",
    "describe_clusters": "cluster._describe.ClusterDescription",
    "psi_report": "info._stability.StabilityReport",
}


def write_reference(app):
    """Give each public name a page, which is reached from the list of names."""
    folder = DOCS / "reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for module, values in NAMES["public_names"]().items():
        for name, value in values.items():
            page = NAMES["page_of"](module, name)[0].removesuffix(".md")
            text = (
                f":orphan:\n\n{name}\n{'=' * len(name)}\n\n"
                f"Import it from ``{module}``. In the manual: :doc:`../{page}`.\n\n"
                f".. currentmodule:: {module}\n\n{directive(name, value)}"
            )
            if name in RESULTS:
                private_module, _, result = f"bitgrove.{RESULTS[name]}".rpartition(".")
                text += f"\n.. currentmodule:: {private_module}\n\n"
                text += f".. autoclass:: {result}\n   :members:\n"
            (folder / f"{module}.{name}.rst").write_text(text, encoding="utf-8")


def directive(name, value):
    if not inspect.isclass(value):
        return f".. autofunction:: {name}\n"
    return f".. autoclass:: {name}\n   :members:\n   :inherited-members: BaseException, tuple\n"


def skip_routing(app, kind, name, value, skip, options):
    """scikit-learn's generated ``set_fit_request`` and its like would fill half of each page."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def add_navigation(app, docname, source):
    if docname == "docs/api":
        source[0] = NAMES["listing"](lambda module, name: f"{{py:obj}}`~{module}.{name}`")
    elif docname == "README.zh":
        source[0] = "---\norphan: true\n---\n" + source[0]
    elif docname == root_doc:
        # The sidebar is the README's table of pages, so a page that it lacks fails the build.
        table = source[0].partition("## Documentation")[2]
        for subject, links in re.findall(r"^\| (.+?) \| (.*\.md\).*) \|$", table, re.MULTILINE):
            pages = "\n".join(re.findall(r"\((docs/.+?)\.md\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {subject}\n\n{pages}\n```\n"


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("source-read", add_navigation)
