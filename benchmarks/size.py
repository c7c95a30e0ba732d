"""Print the size of fitted forests beside scikit-learn's: ``python -m benchmarks.size``."""

import gc
import pickle
import tracemalloc

from .contest import Unavailable
from .report import format_ratio, markdown_table
from .workloads.trees import TABLES, TABLES_WITH_STRINGS, estimator_class

N_TREES = 10


def fit(library, table, split):
    make = estimator_class(f"{library}.ensemble", "RandomForest", table.regression)
    return make(N_TREES, n_jobs=-1, random_state=0).fit(split.X, split.y)


def our_sizes(table, split) -> tuple[int, int]:
    """In memory counts all that a fit and a prediction leave allocated."""
    fit("bitgrove", table, split)  # Imports and caches are not the model's.
    tracemalloc.start()
    model = fit("bitgrove", table, split)
    model.predict(split.X[:1])
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held, len(pickle.dumps(model))


def their_sizes(table) -> tuple[int, int]:
    """In memory counts only the arrays of nodes and values, which tracemalloc cannot see."""
    model = fit("sklearn", table, table.codes)
    states = [tree.tree_.__getstate__() for tree in model.estimators_]
    return sum(s["nodes"].nbytes + s["values"].nbytes for s in states), len(pickle.dumps(model))


def main() -> None:
    rows = []
    for name, load, _ in TABLES:
        if name.endswith(("x40", "float64", "000000x10")) or name == "fashion_mnist":
            continue  # Sizes are per node, and scikit-learn takes long on these.
        try:
            table = load()
        except Unavailable:
            continue
        floor = 10 if name == "letter" else 4
        theirs = their_sizes(table)
        raw = {f"{name}, raw frame": table.raw} if name in TABLES_WITH_STRINGS else {}
        for label, split in ({name: table.codes} | raw).items():
            ours = our_sizes(table, split)
            ratios = [format_ratio(a / b, a / b < floor) for a, b in zip(theirs, ours, strict=True)]
            rows.append(
                [
                    label,
                    *(f"{each[1] / 2**20:.1f}" for each in (ours, theirs)),
                    *ratios,
                    f"{floor}×",
                ]
            )
    header = [
        f"{N_TREES} trees",
        "bitgrove, MiB",
        "scikit-learn, MiB",
        "In memory",
        "Pickled",
        "Floor",
    ]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
