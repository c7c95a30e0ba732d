"""Model files: an estimator's state as JSON and plain arrays. `docs/model-files.md` has the format.

`container` lays out the bytes, `values` turns values into JSON and arrays, and the other modules
list the kinds of value that JSON lacks.
"""

import os
from typing import Any

from bitgrove._checks import require_type
from bitgrove._files import container, estimators, values
from bitgrove._state import Stateful, reporting_damage


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator to a file that this release and all later ones can `load`.

    The file is replaced in one step, so a failed save leaves the old one whole.

    Parameters
    ----------
    model : estimator
        Any of bitgrove's, fitted or not.
    path : str or path
        Its folder must exist. No suffix is added.

    Raises
    ------
    TypeError
        If the model holds code, such as a function given as a parameter. The error names it.

    Examples
    --------
    >>> import bitgrove
    >>> from bitgrove.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([["晴"], ["雨"]], ["go", "stay"])
    >>> bitgrove.save(model, "tree.bitgrove")
    >>> bitgrove.load("tree.bitgrove").predict([["雨"]]).tolist()
    ['stay']
    """
    if not estimators.is_public(model):
        if hasattr(model, "to_local"):
            raise TypeError(
                f"A model file holds ordinary models, and this {type(model).__name__} is one for "
                "Dask. Save model.to_local()."
            )
        raise TypeError(
            f"model must be one of bitgrove's own estimators, not {values.describe(model)}. Save "
            "the bitgrove estimator inside it, or use pickle, which can store any class."
        )
    container.write(os.fsdecode(path), *values.encode(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote, in this release or an earlier one.

    No code in the file is run, and the model is checked before it is returned.

    Parameters
    ----------
    path : str or path

    Raises
    ------
    ValueError
        If the file is not a model file, is damaged, or was written in a newer format.
    MemoryError
        If it is too large for this machine.
    """
    name = os.fsdecode(path)
    with reporting_damage(f"The model file {name!r}"):
        model = values.decode(*container.read(name))
        require_type(model, "the model", Stateful)
    return model
