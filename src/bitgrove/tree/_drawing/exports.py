"""``export_text``, ``export_graphviz``, ``export_svg`` and ``plot_tree``."""

from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils import check_scalar

from bitgrove._docstrings import shares_parameters
from bitgrove._extras import import_extra
from bitgrove.tree._drawing.captions import Captions
from bitgrove.tree._drawing.dot import write_dot
from bitgrove.tree._drawing.scene import compose, estimate_width
from bitgrove.tree._drawing.sketch import make_sketch
from bitgrove.tree._drawing.svg import write_svg
from bitgrove.tree._drawing.text import write_listing

_SHARED = """
decision_tree : fitted CART, ID3 or C4.5 tree
feature_names, class_names : sequence of str, optional
    Names to show instead of the fitted ones. Classes are in the order of ``classes_``.
language : {"en", "zh"}
show_missing : bool
    Say which branches missing values take.
max_depth : int, "auto" or None
    The deepest level to draw; the root is at 0. "auto" keeps to 16 boxes side by side and
    10 splits deep. A dashed box says how many leaves it hides.
label : {"all", "root", "none"}
    The boxes in which figures are named, as in "samples = 12".
filled : bool
    Tint each box by its class and purity, or by its value.
impurity, node_ids : bool
    Show each node's impurity, and its number as in ``nodes()`` and ``apply``.
proportion : bool
    Show shares instead of counts.
rounded, rotate : bool
    Round the corners, and draw from left to right, which suits splits with many branches.
precision : int
    Decimals. Small numbers get more, and so do cuts that would otherwise look the same.
out_file : path or text file, optional
    Where to write. A path gets UTF-8. Without it the text is returned."""


@shares_parameters(_SHARED)
def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
    show_missing: bool = False,
    language: str = "en",
) -> str:
    """A tree as an indented listing of its conditions and leaves.

    Parameters
    ----------
    max_depth : int or None
        The depth of the deepest splits to list. The root is at 0.
    spacing : int
        The width of an indent.
    decimals : int
        Small numbers get more, and so do cuts that would otherwise look the same.
    show_weights : bool
        List the weight of each class in a leaf.

    Examples
    --------
    >>> from bitgrove.tree import ID3Classifier, export_text
    >>> tree = ID3Classifier().fit({"sky": ["sun", "rain", "sun"]}, ["go", "stay", "go"])
    >>> print(export_text(tree))
    |--- sky = 'rain'
    |   |--- class: stay
    |--- sky = 'sun'
    |   |--- class: go
    """
    check_scalar(spacing, "spacing", Integral, min_val=1)
    if max_depth is not None:  # As in scikit-learn, a split at that depth still lists its branches.
        max_depth = int(check_scalar(max_depth, "max_depth", Integral, min_val=0)) + 1
    decimals = _read_decimals(decimals, "decimals")
    sketch = make_sketch(decision_tree, max_depth, feature_names, class_names, language, decimals)
    return write_listing(sketch, int(spacing), show_weights, show_missing)


@shares_parameters(_SHARED)
def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | str | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    show_missing: bool = True,
    language: str = "en",
) -> str | None:
    """A tree in Graphviz's DOT language. Writing it needs no Graphviz.

    Parameters
    ----------
    leaves_parallel : bool
        Put all leaves in the last row.
    special_characters : bool
        Write ≤ instead of <=.
    fontname : str

    Examples
    --------
    >>> from bitgrove.tree import DecisionTreeClassifier, export_graphviz
    >>> tree = DecisionTreeClassifier().fit({"age": [20, 30]}, ["no", "yes"])
    >>> print(export_graphviz(tree, show_missing=False))
    digraph Tree {
    ...
    0 -> 1 [label="<= 25"] ;
    ...
    """
    decimals = _read_decimals(precision, "precision")
    sketch = make_sketch(decision_tree, max_depth, feature_names, class_names, language, decimals)
    captions = Captions(
        sketch, label, filled, impurity, node_ids, proportion, show_missing, special_characters
    )
    return _deliver(write_dot(captions, fontname, rounded, rotate, leaves_parallel), out_file)


@shares_parameters(_SHARED)
def export_svg(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | str | None = "auto",
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = True,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = True,
    precision: int = 3,
    show_missing: bool = True,
    language: str = "en",
) -> str | None:
    """A picture of a tree as SVG, for which neither Graphviz nor matplotlib is needed.

    Each box has a bar of its classes' shares, and a branch is as thick as its share of the weight.

    Examples
    --------
    >>> from bitgrove.tree import DecisionTreeClassifier, export_svg
    >>> tree = DecisionTreeClassifier().fit({"年龄": [20, 30]}, ["否", "是"])
    >>> "≤ 25" in export_svg(tree, language="zh")
    True
    """
    decimals = _read_decimals(precision, "precision")
    sketch = make_sketch(decision_tree, max_depth, feature_names, class_names, language, decimals)
    captions = Captions(
        sketch, label, filled, impurity, node_ids, proportion, show_missing, brief=True
    )
    scene = compose(sketch, captions.each(), estimate_width, rounded, rotate)
    return _deliver(write_svg(scene), out_file)


@shares_parameters(_SHARED)
def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | str | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    show_missing: bool = True,
    language: str = "en",
) -> list[Any]:
    """Draw a tree with matplotlib, in an installed CJK font where the labels need one.

    Parameters
    ----------
    ax : matplotlib Axes, optional
        They are cleared first. By default the current axes or, if no figure is open, a new figure
        of the tree's size.
    fontsize : float, optional
        In points. Text gets smaller than this only if the tree would not fit the axes.

    Returns
    -------
    list of matplotlib Text
        One for each line.

    Warns
    -----
    UserWarning
        If no installed font can show a label. It says what to install.
    """
    decimals = _read_decimals(precision, "precision")
    if fontsize is not None and not (isinstance(fontsize, Real) and 1 <= float(fontsize) <= 1000):
        raise ValueError(f"fontsize must be from 1 to 1000 points, or None, not {fontsize!r:.80}.")
    sketch = make_sketch(decision_tree, max_depth, feature_names, class_names, language, decimals)
    captions = Captions(sketch, label, filled, impurity, node_ids, proportion, show_missing)
    import_extra("matplotlib", "plot")
    from bitgrove.tree._drawing.canvas import paint

    return paint(captions, ax, fontsize, rounded, rotate)


def _read_decimals(decimals: Any, argument: str) -> int:
    return int(check_scalar(decimals, argument, Integral, min_val=0, max_val=100))


def _deliver(text: str, out_file: Any) -> str | None:
    if out_file is None:
        return text
    if isinstance(out_file, str | PathLike):
        Path(out_file).write_text(text, encoding="utf-8")
    elif hasattr(out_file, "write"):
        out_file.write(text)
    else:
        raise TypeError(
            f"out_file must be a path, an open text file or None, not {out_file!r:.80}."
        )
    return None
