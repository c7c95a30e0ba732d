"""Text search, graph comparison and metric learning, with their peers."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.preprocessing import scale

from benchmarks.contest import Group, Trial, Workload, require
from benchmarks.datasets import read_frame

SEARCH = Group("bm25", "BM25 search", "Mean score", floor=1)
INDEX = Group("bm25-index", "BM25 indexing of raw text", "", floor=2)
COSINE = Group("tfidf", "TF-IDF cosines of raw text", "Mean", floor=2)
TOKENS = Group("tokens", "Cutting text into tokens", "Tokens", floor=1, threads=1)
MOVERS = Group("wmd", "Word Mover's Distance", "Mean", floor=1)
GRAPH_SEARCH = Group("graph-search", "Exact graph searches", "Mean answer", floor=2)
GRAPH_MATRIX = Group("graph-matrix", "Graph kernels and NetLSD", "Mean", floor=2)
LEARNING = Group("lmnn", "Metric learning", "Held-out 3-NN accuracy", floor=1)


def zipf_texts(count, mean_length, seed, n_words=50_000):
    """Lists of words whose frequencies fall with their rank, as those of a language do."""
    rng = np.random.default_rng(seed)
    lengths = 1 + rng.negative_binomial(4, 4 / (3 + mean_length), count)
    shares = 1 / np.arange(3, n_words + 3)
    words = np.array([f"w{rank}" for rank in range(n_words)], object)
    drawn = rng.choice(words, lengths.sum(), p=shares / shares.sum())
    return [text.tolist() for text in np.split(drawn, lengths.cumsum()[:-1])]


def corpus(n_documents, n_queries, query_length):
    return zipf_texts(n_documents, 40, 0), zipf_texts(n_queries, query_length, 1)


def raw_texts(count):
    return [" ".join(text) for text in zipf_texts(count, 60, 0)]


def searching(search, queries, singly) -> Trial:
    batches = [[query] for query in queries] if singly else [queries]
    return Trial(lambda: [search(batch) for batch in batches], lambda s: float(np.mean(s)))


def our_search(data, threads, k, singly=False) -> Trial:
    index = require("bitgrove.distance.text").BM25(n_jobs=threads).fit(data[0])
    return searching(lambda batch: index.search(batch, k)[0], data[1], singly)


def bm25s_search(backend, data, threads, k, singly=False) -> Trial:
    require(backend)
    index = require("bm25s").BM25(backend=backend, auto_compile=False)
    index.index(data[0], show_progress=False)
    # Its NumPy backend is faster without a pool, which 0 stands for.
    n_threads = 0 if backend == "numpy" else 1 if singly else threads

    def search(batch):
        return index.retrieve(batch, k=k, n_threads=n_threads, show_progress=False).scores

    search(data[1][:1])  # Numba compiles on the first call.
    return searching(search, data[1], singly)


def chinese_texts(count):
    """Each word is a character, and nothing parts them."""
    texts = zipf_texts(count, 60, 0, 3000)
    return ["".join(chr(0x4E00 + int(word[1:])) for word in text) for text in texts]


def our_tfidf_search(data, threads, k) -> Trial:
    index = require("bitgrove.distance.text").TFIDF(n_jobs=threads).fit(data[0])
    return searching(lambda batch: index.search(batch, k)[0], data[1], singly=False)


def sklearn_tfidf_search(data, threads, k) -> Trial:
    vectorizer = TfidfVectorizer(analyzer=list)
    by_term = vectorizer.fit_transform(data[0]).T.tocsr()

    def search(batch):
        scores = (vectorizer.transform(batch) @ by_term).toarray()
        return np.take_along_axis(scores, (-scores).argpartition(k)[:, :k], axis=1)

    return searching(search, data[1], singly=False)


def our_tokens(texts, threads) -> Trial:
    tokenize = require("bitgrove.distance.text").tokenize
    return Trial(lambda: sum(len(tokenize(text)) for text in texts), float)


def sklearn_tokens(texts, threads, **options) -> Trial:
    tokenize = TfidfVectorizer(**options).build_analyzer()
    return Trial(lambda: sum(len(tokenize(text)) for text in texts), float)


def our_index(texts, threads) -> Trial:
    return Trial(partial(require("bitgrove.distance.text").BM25().fit, texts))


def bm25s_index(texts, threads) -> Trial:
    bm25s = require("bm25s")

    def run():
        tokens = bm25s.tokenize(texts, stopwords=None, show_progress=False)
        bm25s.BM25(csc_backend="scipy", auto_compile=False).index(tokens, show_progress=False)

    return Trial(run)


def our_cosines(texts, threads) -> Trial:
    similarity = require("bitgrove.distance.text").tfidf_similarity
    return Trial(partial(similarity, texts, n_jobs=threads), np.mean)


def sklearn_cosines(texts, threads, **options) -> Trial:
    vectorizer = TfidfVectorizer(**options)
    return Trial(lambda: cosine_similarity(vectorizer.fit_transform(texts)), np.mean)


def texts_with_vectors(count, mean_length):
    matrix = np.random.default_rng(0).normal(size=(5000, 300))
    vectors = {f"w{rank}": row for rank, row in enumerate(matrix)}
    return *(zipf_texts(count, mean_length, seed, len(matrix)) for seed in (0, 1)), vectors


def our_movers(data, threads) -> Trial:
    X, Y, vectors = data
    distances = require("bitgrove.distance.text").word_movers_distances
    return Trial(partial(distances, X, Y, vectors=vectors), np.mean)


def our_mover_pairs(data, threads) -> Trial:
    X, Y, vectors = data
    distance = require("bitgrove.distance.text").word_movers_distance
    return Trial(lambda: [distance(a, b, vectors) for a in X for b in Y], np.mean)


def gensim_movers(data, threads) -> Trial:
    X, Y, vectors = data
    keyed = require("gensim.models").KeyedVectors(300)
    keyed.add_vectors(list(vectors), list(vectors.values()))
    return Trial(lambda: [keyed.wmdistance(a, b, norm=False) for a in X for b in Y], np.mean)


def random_graphs(count, n_nodes, n_edges):
    nx, rng = require("networkx"), np.random.default_rng(0)
    graphs = [nx.gnm_random_graph(n_nodes, n_edges, seed) for seed in range(count)]
    for graph in graphs:
        nx.set_node_attributes(
            graph, dict(enumerate(rng.choice(list("CCCNO"), n_nodes).tolist())), "atom"
        )
    return graphs


def unrelated_pairs(count, n_nodes, n_edges):
    graphs = random_graphs(2 * count, n_nodes, n_edges)
    return list(zip(graphs[:count], graphs[count:], strict=True))


def shuffled_pairs(count, n_nodes, n_edges):
    nx, order = require("networkx"), np.random.default_rng(0).permutation(n_nodes).tolist()
    pairs = [(graph, nx.empty_graph(n_nodes)) for graph in random_graphs(count, n_nodes, n_edges)]
    for graph, copy in pairs:
        copy.add_edges_from((order[u], order[v]) for u, v in graph.edges)
    return pairs


def each_pair(module, name, pairs, threads, summary=float) -> Trial:
    function = getattr(require(module), name)
    return Trial(lambda: [summary(function(*pair)) for pair in pairs], np.mean)


def ismags(pairs, threads) -> Trial:
    matcher = require("networkx").isomorphism.ISMAGS
    return Trial(lambda: [len(next(matcher(*p).largest_common_subgraph())) for p in pairs], np.mean)


def first_edit_paths(pairs, threads) -> Trial:
    """The first upper bound that networkx finds."""
    bounds = require("networkx").optimize_graph_edit_distance
    return Trial(lambda: [next(bounds(*pair)) for pair in pairs], np.mean)


def our_matrix(name, graphs, threads, **options) -> Trial:
    return Trial(partial(getattr(require(GRAPH), name), graphs, **options), np.mean)


def grakel_matrix(name, graphs, threads, **options) -> Trial:
    grakel = require("grakel")

    def run():
        converted = grakel.graph_from_networkx(graphs, node_labels_tag="atom")
        return getattr(grakel, name)(normalize=True, **options).fit_transform(converted)

    return Trial(run, np.mean)


def netlsd_traces(graphs, threads) -> Trial:
    heat, nx = require("netlsd").heat, require("networkx")
    # Its own reader of graphs calls a function that networkx no longer has.
    return Trial(
        lambda: [heat(nx.to_numpy_array(graph), eigenvalues="full") for graph in graphs], np.mean
    )


def netlsd_matrix(graphs, threads) -> Trial:
    traces = netlsd_traces(graphs, threads).run
    return Trial(lambda: squareform(pdist(traces())), np.mean)


def standardised(name, n_rows):
    X, y = SMALL_TABLES[name](return_X_y=True) if name in SMALL_TABLES else read_frame(name)
    return train_test_split(scale(X), np.asarray(y), train_size=n_rows, random_state=0)


def learning(model, split) -> Trial:
    X, X_test, y, y_test = split

    def accuracy(fitted):
        classifier = KNeighborsClassifier(3).fit(fitted.transform(X), y)
        return classifier.score(fitted.transform(X_test), y_test)

    return Trial(partial(model.fit, X, y), accuracy)


def our_learning(split, threads) -> Trial:
    return learning(require("bitgrove.distance").LMNN(n_jobs=threads), split)


def nca_learning(split, threads) -> Trial:
    return learning(NeighborhoodComponentsAnalysis(), split)


GRAPH = "bitgrove.distance.graph"
SMALL_TABLES = {
    "iris": load_iris,
    "wine": load_wine,
    "breast_cancer": load_breast_cancer,
    "digits": load_digits,
}
# As `tokenize` cuts Chinese.
CHARACTERS = {"analyzer": "char", "ngram_range": (1, 2)}
SEARCHERS = {
    "bitgrove": our_search,
    "bm25s": partial(bm25s_search, "numpy"),
    "bm25s, numba": partial(bm25s_search, "numba"),
}
ISOMORPHISM = {
    "bitgrove": partial(each_pair, GRAPH, "is_isomorphic"),
    "networkx": partial(each_pair, "networkx", "vf2pp_is_isomorphic"),
}
EDITS = {
    "bitgrove": partial(each_pair, GRAPH, "edit_distance"),
    "networkx": partial(each_pair, "networkx", "graph_edit_distance"),
}
SUBGRAPHS = {
    "bitgrove": partial(each_pair, GRAPH, "maximum_common_subgraph", summary=len),
    "networkx": ismags,
}
SUBTREES = {
    "bitgrove": partial(our_matrix, "weisfeiler_lehman_kernel", node_label="atom"),
    "GraKeL": partial(grakel_matrix, "WeisfeilerLehman", n_iter=3),
}
PATHS = {
    "bitgrove": partial(our_matrix, "shortest_path_kernel", node_label="atom"),
    "GraKeL": partial(grakel_matrix, "ShortestPath"),
}
TRACES = {"bitgrove": partial(our_matrix, "heat_traces"), "NetLSD": netlsd_traces}
MAPPINGS = {
    "bitgrove": partial(each_pair, GRAPH, "find_isomorphism", summary=len),
    "networkx": partial(each_pair, "networkx", "vf2pp_isomorphism", summary=len),
}
BOUNDS = {
    "bitgrove": partial(each_pair, GRAPH, "edit_distance_bounds", summary=max),
    "networkx": first_edit_paths,
}
OVERLAPS = {"bitgrove": partial(each_pair, GRAPH, "common_subgraph_distance")}
SPECTRA = {"bitgrove": partial(our_matrix, "netlsd_distances"), "NetLSD": netlsd_matrix}
TFIDF_SEARCHERS = {"bitgrove": our_tfidf_search, "scikit-learn": sklearn_tfidf_search}
CUTTERS = {"bitgrove": our_tokens, "scikit-learn": sklearn_tokens}
CHINESE_CUTTERS = CUTTERS | {"scikit-learn": partial(sklearn_tokens, **CHARACTERS)}
CHINESE_COSINES = {"bitgrove": our_cosines, "scikit-learn": partial(sklearn_cosines, **CHARACTERS)}
MOVER_PAIRS = {"bitgrove": our_mover_pairs, "gensim": gensim_movers}
INDEXERS = {"bitgrove": our_index, "bm25s": bm25s_index}
COSINES = {"bitgrove": our_cosines, "scikit-learn": sklearn_cosines}
TRANSPORTS = {"bitgrove": our_movers, "gensim": gensim_movers}
LEARNERS = {"bitgrove": our_learning, "scikit-learn": nca_learning}

WORKLOADS = [
    Workload(SEARCH, "50k-short-top10", partial(corpus, 50_000, 500, 5), SEARCHERS, {"k": 10}),
    Workload(SEARCH, "50k-long-top1000", partial(corpus, 50_000, 200, 40), SEARCHERS, {"k": 1000}),
    Workload(SEARCH, "2k-short-top10", partial(corpus, 2000, 2000, 5), SEARCHERS, {"k": 10}),
    Workload(
        SEARCH,
        "10k-one-a-call",
        partial(corpus, 10_000, 200, 5),
        SEARCHERS,
        {"k": 10, "singly": True},
    ),
    Workload(INDEX, "10k", partial(raw_texts, 10_000), INDEXERS),
    Workload(COSINE, "3k", partial(raw_texts, 3000), COSINES),
    Workload(MOVERS, "20x20-of-30-words", partial(texts_with_vectors, 20, 30), TRANSPORTS),
    Workload(GRAPH_SEARCH, "isomorphism-20", partial(shuffled_pairs, 50, 20, 30), ISOMORPHISM),
    Workload(GRAPH_SEARCH, "isomorphism-500", partial(shuffled_pairs, 2, 500, 2500), ISOMORPHISM),
    Workload(GRAPH_SEARCH, "edits-7", partial(unrelated_pairs, 3, 7, 9), EDITS),
    Workload(GRAPH_SEARCH, "subgraph-10", partial(unrelated_pairs, 3, 10, 16), SUBGRAPHS),
    Workload(GRAPH_MATRIX, "subtrees-1000x30", partial(random_graphs, 1000, 30, 36), SUBTREES),
    Workload(GRAPH_MATRIX, "paths-300x30", partial(random_graphs, 300, 30, 36), PATHS),
    Workload(GRAPH_MATRIX, "traces-300x30", partial(random_graphs, 300, 30, 36), TRACES),
    Workload(LEARNING, "wine", partial(standardised, "wine", 124), LEARNERS),
    Workload(LEARNING, "letter-1500", partial(standardised, "letter", 1500), LEARNERS),
    Workload(LEARNING, "iris", partial(standardised, "iris", 100), LEARNERS),
    Workload(LEARNING, "breast_cancer", partial(standardised, "breast_cancer", 400), LEARNERS),
    Workload(LEARNING, "digits", partial(standardised, "digits", 1000), LEARNERS),
    Workload(
        SEARCH, "20k-short-top10", partial(corpus, 20_000, 500, 5), SEARCHERS, {"k": 10}
    ).on_one_thread(),
    Workload(INDEX, "100", partial(raw_texts, 100), INDEXERS),
    Workload(COSINE, "100", partial(raw_texts, 100), COSINES),
    Workload(COSINE, "3k", partial(raw_texts, 3000), COSINES).on_one_thread(),
    Workload(COSINE, "2k-chinese", partial(chinese_texts, 2000), CHINESE_COSINES),
    Workload(
        COSINE, "search-20k-top10", partial(corpus, 20_000, 500, 5), TFIDF_SEARCHERS, {"k": 10}
    ),
    Workload(TOKENS, "3k", partial(raw_texts, 3000), CUTTERS),
    Workload(TOKENS, "3k-chinese", partial(chinese_texts, 3000), CHINESE_CUTTERS),
    Workload(MOVERS, "15x15-one-a-call", partial(texts_with_vectors, 15, 30), MOVER_PAIRS),
    Workload(MOVERS, "5x5-of-300-words", partial(texts_with_vectors, 5, 300), TRANSPORTS),
    Workload(GRAPH_SEARCH, "mapping-100", partial(shuffled_pairs, 10, 100, 300), MAPPINGS),
    Workload(GRAPH_SEARCH, "edit-bounds-30", partial(unrelated_pairs, 3, 30, 40), BOUNDS),
    Workload(GRAPH_SEARCH, "subgraph-distance-16", partial(unrelated_pairs, 3, 16, 30), OVERLAPS),
    Workload(GRAPH_MATRIX, "subtrees-20x2000", partial(random_graphs, 20, 2000, 6000), SUBTREES),
    Workload(GRAPH_MATRIX, "netlsd-30x300", partial(random_graphs, 30, 300, 900), SPECTRA),
]
