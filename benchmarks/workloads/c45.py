"""C4.5 beside Weka's J48, both with their defaults, on tables with their strings and gaps."""

import shutil
import subprocess
import weakref
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Unavailable, Workload, require
from benchmarks.datasets import Split

from .trees import HELD_OUT

C45 = Group("c45", "C4.5 fit", HELD_OUT, floor=10, threads=1)

WEKA = Path("/usr/share/java/weka.jar")


def java_command(source: Path, *arguments) -> list:
    """The command that runs a Java source file with Weka at hand."""
    if not (WEKA.exists() and shutil.which("javac")):
        raise Unavailable("Debian's weka and default-jdk are not installed")
    return ["java", "-cp", WEKA, source, *arguments]


def quoted(value) -> str:
    return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"


def write_arff(path: Path, frame: pd.DataFrame) -> None:
    """Categorical columns are nominal, and the others numeric."""
    lines, cells = ["@relation table"], []
    for name, column in frame.items():
        if column.dtype == "category":
            levels = [quoted(level) for level in column.cat.categories]
            lines.append(f"@attribute {quoted(name)} {{{','.join(levels)}}}")
            cells.append(np.array([*levels, "?"], object)[column.cat.codes])
        else:
            lines.append(f"@attribute {quoted(name)} numeric")
            cells.append(np.where(column.isna(), "?", column.to_numpy(float).astype(str)))
    lines += ["@data", *map(",".join, zip(*cells, strict=True))]
    path.write_text("\n".join(lines), encoding="utf-8")


def as_nominal(split: Split) -> list[pd.DataFrame]:
    """Both parts with their targets, and with the levels that occur in training."""
    frames = [split.X.assign(target=split.y), split.X_test.assign(target=split.y_test)]
    for name in {*split.X.select_dtypes(exclude="number"), "target"}:
        levels = pd.Index(sorted(frames[0][name].dropna().unique()))
        for frame in frames:
            frame[name] = pd.Categorical.from_codes(levels.get_indexer(frame[name]), levels)
    return frames


def j48(split: Split, threads) -> Trial:
    """Every fit is timed inside one warmed-up JVM, on a table that it has already parsed."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, "training.arff"), Path(folder, "held_out.arff")]
        command = java_command(Path(__file__).with_name("J48Timer.java"), *paths)
        for path, frame in zip(paths, as_nominal(split), strict=True):
            write_arff(path, frame)
        java = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        if not java.stdout.readline():
            raise subprocess.CalledProcessError(java.wait(), command)

    def fit():
        print(file=java.stdin, flush=True)
        seconds, leaves, accuracy = map(float, java.stdout.readline().split())
        return {"seconds": seconds, "leaves": int(leaves), "accuracy": accuracy}

    weakref.finalize(fit, java.communicate)
    return Trial(fit, *(itemgetter(key) for key in ("accuracy", "leaves", "seconds")))


def c45(split: Split, threads, raw=False) -> Trial:
    """Like J48, it gets strings as codes, unless ``raw``."""
    model = require("bitgrove.tree").C45Classifier
    X, y = split.X, split.y
    if not raw:
        X = as_nominal(split)[0]
        y = X.pop("target")
    return Trial(
        lambda: model().fit(X, y),
        lambda tree: tree.score(split.X_test, split.y_test),
        lambda tree: tree.get_n_leaves(),
    )


def generated(n_rows: int, n_columns: int, missing: float) -> Split:
    """Continuous columns, each with this share of gaps."""
    codes = datasets.generated_classes(n_rows, n_columns).codes
    rng = np.random.default_rng(0)
    # J48 takes values within 1e-5 for equal. Scaled up none are, so both grow the same tree.
    X, X_test = (
        pd.DataFrame(part * 2.0**30, dtype=float).mask(rng.random(part.shape) < missing)
        for part in (codes.X, codes.X_test)
    )
    return Split(X.add_prefix("x"), X_test.add_prefix("x"), codes.y, codes.y_test)


def rows() -> list[tuple]:
    """The label, loader and contestants of each workload."""
    plain = {"bitgrove": c45, "J48": j48}
    with_strings = {**plain, "bitgrove, raw frame": partial(c45, raw=True)}
    real = dict.fromkeys(["adult", "bank_marketing"], with_strings)
    real |= dict.fromkeys(["covertype_15k", "dna", "letter"], plain)
    shapes = [(1_000, 20, 0), (10_000, 20, 0), (10_000, 20, 10), (50_000, 10, 5)]
    return [
        *((name, partial(datasets.read_split, name, 0), sides) for name, sides in real.items()),
        *(
            (f"classes-{n}x{d}-{gaps}%-missing", partial(generated, n, d, gaps / 100), plain)
            for n, d, gaps in shapes
        ),
    ]


WORKLOADS = [Workload(C45, *row) for row in rows()]
