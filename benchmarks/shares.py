"""What dealing rows into shares costs a Dask forest: `python -m benchmarks.shares`."""

import warnings

import dask.dataframe as dd
import numpy as np
from distributed import Client

from benchmarks.datasets import REGRESSION_TABLES, read_split
from bitgrove.dask import RandomForestClassifier, RandomForestRegressor

TABLES = ["adult", "bank_marketing", "letter", "covertype_15k", "california_housing"]
SHARES = [1, 2, 4, 16]


def measure(name: str) -> str:
    """One line of the table. The rows are sorted by their target, which is the worst order."""
    split = read_split(name, seed=0)
    order = np.argsort(split.y.to_numpy(), kind="stable")
    X, y = dd.from_pandas(split.X.iloc[order], npartitions=4, sort=False), split.y.iloc[order]
    kind = RandomForestRegressor if name in REGRESSION_TABLES else RandomForestClassifier
    models = (kind(n_shares=n_shares, random_state=0).fit(X, y) for n_shares in SHARES)
    scores = [f"{100 * model.score(split.X_test, split.y_test):.1f}" for model in models]
    return f"| {name} | {len(y):,} | {' | '.join(scores)} |"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Categories not seen in fit|Sending large graph")
    with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        for name in TABLES:
            print(measure(name), flush=True)
