"""Print the cascade forest's accuracy and time beside one forest's, as Markdown."""

import argparse
import sys
import warnings
from time import perf_counter

from . import datasets
from .contest import Unavailable
from .report import markdown_table
from .workloads.trees import estimator_class

CASCADE_TABLES = ["adult", "bank_marketing", "covertype_15k", "dna", "letter", "titanic"]
HEADER = ["Table", "Cascade", "Layers", "Fit", "Random forest", "Fit", "Extra trees", "Fit"]


def fit_and_score(stem: str, split: datasets.Split) -> list[str]:
    model = estimator_class("bitgrove.ensemble", stem, regression=False)(random_state=0)
    start = perf_counter()
    model.fit(split.X, split.y)
    seconds = perf_counter() - start
    with warnings.catch_warnings(action="ignore"):  # Held-out rows have unseen levels.
        accuracy = model.score(split.X_test, split.y_test)
    layers = [str(model.n_layers_)] if stem == "CascadeForest" else []
    return [f"{accuracy:.2%}", *layers, f"{seconds:.2f} s"]


def compare_on(name: str) -> list[str]:
    split = datasets.read_split(name, seed=0)
    stems = "CascadeForest", "RandomForest", "ExtraTrees"
    return [name, *(cell for stem in stems for cell in fit_and_score(stem, split))]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cascade", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=CASCADE_TABLES, default=CASCADE_TABLES)
    try:
        print(markdown_table(HEADER, [compare_on(name) for name in parser.parse_args().tables]))
    except Unavailable as reason:
        sys.exit(f"Cannot compare: {reason}.")
    print("\nHeld-out accuracy on the raw columns, with every model's defaults.")


if __name__ == "__main__":
    main()
