import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from bitgrove.cluster._grid import Cells, Lattice, column_bounds
from bitgrove.cluster._placement import place

pytestmark = pytest.mark.kernel


@given(
    seed=st.integers(0, 999),
    n_rows=st.integers(0, 300),
    n_columns=st.sampled_from([1, 2, 3, 6, 40]),
    span=st.sampled_from([1, 2, 6, 100, 2**30]),
    connectivity=st.sampled_from([1, 2, None]),
)
def test_cells_agree_with_brute_force(seed, n_rows, n_columns, span, connectivity):
    rng = np.random.default_rng(seed)
    places, others = rng.integers(-span, span, (2, n_rows, n_columns), dtype=np.int32)
    cells, cell_of_row = Cells.of(places)
    np.testing.assert_array_equal(cells.coordinates, np.unique(places, axis=0))
    np.testing.assert_array_equal(cells.coordinates[cell_of_row], places)

    def beside(some):
        gaps = abs(some[:, None].astype(np.int64) - cells.coordinates)
        return (gaps <= 1).all(2) & ((gaps > 0).sum(2) <= (connectivity or n_columns))

    known = {tuple(place): cell for cell, place in enumerate(cells.coordinates)}
    assert cells.find(others).tolist() == [known.get(tuple(place), -1) for place in others]
    expected = connected_components(beside(cells.coordinates))[1]
    np.testing.assert_array_equal(cells.components(connectivity), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_bins", [1, 7, 1000])
def test_a_lattice_ends_in_its_last_bin(dtype, n_bins):
    values = np.random.default_rng(0).normal(size=(50, 20)).astype(dtype)
    values[:, 0] = 3
    places = Lattice.dividing(values, n_bins).places(values)
    assert places.min(0).tolist() == [0] * 20
    assert places.max(0).tolist() == [0] + [n_bins - 1] * 19


def test_places_outside_are_negative_or_clipped():
    places = Lattice(np.zeros(1), np.ones(1)).places(np.array([[-0.5], [1e300], [2.0]]))
    assert places.ravel().tolist() == [-1, 2**30, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.flip])
def test_places_are_floors_in_any_layout(dtype, layout):
    values = layout(np.random.default_rng(0).normal(size=(333, 3)).astype(dtype))
    origin, widths = np.array([0.1, -2, 1]), np.array([0.3, 1, 1e-4])
    expected = np.floor((values - origin) / widths)
    np.testing.assert_array_equal(Lattice(origin, widths).places(values), expected)
    np.testing.assert_array_equal(column_bounds(values), [values.min(0), values.max(0)])


@given(
    seed=st.integers(0, 999),
    n_rows=st.sampled_from([0, 1, 257, 700]),
    n_columns=st.integers(1, 4),
    width=st.sampled_from([2, 0.1, 1e-4, 1e-12]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_cells_of_rows_are_their_distinct_places(seed, n_rows, n_columns, width, dtype):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_columns)).astype(dtype)
    lattice = Lattice(np.zeros(n_columns), np.full(n_columns, float(width)))
    (cells, cell_of_row), places = lattice.cells(values), lattice.places(values)
    np.testing.assert_array_equal(cells.coordinates, np.unique(places, axis=0))
    np.testing.assert_array_equal(cells.coordinates[cell_of_row], places)
    np.testing.assert_array_equal(cells.find(places), cell_of_row)
    np.testing.assert_array_equal(cells.find(cells.coordinates), np.arange(len(cells)))


@pytest.mark.parametrize("sides", [(7,), (5, 1), (1, 9), (4, 3, 6), (6, 1, 2, 1), (40, 50)])
@pytest.mark.parametrize("weighted", [False, True])
def test_placed_rows_are_in_the_cells_of_their_floors(sides, weighted):
    random = np.random.default_rng(0)
    values = random.random((600, len(sides))) ** 4 * sides - 3
    weights = random.random(600) if weighted else None
    placed = place(Lattice(np.zeros(len(sides)), np.ones(len(sides))), values)
    floors, cell_of_row = np.unique(np.floor(values), axis=0, return_inverse=True)
    assert placed.cells.coordinates.tolist() == floors.tolist()
    assert placed.to_rows(np.arange(len(floors))).tolist() == cell_of_row.ravel().tolist()
    assert placed.weigh(weights).tolist() == np.bincount(cell_of_row.ravel(), weights).tolist()
