"""Compiled kernels. Hot ones are built once per CPU level, and the level is chosen here."""

import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from bitgrove._core import cpu

CPU_LEVELS = ("baseline", "avx2", "avx512")[: cpu.HIGHEST_LEVEL + 1]
SUPPORTED_LEVELS = tuple(level for level in CPU_LEVELS if level in cpu.BUILT_LEVELS)

if not SUPPORTED_LEVELS:
    raise ImportError(
        f"This bitgrove was built only for {', '.join(cpu.BUILT_LEVELS)}, but this CPU runs only "
        f"{', '.join(CPU_LEVELS)}. Build it again without the option simd_levels."
    )

LEVEL = os.environ.get("BITGROVE_SIMD") or SUPPORTED_LEVELS[-1]

if LEVEL not in SUPPORTED_LEVELS:
    raise ImportError(
        f"BITGROVE_SIMD is {LEVEL!r}, but this build runs only {', '.join(SUPPORTED_LEVELS)} on "
        "this CPU. Name one of those, or unset the variable."
    )


def heed_interruption() -> None:
    """Kernels call this, since only Python code delivers Ctrl-C, on whichever thread it runs."""


def hot_kernels(package: str, *names: str) -> Callable[[str], ModuleType]:
    """Make a package's ``__getattr__``, which gives each named kernel at the chosen level."""

    def load(name: str) -> ModuleType:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}_{LEVEL}")

    return load
