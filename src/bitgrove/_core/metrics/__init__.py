"""Kernels of the cluster scores."""

from bitgrove._core import hot_kernels

__getattr__ = hot_kernels(__name__, "cohesion", "errors")
