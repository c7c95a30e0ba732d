"""Divergences and channel capacity."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats
from scipy.spatial.distance import jensenshannon
from scipy.special import rel_entr
from sklearn.exceptions import ConvergenceWarning

from bitgrove import info


def test_worked_divergences():
    p, q = [0.5, 0.5], [0.9, 0.1]
    assert info.kl_divergence(p, q, base=math.e) == approx(0.510826, abs=1e-6)
    assert info.kl_divergence(q, p, base=math.e) == approx(0.368064, abs=1e-6)
    assert info.js_divergence(p, q, base=math.e) == approx(0.101749, abs=1e-6)


@pytest.mark.kernel
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))), st.sampled_from([1, 3000]))
def test_divergences_match_scipy(pairs, repeats):
    p, q = np.tile(np.array([*pairs, (1, 2)]).T, repeats)
    assert info.kl_divergence(p, q) == approx(stats.entropy(p, q, base=2))
    assert info.js_divergence(p, q) == approx(jensenshannon(p, q, base=2) ** 2)


def test_nearly_equal_float32_vectors():
    p = np.random.default_rng(0).random(1000, np.float32)
    assert 0 <= info.js_divergence(p, np.nextafter(p, np.float32(1))) < 1e-13
    assert info.js_divergence(p, p) == info.kl_divergence(p, p) == 0


def test_js_divergence_of_close_distributions_keeps_its_digits():
    gap = 2.0**-20
    found = info.js_divergence([0.5 + gap, 0.5 - gap], [0.5, 0.5], base=math.e)
    assert found == approx(gap**2 / 2, rel=1e-8, abs=0)


def test_labelled_counts_are_matched_by_label():
    p, q = pd.Series(list("aaab")).value_counts(), pd.Series(list("abbbcc")).value_counts()
    assert info.kl_divergence(p, q) == approx(info.kl_divergence([3, 1, 0], [1, 3, 2]))
    assert info.kl_divergence(q.to_dict(), p) == math.inf
    with pytest.raises(ValueError, match="p has 2 entries and q has 3"):
        info.js_divergence(p.to_numpy(), q)
    with pytest.raises(ValueError, match="twice"):
        info.js_divergence(pd.Series([1, 2], ["a", "a"]), q)


@pytest.mark.parametrize(
    ("channel", "capacity"),
    [
        ([[0.9, 0.1], [0.1, 0.9]], 1 - 0.4689956),
        ([[0.7, 0.3, 0], [0, 0.3, 0.7]], 0.7),
        ([[1, 0], [0.5, 0.5]], math.log2(1.25)),
        ([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0]], 1),
        ([[0.2, 0.8], [0.2, 0.8]], 0),
        (np.eye(8), 3),
    ],
)
def test_capacities_known_in_closed_form(channel, capacity):
    assert info.channel_capacity(channel).capacity == approx(capacity, abs=2e-7)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12), st.sampled_from([0.1, 1, 1000]))
def test_capacity_meets_the_optimality_condition(seed, n_inputs, n_outputs, evenness):
    channel = np.random.default_rng(seed).dirichlet([evenness] * n_outputs, n_inputs)
    capacity, inputs = info.channel_capacity(channel, base=math.e)
    assert info.mutual_information(counts=inputs[:, None] * channel, base=math.e) == approx(
        capacity
    )
    assert rel_entr(channel, inputs @ channel).sum(axis=1).max() <= capacity + 1.01e-7


def test_capacity_of_a_large_channel_takes_few_steps():
    channel = np.random.default_rng(0).dirichlet([0.1] * 150, 150)
    capacity, inputs = info.channel_capacity(channel, base=math.e, max_iter=1000)
    assert rel_entr(channel, inputs @ channel).sum(axis=1).max() == approx(capacity, abs=1.01e-7)


def test_capacity_names_its_troubles():
    with pytest.raises(ValueError, match=r"Row 0 of channel sums to 1\.5.*transpose"):
        info.channel_capacity([[1, 0.5], [0, 0.5]])
    with pytest.warns(ConvergenceWarning, match="may still be"):
        info.channel_capacity([[1, 0], [0.5, 0.5]], max_iter=1)


@pytest.mark.kernel
@pytest.mark.parametrize("size", [1, 7, 20_001])
def test_vector_logarithms_are_numpys_to_rounding(size):
    p, q = np.exp(-(np.random.default_rng(0).uniform(0, 6.6, (2, size)) ** np.array([[3.5], [1]])))
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(info.self_information(p), -np.log2(p), rtol=2e-15)
    assert info.entropy(counts=q, base=math.e) == approx(stats.entropy(q), rel=1e-13)
    assert info.kl_divergence(p, q, base=math.e) == approx(stats.entropy(p, q), rel=1e-12)


def test_powers_of_two_give_whole_bits():
    powers = np.arange(1075)
    assert np.array_equal(info.self_information(np.ldexp(1.0, -powers)), powers)
