"""C4.5 beside Weka's J48, both with their defaults, on raw tables; and ID3."""

import shutil
import subprocess
import weakref
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Unavailable, Workload, require
from benchmarks.datasets import Split, Table

from .trees import HELD_OUT, classes, real, tree

C45 = Group("c45", "C4.5 fit", HELD_OUT, floor=10, threads=1)
ID3 = Group("id3", "ID3 fit", HELD_OUT, floor=2, threads=1)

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
        lambda fitted: fitted.score(split.X_test, split.y_test),
        lambda fitted: fitted.get_n_leaves(),
    )


def id3(table, threads) -> Trial:
    model, split = require("bitgrove.tree").ID3Classifier, table.codes
    return Trial(
        lambda: model().fit(split.X, split.y),
        lambda fitted: fitted.score(split.X_test, split.y_test),
    )


def generated(load, missing: float = 0) -> Split:
    """Continuous columns, each with this share of gaps."""
    codes = load().codes
    rng = np.random.default_rng(0)
    # J48 takes values within 1e-5 for equal. Scaled up none are, so both grow the same tree.
    X, X_test = (
        pd.DataFrame(part * 2.0**30, dtype=float).mask(rng.random(part.shape) < missing)
        for part in (codes.X, codes.X_test)
    )
    return Split(X.add_prefix("x"), X_test.add_prefix("x"), codes.y, codes.y_test)


def flags(n_rows: int, n_columns: int) -> Table:
    split = datasets.generated_classes(n_rows, n_columns).codes
    return Table(False, replace(split, X=split.X > 0, X_test=split.X_test > 0))


def rows() -> list[tuple]:
    """The label, loader and contestants of each workload."""
    plain = {"bitgrove": c45, "J48": j48}
    with_strings = {**plain, "bitgrove, raw frame": partial(c45, raw=True)}
    files = dict.fromkeys(["adult", "bank_marketing"], with_strings)
    files |= dict.fromkeys(["covertype_15k", "dna", "letter"], plain)
    sizes = [(100, 20, 0), (1_000, 20, 0), (10_000, 20, 0), (10_000, 20, 10), (50_000, 10, 5)]
    shapes = [
        ("wide-200x5000", partial(datasets.wide_classes, 200, 5_000)),
        ("200classes-2000x20", partial(datasets.many_classes, 2_000, 20, 200)),
        ("ties-10000x20", partial(datasets.tied_classes, 10_000, 20)),
    ]
    return [
        *((name, partial(datasets.read_split, name, 0), sides) for name, sides in files.items()),
        *(
            (
                f"classes-{n}x{d}-{gaps}%-missing",
                partial(generated, classes(n, d)[1], gaps / 100),
                plain,
            )
            for n, d, gaps in sizes
        ),
        *((name, partial(generated, load), plain) for name, load in shapes),
    ]


# No maintained library has ID3. On columns of two values, an entropy tree makes the same splits.
ID3_TREES = {
    "bitgrove": id3,
    "scikit-learn": partial(tree, "sklearn", order="F", criterion="entropy"),
}
WORKLOADS = [
    *(Workload(C45, *row) for row in rows()),
    Workload(ID3, *real("dna"), ID3_TREES),
    Workload(ID3, "flags-100x20", partial(flags, 100, 20), ID3_TREES),
    Workload(ID3, "flags-10000x20", partial(flags, 10_000, 20), ID3_TREES),
    Workload(ID3, "flags-300000x20", partial(flags, 300_000, 20), ID3_TREES),
]
