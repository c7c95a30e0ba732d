"""Where the rules of test_hostile_input.py do not apply, and why. All names are patterns."""

import re

# The call, the case and the part of the result that may be NaN or infinite.
_UNDEFINED = [
    # A column without a split, a rule that no row meets, a tree that left no row out.
    ("split_table|rules|oob_error_curve", "", ""),
    ("", "[12] rows", "oob_score_"),
    # R² needs two rows, and warns.
    (r"\.score", "1 rows", ""),
    # What the input lacks throughout, the result lacks.
    ("nan_euclidean|onnx_inputs|describe_clusters|cobweb.*(impute|concepts|column)", "missing", ""),
    # One cluster has no silhouette, and without spread or references there is no gap.
    ("choose_k", "constant|zeros|ks=|n_references=0", "silhouette|gap"),
    # It is -log(0).
    ("self_information", "zeros", ""),
    # Opposite rows add up to 0.
    ("braycurtis", "one column", ""),
]

# The call and the case in which the answer rightly depends on the unit.
_HAS_UNIT = [
    # Logarithms of densities shift.
    ("mixture", "float32"),
    # Weights count as rows in these, and a stream's earlier rows had the weight 1.
    (r"dbscan|c45|chi_square|agglomerative.fit$|partial_fit|\.[ab]ic", "weights|counts"),
    # The true result is beyond float64.
    (r"sqeuclidean|\[dot|\[covariance|sting.query", "X"),
    # The radius of a metric without a unit has none, and given variances have the old one.
    (r"radius.*\[(seuc|mahal|cos|corr|gower|chi2|canb|bray)|mixture.fit\[init|heat_traces", ""),
]

# The call, the argument, and what else an error may speak of.
_OTHER_CAUSES = [
    # Any change makes them other rows than those of the fit.
    (r"\.oob_", "", "Out-of-bag"),
    # An array of settings is refused with the whole rule for it.
    ("", "^(bins|bounds|monotonic_cst|quantiles|times)$", "must"),
    (r"fit\[signs", "y", "multiple outputs"),
    (r"\[counts", "", "counts="),
    ("choose_k", "estimator", "clusterer"),
    ("sting.query", "value_range", "attribute"),
    ("", "^(n_samples|spacing)$", "GiB"),
]


def _lists(table, *texts):
    return [row for row in table if all(map(re.search, row, texts))]


def is_undefined(name, case, part):
    return bool(_lists(_UNDEFINED, name, case, part))


def has_unit(name, case):
    return bool(_lists(_HAS_UNIT, name, case))


def parts_equal_rows(name):
    """Russell and Rao count every place that is not in both sets."""
    return "russellrao" in name


def must_divide(name):
    """A hierarchy is cut into as many clusters as were asked for, even between equal rows."""
    return name.startswith(("agglomerative", "divisive"))


def widen_cause(name, argument, cause):
    return "|".join([cause, *(row[2] for row in _lists(_OTHER_CAUSES, name, argument))])


def is_unread(call, name):
    """Arguments that scikit-learn's signatures bring, and those that another library reads."""
    if name == "y":
        return call.is_method
    if name.startswith("labels_"):
        return "[table]" in call.name
    if name == "random_state":
        return "silhouette_score" in call.name  # It draws nothing without a sample_size.
    return name in ("x_squared_norms", "ax", "out_file", "fontname")
