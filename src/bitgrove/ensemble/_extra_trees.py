"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from functools import partialmethod
from typing import TYPE_CHECKING

from bitgrove._docstrings import shares_parameters
from bitgrove.ensemble._random_forest import RandomForestClassifier, RandomForestRegressor


@shares_parameters(RandomForestClassifier)
class ExtraTreesClassifier(RandomForestClassifier):
    """A forest whose nodes draw one cut in each candidate column, and keep the best of those.

    A threshold is uniform between the node's extreme values, and a categorical column is cut
    into a random subset of the node's levels and the rest.

    It has the attributes and methods of `RandomForestClassifier`.
    ``category_guard`` has no effect, as no subset is searched for.

    Parameters
    ----------
    bootstrap : bool, default=False
        Grow each tree on rows drawn with replacement. Anything out of bag needs this.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bitgrove.ensemble import ExtraTreesClassifier
    >>> forest = ExtraTreesClassifier(bootstrap=True, oob_score=True, random_state=0)
    >>> forest.fit(*load_wine(return_X_y=True)).oob_score_ > 0.95
    True
    """

    _splitter = "random"
    if not TYPE_CHECKING:  # Type checkers cannot follow this, and see the inherited signature.
        __init__ = partialmethod(RandomForestClassifier.__init__, bootstrap=False)


@shares_parameters(RandomForestRegressor)
class ExtraTreesRegressor(RandomForestRegressor):
    """The regressor that grows its trees as `ExtraTreesClassifier` does.

    It has the attributes and methods of `RandomForestRegressor`.
    ``category_guard`` has no effect, as no subset is searched for.

    Parameters
    ----------
    bootstrap : bool, default=False
        Grow each tree on rows drawn with replacement. Anything out of bag needs this.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bitgrove.ensemble import ExtraTreesRegressor
    >>> forest = ExtraTreesRegressor(bootstrap=True, oob_score=True, random_state=0)
    >>> forest.fit(*load_diabetes(return_X_y=True)).oob_score_ > 0.4
    True
    """

    _splitter = "random"
    if not TYPE_CHECKING:
        __init__ = partialmethod(RandomForestRegressor.__init__, bootstrap=False)
