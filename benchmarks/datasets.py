"""Real and generated data: tables with a held-out part, and points to cluster."""

import gzip
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_classification, make_friedman1
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OrdinalEncoder, scale

from .contest import Unavailable

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
REGRESSION_TABLES = {"california_housing", "flights"}
GENERATED_TEST_ROWS = 10_000


@dataclass(frozen=True)
class Split:
    """Training rows and held-out rows."""

    X: np.ndarray | pd.DataFrame
    X_test: np.ndarray | pd.DataFrame
    y: np.ndarray | pd.Series
    y_test: np.ndarray | pd.Series


@dataclass(frozen=True)
class Table:
    """One task, as float codes and, if it has strings, as a raw frame. Real gaps are filled in."""

    regression: bool
    codes: Split
    raw: Split | None = None


def read_frame(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Read the columns and the target of a table in the folder that BITGROVE_DATA names."""
    if not os.environ.get("BITGROVE_DATA"):
        raise Unavailable("BITGROVE_DATA is not set")
    file = "small/titanic.csv" if name == "titanic" else f"large/{name}.parquet"
    path = Path(os.environ["BITGROVE_DATA"], file)
    if not path.exists():
        raise Unavailable(f"BITGROVE_DATA has no {file}")
    if name == "titanic":
        # A lifeboat number gives the answer away, and the row number is no measurement.
        frame = pd.read_csv(path).drop(columns=["row.names", "boat"])
        return frame, frame.pop("survived")
    frame = pd.read_parquet(path)
    return frame, frame.pop("target")


def read_split(name: str, seed: int) -> Split:
    return Split(*train_test_split(*read_frame(name), test_size=0.2, random_state=seed))


def ordinal_codes(raw: Split) -> Split:
    """Number the levels of each string column. Gaps and unseen levels become NaN."""
    encoder = make_column_transformer(
        (
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
            list(raw.X.select_dtypes(exclude="number")),
        ),
        remainder="passthrough",
    )
    X, X_test = encoder.fit_transform(raw.X), encoder.transform(raw.X_test)
    return Split(X, X_test, raw.y.to_numpy(), raw.y_test.to_numpy())


def as_table(
    X, X_test, y, y_test, *, regression: bool, raw: Split | None = None, dtype=np.float32
) -> Table:
    if not regression:
        classes = np.unique(np.concatenate([y, y_test]))
        y, y_test = np.searchsorted(classes, y), np.searchsorted(classes, y_test)
    X, X_test = (np.ascontiguousarray(part, dtype) for part in (X, X_test))
    return Table(regression, Split(X, X_test, y, y_test), raw)


def real_table(name: str) -> Table:
    raw = read_split(name, seed=0)
    codes = ordinal_codes(raw)
    # Gaps slow scikit-learn down, and make scikit-learn-intelex fall back to it.
    imputer = SimpleImputer(strategy="median").fit(codes.X)
    X, X_test = imputer.transform(codes.X), imputer.transform(codes.X_test)
    return as_table(X, X_test, codes.y, codes.y_test, regression=name in REGRESSION_TABLES, raw=raw)


def read_fashion(part: str) -> tuple[np.ndarray, np.ndarray]:
    if not FASHION_MNIST.exists():
        raise Unavailable("Debian's dataset-fashion-mnist is not installed")
    images = gzip.decompress((FASHION_MNIST / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION_MNIST / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28 * 28)
    return X, np.frombuffer(labels, np.uint8, offset=8)


def fashion_table() -> Table:
    (X, y), (X_test, y_test) = read_fashion("train"), read_fashion("t10k")
    return as_table(X, X_test, y, y_test, regression=False)


def generated_split(X, y, n_rows: int, **options) -> Table:
    return as_table(*train_test_split(X, y, train_size=n_rows, shuffle=False), **options)


def generated_classes(n_rows: int, n_columns: int, dtype=np.float32) -> Table:
    X, y = make_classification(
        n_rows + GENERATED_TEST_ROWS, n_columns, n_informative=n_columns // 2, random_state=0
    )
    return generated_split(X, y, n_rows, regression=False, dtype=dtype)


def generated_values(n_rows: int, n_columns: int) -> Table:
    X, y = make_friedman1(n_rows + GENERATED_TEST_ROWS, n_columns, noise=1.0, random_state=0)
    return generated_split(X, y, n_rows, regression=True)


def generated_outputs(n_rows: int, n_columns: int, n_outputs: int) -> Table:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + GENERATED_TEST_ROWS, n_columns))
    y = np.sin(X) @ rng.normal(size=(n_columns, n_outputs)) + rng.normal(size=(len(X), n_outputs))
    return generated_split(X, y, n_rows, regression=True)


def wide_classes(n_rows: int, n_columns: int) -> Table:
    """One column in ten tells a little of the class. As many rows are held out."""
    X, y = noise(2 * n_rows, n_columns, "float32"), np.arange(2 * n_rows) % 2
    X[:, ::10] += 0.3 * y[:, None]
    return generated_split(X, y, n_rows, regression=False)


def many_classes(n_rows: int, n_columns: int, n_classes: int) -> Table:
    X, y = make_blobs(
        n_rows + GENERATED_TEST_ROWS, n_columns, centers=n_classes, cluster_std=3, random_state=0
    )
    return generated_split(X, y, n_rows, regression=False)


def many_categories(n_rows: int, n_levels: int) -> Table:
    """The raw frame has a column of strings, each of which shifts the odds, and five of numbers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + GENERATED_TEST_ROWS, 5))
    levels = rng.integers(n_levels, size=len(X))
    y = (rng.normal(size=n_levels)[levels] + X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int)
    frame = pd.DataFrame(X).add_prefix("x").assign(level=np.char.mod("L%05d", levels))
    raw = Split(*train_test_split(frame, pd.Series(y), train_size=n_rows, shuffle=False))
    codes = generated_split(np.column_stack([X, levels]), y, n_rows, regression=False)
    return replace(codes, raw=raw)


def tied_classes(n_rows: int, n_columns: int) -> Table:
    """Each column takes five values, which are not whole numbers."""
    split = generated_classes(n_rows, n_columns).codes
    X, X_test = (np.rint(part / 2).clip(-2, 2) * 0.3 for part in (split.X, split.X_test))
    return Table(False, replace(split, X=X, X_test=X_test))


def sorted_values(n_rows: int, n_columns: int) -> Table:
    """The training rows come in order of their most telling column."""
    split = generated_values(n_rows, n_columns).codes
    order = split.X[:, 3].argsort()
    return Table(True, replace(split, X=split.X[order], y=split.y[order]))


def noise_classes(n_rows: int, n_columns: int) -> Table:
    """No column tells anything, so trees are deep and bounds prune least."""
    X = noise(n_rows + GENERATED_TEST_ROWS, n_columns, "float32")
    y = np.random.default_rng(1).integers(2, size=len(X))
    return generated_split(X, y, n_rows, regression=False)


def gappy_classes(n_rows: int, n_columns: int) -> Table:
    """A tenth of the values are NaN."""
    split, rng = generated_classes(n_rows, n_columns).codes, np.random.default_rng(0)
    for part in split.X, split.X_test:
        part[rng.random(part.shape) < 0.1] = np.nan
    return Table(False, split)


def sparse_classes(n_rows: int, n_columns: int) -> Table:
    """Like counts of words: column j is used by about 1 row in j + 2. As many rows are held out."""
    rng = np.random.default_rng(0)
    used = rng.random((2 * n_rows, n_columns), np.float32) * np.arange(2, n_columns + 2) < 1
    X = used * rng.integers(1, 4, used.shape, np.uint8)
    odds = X @ rng.normal(size=n_columns)
    return generated_split(X, odds > np.median(odds), n_rows, regression=False)


def generated_counts(n_rows: int, n_columns: int) -> Table:
    X, mean = make_friedman1(n_rows + GENERATED_TEST_ROWS, n_columns, random_state=0)
    return generated_split(X, np.random.default_rng(0).poisson(mean), n_rows, regression=True)


def fractional_weights(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.1, 2, n_rows)


def real_points(name: str, dtype: str) -> np.ndarray:
    """A table's numeric columns, standardised, without the rows that have gaps."""
    frame, _ = read_frame(name)
    return np.ascontiguousarray(scale(frame.select_dtypes("number").dropna()), dtype=dtype)


def fashion_points(part: str, dtype: str) -> np.ndarray:
    return read_fashion(part)[0].astype(dtype) / 255


def blobs(n_rows: int, n_columns: int, n_blobs: int, dtype: str) -> np.ndarray:
    return make_blobs(n_rows, n_columns, centers=n_blobs, random_state=0)[0].astype(dtype)


def noise(n_rows: int, n_columns: int, dtype: str) -> np.ndarray:
    """Points with no clusters, where distance bounds prune least."""
    return np.random.default_rng(0).standard_normal((n_rows, n_columns), dtype=dtype)
