"""Importing a library that only an extra installs."""

from importlib import import_module
from importlib.metadata import requires
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {error.name}, which comes with bitgrove's {extra!r} extra. "
            f'In a clone of bitgrove, run: pip install ".[{extra}]". '
            f"Or, without building bitgrove again: pip install {_requirements(extra)}"
        ) from error


def _requirements(extra: str) -> str:
    lines = (line.partition(";") for line in requires("bitgrove") or [])
    return " ".join(f'"{name}"' for name, _, marker in lines if f'extra == "{extra}"' in marker)
