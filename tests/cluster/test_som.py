import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import SelfOrganizingMap

METHODS, TOPOLOGIES = ["batch", "online"], ["rectangular", "hexagonal"]
every_method = pytest.mark.parametrize("method", METHODS)
shapes = st.tuples(st.integers(1, 9), st.integers(1, 9))
widths = st.integers(1, 20) | st.just(300)
X, BLOBS = make_blobs(600, 4, centers=4, random_state=0)
X = scale(X)


def places(shape, topology):
    shift, rise = (0.5, 0.75**0.5) if topology == "hexagonal" else (0, 1)
    return np.array([(column + shift * (row % 2), row * rise) for row, column in np.ndindex(shape)])


def fit(rows, method="batch", sample_weight=None, **parameters):
    model = SelfOrganizingMap(method=method, random_state=0, **parameters)
    return model.fit(rows, sample_weight=sample_weight)


def drawn_rows(estimator):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "Rows are drawn by weight") if estimator.method == "online" else {}


@parametrize_with_checks(
    [SelfOrganizingMap(), SelfOrganizingMap((3, 4), topology="hexagonal", method="online")],
    expected_failed_checks=drawn_rows,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.kernel
@given(shapes, st.sampled_from(TOPOLOGIES), widths, st.sampled_from(METHODS))
def test_training_follows_kohonens_rules(shape, topology, n_columns, method):
    random = np.random.default_rng(n_columns)
    rows, start = random.normal(size=(40, n_columns)), random.normal(size=(*shape, n_columns))
    apart = cdist(*[places(shape, topology)] * 2, "sqeuclidean")
    units = start.reshape(-1, n_columns)
    if method == "batch":
        for sigma in np.geomspace(2, 0.8, 3):
            influence = np.exp(-apart / 2 / sigma**2)[cdist(rows, units).argmin(axis=1)]
            units = influence.T @ rows / influence.sum(axis=0)[:, None]
    else:
        schedules = np.geomspace(2, 0.8, 120), np.geomspace(0.5, 0.05, 120)
        for row, sigma, rate in zip(np.tile(rows, (3, 1)), *schedules, strict=True):
            influence = np.exp(-apart[cdist([row], units).argmin()] / 2 / sigma**2)
            units = units + rate * influence[:, None] * (row - units)
    options = {"init": start, "n_epochs": 3, "sigma": 2, "final_sigma": 0.8, "shuffle": False}
    model = fit(rows, method, shape=shape, topology=topology, **options)
    assert_allclose(model.prototypes_.reshape(units.shape), units, atol=1e-11)


@given(shapes, st.sampled_from(TOPOLOGIES))
def test_errors_and_the_u_matrix_follow_their_definitions(shape, topology):
    model = fit(X, shape=shape, topology=topology, init="random", sigma=0.7, n_epochs=1)
    units, where = model.cluster_centers_, places(shape, topology)
    near = cdist(where, where, "chebyshev" if topology == "rectangular" else "euclidean") < 1.01
    order = cdist(X, units).argsort(axis=1)
    assert_array_equal(model.labels_, order[:, 0])
    assert_array_equal(model.locate(X).T, np.unravel_index(order[:, 0], shape))
    assert_array_equal(model.hits_.ravel(), np.bincount(order[:, 0], minlength=len(units)))
    assert_allclose(model.positions_.reshape(-1, 2), where)
    error = cdist(X, units).min(axis=1).mean()
    assert_allclose([model.quantization_error_, model.quantization_error(X)], error)
    broken = ~near[order[:, 0], order[:, min(1, len(units) - 1)]]
    assert model.topographic_error(X) == pytest.approx(broken.mean())
    heights = (cdist(units, units) * near).sum(axis=1) / np.maximum(near.sum(axis=1) - 1, 1)
    assert_allclose(model.u_matrix_.ravel(), heights)


def test_measures_are_minisoms():
    peer = pytest.importorskip("minisom").MiniSom(6, 8, 4)
    model = fit(X, shape=(6, 8))
    peer.get_weights()[:] = model.prototypes_
    assert model.quantization_error_ == pytest.approx(peer.quantization_error(X))
    assert model.topographic_error(X) == pytest.approx(peer.topographic_error(X))
    assert_allclose(model.u_matrix_ / model.u_matrix_.max(), peer.distance_map("mean"))


@every_method
@pytest.mark.parametrize("init", ["pca", "random"])
def test_a_map_unfolds_over_a_sheet(method, init):
    sheet = np.random.default_rng(0).uniform(size=(2000, 2))
    model = fit(sheet, method, init=init)
    assert model.topographic_error(sheet) < 0.05
    assert model.quantization_error_ < 0.05


@every_method
def test_units_are_pure_and_group_into_the_blobs(method):
    model = fit(X, method, n_clusters=4)
    assert adjusted_rand_score(BLOBS, model.labels_) > 0.95
    assert_array_equal(model.predict(X), model.labels_)
    assert model.cluster_centers_.shape == (4, 4)
    assert model.u_matrix_[model.hits_ == 0].mean() > 1.5 * model.u_matrix_[model.hits_ > 0].mean()


@every_method
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + 1e8,
        lambda rows: rows * 1e-4,
        lambda rows: rows * 1e200,
        lambda rows: np.column_stack([rows, np.full(len(rows), 0.1)]),
        lambda rows: rows.astype(np.float32),
        sparse.csr_array,
        pd.DataFrame,
    ],
)
def test_the_form_of_the_rows_changes_no_label(method, change):
    plain, changed = fit(X, method, n_epochs=5), fit(change(X), method, n_epochs=5)
    assert (changed.labels_ == plain.labels_).mean() > 0.99
    assert_array_equal(changed.predict(change(X)), changed.labels_)
    assert np.isfinite(changed.u_matrix_).all()


@every_method
@pytest.mark.parametrize("init", ["pca", "random"])
@pytest.mark.parametrize("n_rows", [1, 30])
def test_one_row_and_duplicates(method, init, n_rows):
    model = fit(np.tile([0.1, 7], (n_rows, 1)), method, init=init)
    assert_array_equal(model.cluster_centers_, np.tile([0.1, 7], (100, 1)))
    assert not model.labels_.any()


@every_method
def test_weights_draw_the_units(method):
    model = fit(X, method, np.array([0, 1, 1, 30])[BLOBS])
    nearest = BLOBS[cdist(model.cluster_centers_, X).argmin(axis=1)]
    assert (nearest == 3).sum() > 50
    assert model.hits_.sum() == 32 * 150
    assert model.quantization_error(X, BLOBS == 0) > 3 * model.quantization_error_


def test_threads_change_no_bit(capsys):
    rows = np.random.default_rng(0).normal(size=(20_000, 10))
    one, three = (fit(rows, n_epochs=3, n_jobs=n_jobs, verbose=1) for n_jobs in (1, 3))
    assert_array_equal(one.prototypes_, three.prototypes_)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"shape": (3, 0)}, r"two positive whole numbers, not \(3, 0\)"),
        ({"shape": (10**5, 10**5)}, "above the limit"),
        ({"n_clusters": 101}, "more than the 100 units"),
        ({"init": np.zeros((100, 4))}, r"call for \(10, 10, 4\)"),
        ({"init": np.full((10, 10, 4), np.inf)}, "finite"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **parameters)
