"""Kernels for clustering by density."""

from bitgrove._core import hot_kernels

__getattr__ = hot_kernels(__name__, "cells", "reachability")
