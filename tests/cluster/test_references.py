"""The gap statistic's references, against a singular value decomposition."""

import numpy as np
import pytest

from bitgrove.cluster._references import find_reference


@pytest.mark.parametrize("shape", [(200, 5), (12, 40)])
def test_references_fill_the_box_along_the_principal_axes(shape):
    random = np.random.default_rng(0)
    X = random.normal(size=shape) @ random.normal(size=(shape[1], shape[1])) + 50
    axes = np.linalg.svd(X - X.mean(axis=0))[2]
    draw = find_reference(X, "euclidean")
    turned, drawn = X @ axes.T, np.vstack([draw(random) for _ in range(200)]) @ axes.T
    slack = 0.01 * np.ptp(turned, axis=0) + 1e-8
    assert (abs(drawn.min(axis=0) - turned.min(axis=0)) < slack).all()
    assert (abs(drawn.max(axis=0) - turned.max(axis=0)) < slack).all()
