"""Kernels that summarise rows: for BIRCH, CURE and CHAMELEON, and to describe clusters."""

from bitgrove._core import hot_kernels

__getattr__ = hot_kernels(__name__, "features", "representatives")
