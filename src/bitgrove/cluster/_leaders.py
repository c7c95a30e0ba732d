"""Chains in which each item names a leader."""

import numpy as np


def follow_leaders(leaders: np.ndarray) -> np.ndarray:
    """The end of each item's chain, which leads itself. Each pass halves the chains."""
    while ((further := leaders[leaders]) != leaders).any():
        leaders = further
    return leaders
