"""Warnings that point at the user's line, however deep in the package they arise."""

import sys
import warnings

from bitgrove._interrupt import waiting_frame

# The others' decorators and mixins stand between frames of the package, or before them.
_LIBRARIES = ("bitgrove.", "contextlib", "numpy.", "sklearn.")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame = waiting_frame() or sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame = frame.f_back
    names = frame.f_globals
    place = frame.f_code.co_filename, frame.f_lineno, names.get("__name__", "<string>")
    warnings.warn_explicit(message, category, *place, names.setdefault("__warningregistry__", {}))
