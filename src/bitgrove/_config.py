"""A report of how bitgrove runs on this machine."""

import platform
from importlib.metadata import version

from bitgrove import _core
from bitgrove._threads import count_threads


def show_config() -> None:
    """Print the SIMD level in use, the default thread count and the versions that matter."""
    facts = {
        "bitgrove": version("bitgrove"),
        "SIMD level": _core.LEVEL,
        "SIMD levels of this CPU": ", ".join(_core.CPU_LEVELS),
        "SIMD levels of this build": ", ".join(_core.cpu.BUILT_LEVELS),
        "default threads": count_threads(None),
        "compiler": _core.cpu.COMPILER,
        "platform": platform.platform(),
        "Python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn", "narwhals")},
    }
    for name, value in facts.items():
        print(f"{name}: {value}")
