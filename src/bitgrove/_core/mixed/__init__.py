"""Kernels that measure mixed rows, sets, codes and sparse rows."""

from bitgrove._core import hot_kernels

__getattr__ = hot_kernels(__name__, "codes", "gower", "postings")

_NAMES = (
    "hamming hamming_count jaccard dice rogerstanimoto russellrao sokalsneath yule "
    "jaccard_similarity dice_similarity "
    "euclidean sqeuclidean manhattan cosine cosine_similarity dot"
)
# Each measure's number in the kernels' enumeration.
FORMULAS = {name: number for number, name in enumerate(_NAMES.split())}
