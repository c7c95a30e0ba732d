"""Seeded inputs of any size for `public_calls`, under the names that `model_samples` uses."""

from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

_LETTERS = np.array(list("abc树木林xyz森叶"))


class Data:
    """Three groups of rows in many forms. ``data[name]`` is made when it is first asked for.

    With ``coarse``, every number is one that float16 holds. A name that starts with "other" gives
    a second draw of the same size.
    """

    def __init__(self, n_rows=60, n_columns=3, seed=0, coarse=False):
        self.n_rows, self.n_columns, self.seed, self.coarse = n_rows, n_columns, seed, coarse
        self._made = {}

    def __getitem__(self, name):
        if name.startswith("other "):
            return self._other[name.removeprefix("other ")]
        if name not in self._made:
            self._made[name] = _MAKERS[name](self, np.random.default_rng([self.seed, len(name)]))
        return self._made[name]

    @cached_property
    def _other(self):
        return Data(self.n_rows, self.n_columns, self.seed + 1, self.coarse)

    def rounded(self, values):
        return np.round(values * 64) / 64 + 0.0 if self.coarse else values


def _numbers(data, random):
    apart = 4.0 * (np.arange(data.n_columns) % 3 == data["labels"][:, None])
    return data.rounded(random.normal(size=apart.shape) + apart)


def _mixed(data, random):
    n, (first, second) = data.n_rows, data["numbers"].T[:2]
    return pd.DataFrame(
        {
            "收入": np.where(random.random(n) < 0.15, np.nan, first),
            "city": random.choice(np.array(["北京", "上海", "Oslo", None], object), n),
            "shop": np.array([f"s{i}" for i in range(20)])[random.permutation(n) % 20],
            "when": np.datetime64("2024-01-01", "ns") + (second * 1e14).astype("m8[ns]"),
            "member": second > 2,
            "size": pd.Categorical.from_codes(random.integers(3, size=n), list("SML"), True),
        }
    )


def _flags(data, random):
    likely = np.arange(4 * data.n_columns) % 3 == data["labels"][:, None]
    return random.random(likely.shape) < 0.15 + 0.6 * likely


def _words(data, _):
    letters = np.resize(_LETTERS, data["flags"].shape[1])
    return ["a" + "".join(letters[row]) for row in data["flags"]]


def _distances(data, _):
    return sum(np.abs(column[:, None] - column) for column in data["numbers"].T)


def _graph(n_nodes, random):
    return nx.gnm_random_graph(n_nodes, 2 * n_nodes, seed=int(random.integers(2**31)))


_MAKERS = {
    "labels": lambda data, _: np.arange(data.n_rows) % 3,
    "classes": lambda data, random: np.where(
        random.random(data.n_rows) < 0.25, random.integers(3, size=data.n_rows), data["labels"]
    ),
    "two classes": lambda data, _: np.column_stack([data["classes"], data["labels"] % 2]),
    "values": lambda data, _: data["column"] + data["classes"],
    "two values": lambda data, _: np.column_stack([data["column"], data["values"]]),
    "rates": lambda data, _: np.abs(data["values"]),
    "weights": lambda data, random: data.rounded(random.random(data.n_rows) + 0.5),
    "numbers": _numbers,
    "column": lambda data, _: data["numbers"][:, 0].copy(),
    "float32": lambda data, _: data["numbers"].astype(np.float32),
    "huge": lambda data, _: data["numbers"] * 2.0**900,
    "shares": lambda data, _: np.abs(data["numbers"]) + 0.5,
    "probabilities": lambda data, _: data["weights"] / 2,
    "angles": lambda data, _: data["numbers"][:, :2] / 8,
    "codes": lambda data, _: np.floor(np.abs(data["numbers"])),
    "channel": lambda data, random: (
        random.multinomial(64, np.full(data.n_columns, 1 / data.n_columns), data.n_rows) / 64
    ),
    "centres": lambda data, _: 4.0 * (np.arange(data.n_columns) % 3 == np.arange(3)[:, None]),
    "thirds": lambda data, _: np.array([0.25, 0.25, 0.5]),
    "precisions": lambda data, _: np.array([np.eye(data.n_columns)] * 3),
    "column weights": lambda data, _: 1.0 + np.arange(data.n_columns) % 3,
    "column signs": lambda data, _: np.arange(data.n_columns) % 3 - 1,
    "covariance": lambda data, _: np.eye(data.n_columns) + 0.25,
    "bounds": lambda data, _: np.array([[-4.0, 8.0]] * data.n_columns),
    "edges": lambda data, _: np.array([0.5, 1, 2, 4]),
    "levels": lambda data, _: np.array([0.125, 0.5, 0.875]),
    "chain": lambda data, _: np.eye(data.n_rows, k=1),
    "distances": _distances,
    "mixed": _mixed,
    "categories": lambda data, _: data["mixed"][["city", "member", "size"]].fillna(
        {"city": "Oslo"}
    ),
    "flags": _flags,
    "sparse": lambda data, _: sparse.csr_array(data["flags"] * data["numbers"][:, :1]),
    "words": _words,
    "text": lambda data, _: " ".join(data["words"]),
    "vectors": lambda data, random: {
        word: random.normal(size=4) for word in sorted({*data["words"], *data["other words"]})
    },
    "sets": lambda data, _: [set(word) for word in data["words"]],
    "series": lambda data, _: [np.resize(x, len(x) + i % 4) for i, x in enumerate(data["numbers"])],
    # The searches on two graphs are exponential: 60 rows give 7 nodes.
    "graph": lambda data, random: _graph(int(data.n_rows**0.5), random),
    "graphs": lambda data, random: [_graph(3 * data.n_columns, random) for _ in range(data.n_rows)],
}
