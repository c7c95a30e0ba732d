"""Check that forests on raw string columns predict as well as scikit-learn's on ordinal codes.

Each seed draws a new split and new forests, and both sides get the same split. The exit status
is 1 if bitgrove is behind on any table by more than two standard errors of the difference.
"""

import argparse
import sys
import warnings

import numpy as np
from scipy.stats import sem
from sklearn.metrics import accuracy_score, root_mean_squared_error

from .contest import Unavailable
from .datasets import REGRESSION_TABLES, ordinal_codes, read_split
from .report import markdown_table
from .workloads.trees import estimator_class

# Trees in a forest, and seeds.
TABLES = {"adult": (100, 5), "bank_marketing": (100, 5), "flights": (20, 5), "titanic": (100, 20)}
HEADER = [
    "Table",
    "Trees",
    "Seeds",
    "bitgrove, raw",
    "scikit-learn, codes",
    "Difference",
    "Verdict",
]


def held_out_score(library, split, regression, n_trees, seed) -> float:
    forest = estimator_class(f"{library}.ensemble", "RandomForest", regression)
    model = forest(n_trees, n_jobs=-1, random_state=seed).fit(split.X, split.y)
    with warnings.catch_warnings(action="ignore"):  # Held-out rows have unseen levels.
        predicted = model.predict(split.X_test)
    if regression:
        return root_mean_squared_error(split.y_test, predicted)
    return 100 * accuracy_score(split.y_test, predicted)


def check_table(name: str) -> list[str]:
    (n_trees, n_seeds), regression = TABLES[name], name in REGRESSION_TABLES
    ours, theirs = np.empty((2, n_seeds))
    for seed in range(n_seeds):
        raw = read_split(name, seed)
        ours[seed] = held_out_score("bitgrove", raw, regression, n_trees, seed)
        theirs[seed] = held_out_score("sklearn", ordinal_codes(raw), regression, n_trees, seed)
    lead = theirs - ours if regression else ours - theirs
    noise = 2 * sem(lead)
    verdict = "ahead" if lead.mean() > noise else "behind" if lead.mean() < -noise else "level"
    figures = [f"{x.mean():.2f} ± {sem(x):.2f}" for x in (ours, theirs, ours - theirs)]
    label = f"{name}, {'RMSE' if regression else '% correct'}"
    return [label, str(n_trees), str(n_seeds), *figures, verdict]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    try:
        rows = [check_table(name) for name in parser.parse_args().tables]
    except Unavailable as reason:
        sys.exit(f"Cannot check quality: {reason}.")
    print(markdown_table(HEADER, rows))
    print("\nEach figure is a mean over the seeds ± its standard error.")
    sys.exit(any(row[-1] == "behind" for row in rows))


if __name__ == "__main__":
    main()
