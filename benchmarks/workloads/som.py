"""Self-organising maps against MiniSom."""

from functools import partial

from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks import datasets
from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.point_sets import as_array, blobs, first_rows, in_form, noise, real, scattered, tied

MAP = Group("som", "Self-organising maps", "Quantisation error", floor=10)
FIRST_SIGMA = 3
BATCH_EPOCHS = 8


def quantisation_error(X, prototypes) -> float:
    return float(
        pairwise_distances_argmin_min(as_array(X), prototypes.reshape(-1, X.shape[1]))[1].mean()
    )


def our_map(method, X, threads, shape, topology, epochs) -> Trial:
    """Enough batch epochs to reach MiniSom's error, or the online method on its terms."""
    model = require("bitgrove.cluster").SelfOrganizingMap(
        shape,
        topology=topology,
        method=method,
        n_epochs=BATCH_EPOCHS,
        random_state=0,
        n_jobs=threads,
    )
    if method == "online":
        model.set_params(n_epochs=epochs, sigma=FIRST_SIGMA, init="random")
    return Trial(lambda: model.fit(X), lambda model: quantisation_error(X, model.prototypes_))


def minisom_map(X, threads, shape, topology, epochs) -> Trial:
    """Its online method, which gets there in far fewer passes than its batch method."""
    MiniSom, X = require("minisom").MiniSom, as_array(X)

    def run():
        peer = MiniSom(*shape, X.shape[1], sigma=FIRST_SIGMA, topology=topology, random_seed=0)
        peer.random_weights_init(X)
        peer.train(X, epochs * len(X), random_order=True)
        return peer

    return Trial(run, lambda peer: quantisation_error(X, peer.get_weights()))


MAPS = {
    "bitgrove": partial(our_map, "batch"),
    "bitgrove online": partial(our_map, "online"),
    "MiniSom": minisom_map,
}
LETTER = "letter-5000x16", real("letter", 5000)[1]
FASHION = (
    "fashion_mnist-2000x784",
    partial(first_rows, 2000, datasets.fashion_points, "t10k", "float64"),
)


def mapping(points, side=10, topology="rectangular", epochs=1, contestants=MAPS) -> Workload:
    options = {"shape": (side, side), "topology": topology, "epochs": epochs}
    return Workload(MAP, f"{points[0]}-{topology}-{side}x{side}", points[1], contestants, options)


WORKLOADS = [
    mapping(blobs(20_000, 2, 5)),
    mapping(LETTER, 20, "hexagonal", epochs=2),
    mapping(FASHION, epochs=2),
    mapping(blobs(100, 4), 5, epochs=5),
    mapping(in_form("pandas", tied(blobs(10_000, 8)))),
    mapping(blobs(1_000_000, 2), contestants={"bitgrove": MAPS["bitgrove"]}),
    mapping(noise(300, 5000)),
    mapping(scattered(300, 5000)),
]
