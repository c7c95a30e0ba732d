"""Edit distances and time warping, beside rapidfuzz and dtaidistance."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.contest import OURS, Group, Trial, Unavailable, Workload, require
from benchmarks.interfaces import FORMS

SUM = "Sum of the distances"
EDIT_MATRIX = Group("levenshtein", "Levenshtein matrix", SUM, floor=1)
EDIT_PAIRS = Group("levenshtein-pairs", "Levenshtein pair by pair", SUM, floor=1, threads=1)
WARP_MATRIX = Group("dtw", "Dynamic time warping matrix", SUM, floor=4)
WARP_PAIRS = Group("dtw-pairs", "Dynamic time warping pair by pair", SUM, floor=1, threads=1)

ALPHABETS = {
    "latin": list("etaoinshrdlcumwfgypbvkjxqz "),
    "chinese": [chr(0x4E00 + 7 * i) for i in range(2_900)],
    "dna": list("acgt"),
}


def strings(alphabet, counts, shortest, longest):
    """Two lists, with characters as frequent as Zipf's law says. One count gives a list twice."""
    generator, characters = np.random.default_rng(0), ALPHABETS[alphabet]
    frequencies = 1 / np.arange(3, len(characters) + 3)

    def draw(count):
        ends = generator.integers(shortest, longest + 1, count).cumsum()
        text = "".join(generator.choice(characters, ends[-1], p=frequencies / frequencies.sum()))
        return [text[start:stop] for start, stop in zip([0, *ends[:-1]], ends, strict=True)]

    lists = [draw(count) for count in counts]
    return lists[0], lists[-1]


def walks(count, shortest, longest, n_channels=1):
    """Random walks: an array if they are equally long, and otherwise a list."""
    generator = np.random.default_rng(0)
    channels = (n_channels,) if n_channels > 1 else ()
    lengths = generator.integers(shortest, longest + 1, count)
    series = [generator.normal(size=(length, *channels)).cumsum(0) for length in lengths]
    return np.array(series) if shortest == longest else series


def in_columns(library, load):
    return tuple(map(require(library).Series, load()))


def in_form(form, load):
    return FORMS[form](load())


def total(distances) -> float:
    if not np.isfinite(distances).all():  # dtaidistance's pruning can cut off the best path.
        raise Unavailable("it gave infinite distances")
    return float(np.sum(distances, dtype=np.float64))


def our_edits(data, threads, call, **options) -> Trial:
    distance, (X, Y) = require("bitgrove.distance"), data
    if call == "single":
        one, cutoff, costs = distance.levenshtein, options.get("cutoff"), options.get("costs")
        return Trial(
            lambda: [one(a, b, cutoff=cutoff, costs=costs) for a, b in zip(X, Y, strict=True)],
            total,
        )
    if call == "paired":
        return Trial(partial(distance.paired_distances, X, Y, "levenshtein", **options), total)
    matrix = partial(distance.pairwise_distances, metric="levenshtein", n_jobs=threads, **options)
    return Trial(partial(matrix, X, None if Y is X else Y), total)


def rapidfuzz_edits(data, threads, call, cutoff=None, costs=(1, 1, 1)) -> Trial:
    process, (X, Y) = require("rapidfuzz.process"), data
    one = require("rapidfuzz.distance").Levenshtein.distance
    X, Y = (part.to_list() if hasattr(part, "to_list") else part for part in (X, Y))
    if call == "single":
        return Trial(
            lambda: [
                one(a, b, score_cutoff=cutoff, weights=costs) for a, b in zip(X, Y, strict=True)
            ],
            total,
        )
    many = process.cpdist if call == "paired" else process.cdist
    options = {"score_cutoff": cutoff, "scorer_kwargs": {"weights": costs}, "workers": threads}
    return Trial(partial(many, X, Y, scorer=one, **options), total)


def one_by_one(measure, X, call, window) -> Trial:
    """Each series against the next. Paths are compared by their lengths."""

    def run():
        return [measure(X[i], X[i + 1], window=window) for i in range(len(X) - 1)]

    return Trial(run, total if call == "single" else lambda paths: sum(map(len, paths)))


def our_warping(X, threads, call, window=None) -> Trial:
    distance = require("bitgrove.distance")
    if call in ("single", "path"):
        return one_by_one(distance.dtw if call == "single" else distance.dtw_path, X, call, window)
    function = distance.pdist if call == "pdist" else distance.pairwise_distances
    return Trial(partial(function, X, metric="dtw", window=window, n_jobs=threads), total)


def dtaidistance_warping(X, threads, call, window=None, use_pruning=False) -> Trial:
    X = X if isinstance(X, list) else np.ascontiguousarray(X, np.float64)
    dtw = require("dtaidistance.dtw" if X[0].ndim == 1 else "dtaidistance.dtw_ndim")
    if call == "path":
        return one_by_one(dtw.warping_path_fast, X, call, window)
    if call == "single":
        return one_by_one(partial(dtw.distance_fast, use_pruning=use_pruning), X, call, window)
    options = {"window": window, "compact": call == "pdist", "use_pruning": use_pruning}
    return Trial(
        partial(dtw.distance_matrix, X, use_c=True, parallel=threads > 1, **options), total
    )


EDITS = {OURS: our_edits, "rapidfuzz": rapidfuzz_edits}
PATHS = {OURS: our_warping, "dtaidistance": dtaidistance_warping}
WARPING = {**PATHS, "dtaidistance-pruned": partial(dtaidistance_warping, use_pruning=True)}


def label(call, sizes, options):
    settings = [f"{name}{''.join(map(str, np.ravel(value)))}" for name, value in options.items()]
    return "-".join([call, sizes, *settings])


def edits(call, alphabet, counts, shortest, longest, **options):
    sizes = f"{'x'.join(map(str, counts))}-{alphabet}-{shortest}to{longest}"
    group = EDIT_MATRIX if call == "matrix" else EDIT_PAIRS
    load = partial(strings, alphabet, counts, shortest, longest)
    return Workload(group, label(call, sizes, options), load, EDITS, {"call": call, **options})


def warping(call, count, shortest, longest, n_channels=1, **options):
    sizes = f"{count}-{shortest}to{longest}steps-{n_channels}channels"
    group = WARP_MATRIX if call in ("matrix", "pdist") else WARP_PAIRS
    load = partial(walks, count, shortest, longest, n_channels)
    contestants = PATHS if call == "path" else WARPING
    return Workload(
        group, label(call, sizes, options), load, contestants, {"call": call, **options}
    )


def given_as(form, convert, workload):
    load = partial(convert, form, workload.load)
    return replace(workload, label=f"{workload.label}-{form}", load=load)


WORKLOADS = [
    edits("matrix", "latin", (3_000, 3_000), 3, 12),
    edits("matrix", "latin", (3_000,), 3, 12),
    edits("matrix", "latin", (1, 100_000), 3, 12),
    edits("matrix", "latin", (2_000, 2_000), 10, 60),
    edits("matrix", "latin", (2_000, 2_000), 10, 60, cutoff=3),
    edits("matrix", "latin", (2_000, 2_000), 10, 60, costs=(1, 1, 2)),
    edits("matrix", "latin", (300, 300), 10, 60, costs=(2, 3, 4)),
    edits("matrix", "chinese", (3_000, 3_000), 2, 4),
    edits("matrix", "chinese", (1_000, 1_000), 10, 40),
    edits("matrix", "latin", (300, 300), 100, 300),
    edits("matrix", "dna", (40,), 2_000, 3_000),
    edits("paired", "latin", (100_000, 100_000), 5, 30),
    edits("single", "latin", (10_000, 10_000), 3, 12),
    edits("single", "chinese", (10_000, 10_000), 10, 40),
    edits("single", "latin", (10_000, 10_000), 3, 12, costs=(2, 3, 4)),
    edits("single", "dna", (2, 2), 20_000, 20_000),
    edits("matrix", "latin", (100, 100), 3, 12),
    edits("matrix", "latin", (5, 1_000_000), 3, 12),
    edits("matrix", "chinese", (150, 150), 300, 1_000),
    edits("matrix", "latin", (2_000, 2_000), 10, 60).on_one_thread(),
    edits("matrix", "latin", (300, 300), 100, 300).on_one_thread(),
    *(
        given_as(library, in_columns, edits("matrix", "latin", (3_000, 3_000), 3, 12))
        for library in ("pandas", "polars")
    ),
    warping("matrix", 20, 30, 30),
    warping("matrix", 60, 128, 128).on_one_thread(),
    *(
        given_as(form, in_form, warping("matrix", 100, 128, 128))
        for form in ("float32-fortran", "pandas")
    ),
    warping("matrix", 1_000, 12, 12),
    warping("matrix", 100, 128, 128),
    warping("pdist", 100, 50, 200),
    warping("matrix", 200, 128, 128, window=10),
    warping("pdist", 150, 100, 140, window=10),
    warping("matrix", 80, 100, 100, 6),
    warping("matrix", 8, 2_000, 2_000),
    warping("single", 1_000, 20, 20),
    warping("single", 3, 3_000, 3_000),
    warping("path", 20, 500, 500),
]
