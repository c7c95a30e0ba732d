"""Expectation and maximisation (Dempster, Laird and Rubin, 1977) on one set of weighted rows."""

from functools import partial

import numpy as np

from bitgrove._core.distance.points import Points
from bitgrove._core.models import covariances as kernel
from bitgrove._input import Schema
from bitgrove._lazy import cached_property
from bitgrove._threads import Pool, checkpoint
from bitgrove.cluster._nearest import weighted_sum
from bitgrove.mixture._components import MATRIX_FORMS, Components
from bitgrove.mixture._moments import CANCELLATION, Moments, Summer
from bitgrove.mixture._ridge import automatic_ridge

# What a component without rows weighs, in rows, so that its logarithm is finite.
_LEAST_MASS = 10 * np.finfo(np.float64).eps
# Variances between 1/limit and limit leave room for their sums and their inverses.
_SAFE_VARIANCE = {4: 1e20, 8: 1e280}
# float32 sums are good to about 1e-7 of a variance. What the other columns leave unexplained of it
# must be far more than that.
_SINGLE_COLLINEARITY = 3e3
_SORTED_COLUMNS = 48  # In fewer, sorting the rows costs more than it saves.


class Steps:
    """The rows, their responsibilities, and the two steps that pass between those and a mixture.

    Attributes
    ----------
    points : Points
        The rows. float32 ones are replaced with a float64 copy if their sums prove too coarse.
    """

    def __init__(
        self,
        points: Points,
        weights: np.ndarray | None,
        schema: Schema,
        form: str,
        n_components: int,
        reg_covar: float | str,
        pool: Pool,
    ) -> None:
        self.form, self._n_components, self._pool = form, n_components, pool
        self._weights = None if weights is None else weights / weights.sum() * len(weights)
        self._scores = np.empty(points.n_rows)
        self._labels = np.zeros(points.n_rows, np.int64)
        self._adopt(points)
        variances = self._measure_columns(schema)
        if isinstance(reg_covar, str):
            self._ridge = automatic_ridge(self.points.matrix, weights, variances)
        else:
            self._ridge = np.full(points.n_columns, float(reg_covar))

    def _adopt(self, points: Points) -> None:
        self.points = points
        self._row_weights = self._in_strips(1 if self._weights is None else self._weights[:, None])
        n_strips, _, strip = self._row_weights.shape
        self._responsibilities = np.zeros((n_strips, self._n_components, strip), points.dtype)
        for name in ("_squares", "_products", "_scatter"):
            vars(self).pop(name, None)

    def _widen(self) -> None:
        shares = self._responsibilities.swapaxes(1, 2).reshape(-1, self._n_components)
        self._adopt(Points(self.points.matrix.astype(np.float64)))
        self._responsibilities[:] = self._in_strips(shares[: self.points.n_rows])

    def _in_strips(self, by_row: np.ndarray | int) -> np.ndarray:
        strip, n_rows = self.points.kernel("models.densities").STRIP_ROWS, self.points.n_rows
        width = 1 if isinstance(by_row, int) else by_row.shape[1]
        padded = np.zeros((-(-n_rows // strip) * strip, width), self.points.dtype)
        padded[:n_rows] = by_row
        return np.ascontiguousarray(padded.reshape(-1, strip, width).swapaxes(1, 2))

    @np.errstate(over="ignore", invalid="ignore")
    def _measure_columns(self, schema: Schema) -> np.ndarray:
        """Find the columns' means and variances, in a type that can hold the variances."""
        matrix, row = self.points.matrix, 0 if self._weights is None else self._weights.argmax()
        summer = Summer(self.points, self._row_weights, crossed=False)
        moments = summer.moments(matrix[row, None], 0, self._pool)
        self.mean, variances = moments.means[0], moments.variances[0]
        limit = _SAFE_VARIANCE[self.points.dtype.itemsize]
        unsafe = ~((variances > 1 / limit) & (variances < limit))
        if unsafe.any():
            counted = matrix[:, unsafe] if self._weights is None else matrix[self._weights > 0]
            counted = counted if self._weights is None else counted[:, unsafe]
            unsafe[unsafe] = (counted != counted[0]).any(axis=0)
        if not unsafe.any():
            return variances
        if self.points.dtype == np.float64:
            raise ValueError(
                f"The variance of column {schema.label(int(unsafe.argmax()))!r} is not between "
                f"{1 / limit:.0e} and {limit:.0e}, so float64 cannot hold its covariances and "
                "their inverses. Change its unit."
            )
        self._widen()
        return self._measure_columns(schema)

    @cached_property
    def _squares(self) -> Summer:
        return Summer(self.points, self._responsibilities, crossed=False)

    @cached_property
    def _products(self) -> Summer:
        return Summer(self.points, self._responsibilities, crossed=True)

    @cached_property
    def _scatter(self) -> tuple[Moments, np.ndarray]:
        """The moments of all rows, and their covariance with the ridge."""
        summer = Summer(self.points, self._row_weights, crossed=True)
        moments = summer.moments(self.mean[None], self._ridge, self._pool)
        return moments, self._centre(moments)[0]

    def assign(self, labels: np.ndarray) -> None:
        """Make one component responsible for each row."""
        self._labels[:] = labels
        n_strips, _, strip = self._responsibilities.shape
        padded = np.zeros((n_strips, 1, strip), labels.dtype)
        padded.reshape(-1)[: len(labels)] = labels
        chosen = padded == np.arange(self._n_components, dtype=labels.dtype)[:, None]
        np.multiply(chosen, self._row_weights, out=self._responsibilities)

    def share(self, probabilities: np.ndarray) -> None:
        """Set the responsibilities from a row of probabilities for each row."""
        np.multiply(self._in_strips(probabilities), self._row_weights, out=self._responsibilities)

    def expect(self, components: Components) -> float:
        """The E step: set the responsibilities, and give the mean log likelihood."""
        components.evaluate(
            self.points,
            self._pool,
            scores=self._scores,
            responsibilities=self._responsibilities,
            weights=self._row_weights.reshape(-1),
            **self._guesses(),
        )
        with np.errstate(over="ignore"):
            return weighted_sum(self._scores, self._weights) / len(self._scores)

    def label(self, components: Components) -> np.ndarray:
        """Each row's most probable component."""
        components.evaluate(self.points, self._pool, **self._guesses() | {"labels": self._labels})
        return self._labels

    def _guesses(self) -> dict[str, np.ndarray]:
        """Rows that had one label go together, so that they rule out the same components early."""
        if self.form != "full" or self.points.n_columns < _SORTED_COLUMNS:
            return {}
        return {"labels": self._labels, "order": self._labels.argsort(kind="stable")}

    def maximise(self, centres: np.ndarray) -> Components:
        """The M step. ``centres`` are guesses at the means, which empty components keep."""
        summer = self._products if self.form == "full" else self._squares
        moments = summer.moments(centres, self._ridge, self._pool)
        masses = moments.masses + _LEAST_MASS
        covariances = self._estimate_covariances(moments)
        whiteners = self._whiten(covariances)
        if self.points.dtype == np.float32 and self._is_too_coarse(covariances, whiteners):
            self._widen()
            return self.maximise(centres)
        weights = masses / masses.sum()
        return Components(self.form, weights, moments.means, covariances, _definite(whiteners))

    def around(self, means: np.ndarray) -> Components:
        """Equal components with nothing but the ridge for a covariance."""
        n_components, ridge = len(means), self._ridge
        spread = np.diag(ridge) if self.form in MATRIX_FORMS else ridge
        if self.form != "tied":
            spread = np.repeat(spread[None], n_components, axis=0)
        if self.form == "spherical":
            spread = spread.mean(axis=1)
        weights, whiteners = np.full(n_components, 1 / n_components), self._whiten(spread)
        return Components(self.form, weights, means.astype(float), spread, _definite(whiteners))

    def _estimate_covariances(self, moments: Moments) -> np.ndarray:
        if self.form == "full":
            return self._centre(moments)
        if self.form == "tied":
            return self._pool_covariances(moments)
        variances = np.maximum(moments.variances, 0) + self._ridge
        return variances if self.form == "diag" else variances.mean(axis=1)

    def _centre(self, moments: Moments) -> np.ndarray:
        out = np.empty(moments.products.shape)
        masses = np.maximum(moments.masses, np.finfo(np.float64).tiny)
        task = partial(
            kernel.centre_products, moments.products, moments.shifts, masses, self._ridge, out
        )
        self._pool.map_ranges(task, len(out), out.size * 1e-9)
        return out

    def _pool_covariances(self, moments: Moments) -> np.ndarray:
        """The covariance within components: that of all rows, less that between their means."""
        whole, total = self._scatter
        shares = moments.masses / moments.masses.sum()
        offsets = np.subtract(moments.centres, whole.centres, dtype=np.float64)
        offsets = (offsets + moments.shifts - whole.shifts) * np.sqrt(shares)[:, None]
        within = total - np.einsum("ki,kj->ij", offsets, offsets)
        if (total.diagonal() <= CANCELLATION[self.points.dtype.itemsize] * within.diagonal()).all():
            return within
        moments = self._products.moments(moments.means, self._ridge, self._pool)
        return np.einsum("k,kij->ij", shares, self._centre(moments))

    def _whiten(self, covariances: np.ndarray) -> np.ndarray | None:
        if self.form in MATRIX_FORMS:
            return factorise(covariances, self._pool, inverted=True)
        return 1 / np.sqrt(covariances) if covariances.min() > 0 else None

    def _is_too_coarse(self, covariances: np.ndarray, whiteners: np.ndarray | None) -> bool:
        if whiteners is None or self.form not in MATRIX_FORMS:
            return whiteners is None
        summed = self._scatter[1] if self.form == "tied" else covariances
        collinearity = summed.diagonal(0, -2, -1) * whiteners.diagonal(0, -2, -1) ** 2
        return bool(collinearity.max() > _SINGLE_COLLINEARITY)


def factorise(covariances: np.ndarray, pool: Pool, *, inverted: bool) -> np.ndarray | None:
    """Upper Cholesky factors, or the inverses of lower ones. None unless all are definite."""
    stack = np.ascontiguousarray(covariances).reshape(-1, *covariances.shape[-2:])
    out = np.zeros(stack.shape)
    task = partial(kernel.factorise, stack, inverted, out, checkpoint)
    definite = pool.map_ranges(task, len(out), out.size * (2e-9 + 1e-11 * covariances.shape[-1]))
    return out.reshape(covariances.shape) if all(definite) else None


def _definite(whiteners: np.ndarray | None) -> np.ndarray:
    if whiteners is None:
        raise ValueError(
            "A component has an ill-defined empirical covariance: its rows are too few, or equal "
            "in some direction. Raise reg_covar or set it to 'auto', or ask for fewer components."
        )
    return whiteners
