"""Kernels for K-means and its relatives. Most are written on ``real``: see `load_kernel`."""

from bitgrove._core import hot_kernels

__getattr__ = hot_kernels(__name__, "sketches")
