"""The documentation of the parameters that trees and forests share."""

CLASSIFYING = """
criterion : {"gini", "entropy", "log_loss", "gain_ratio"}, default="gini"
    The impurity that splits lower. "log_loss" is entropy, in bits. "gain_ratio" finds each
    column's cut by entropy, and compares columns by gain over the entropy of the two sides.
class_weight : dict, list of dict or "balanced", default=None
    A weight for each class, in one dict an output, which multiplies ``sample_weight``.
    "balanced" makes every class weigh the same."""
REGRESSING = """
criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
    The loss that splits lower. Under absolute error, leaves predict the median."""
GROWING = """
max_depth : int, default=None
    The most splits on a path from the root to a leaf.
min_samples_split : int or float, default=2
    The fewest rows in a node that is split, or a share of the table's rows.
min_samples_leaf : int or float, default=1
    The fewest rows in a leaf, or a share of the table's rows.
min_weight_fraction_leaf : float, default=0.0
    The smallest share of the total weight in a leaf.
max_leaf_nodes : int, default=None
    Grow by largest gain first, and stop at this many leaves.
min_impurity_decrease : float, default=0.0
    The least that a split must lower the impurity, times the node's share of the weight.
min_impurity : float, default=0.0
    A node whose impurity is at most this is pure enough, and becomes a leaf.
prune_cost : {"impurity", "error"}, default="impurity"
    What pruning weighs against the number of leaves: impurity as in scikit-learn, or
    misclassified weight as in Breiman's CART. A regressor's error is its impurity.
monotonic_cst : array-like or dict, default=None
    For each column, or by column name: 1 if the prediction must not fall as the column
    rises, -1 if it must not rise, else 0. It needs one output and at most two classes.
categorical_features : array-like of str, int or bool, default=None
    Columns to treat as categories, besides those that hold strings or categoricals.
category_guard : bool, default=True
    Keep columns of more than 8 levels from fitting noise: their best subset is charged the
    gain that chance would give it. False gives the textbook search."""
TREE = """
splitter : {"best", "random"}, default="best"
    Try every cut of each candidate column, or one drawn at random.
max_features : int, float, {"sqrt", "log2"}, default=None
    How many columns to draw at each node, or what share of them. None tries all.
random_state : int or RandomState, default=None
    Seeds the draws. A tree that tries every cut of every column needs no seed to repeat.
ccp_alpha : float or "cv", default=0.0
    Prune to the smallest subtree with the least cost + ``ccp_alpha`` × leaves. "cv" chooses
    it by cross-validation.
cv : int, splitter or iterable, default=10
    The folds for that. A count gives shuffled folds, stratified by class.
selection : {"min", "1se"}, default="min"
    Take the subtree with the least held-out error, or the smallest within one standard
    error of it.
missing_strategy : {"learn", "surrogate", "impute"}, default="learn"
    Learn a side for missing values at each split, route them by the splits of other columns
    that best mimic it, or treat them as the training mean or mode."""
FOREST = """
n_estimators : int, default=100
    The number of trees.
bootstrap : bool, default=True
    Grow each tree on rows drawn with replacement, with chances in proportion to weight.
max_samples : int or float, default=None
    How many rows to draw, or what share of the total weight. None draws as many as X has.
oob_score : bool or callable, default=False
    Score each row by the trees that did not draw it, with ``score``'s measure or with
    ``oob_score(y_true, y_pred)``.
warm_start : bool, default=False
    Keep the fitted trees, and add more up to ``n_estimators``.
n_jobs : int, default=None
    The number of threads. None uses every core that the process may use.
random_state : int or RandomState, default=None
    One seed gives the same forest at any ``n_jobs``.
ccp_alpha : float, default=0.0
    Prune each tree to the smallest subtree with the least cost + ``ccp_alpha`` × leaves.
verbose : int, default=0
    Show a progress bar."""
