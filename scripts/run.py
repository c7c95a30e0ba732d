"""Build bitgrove into a new virtual environment, .venv-COMMAND, and run a command there.

example   fit a tree, a forest and a clustering beside scikit-learn
test      test the installed package; further arguments go to pytest
sanitize  run the kernel tests with bounds checks, ASan and UBSan; further arguments go to pytest
compare   time bitgrove beside its peers; further arguments go to benchmarks.compare
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIST_OTHER_LEVELS = "from bitgrove._core import *; print(*set(SUPPORTED_LEVELS) - {LEVEL})"
SANITIZING_OPTIONS = (
    "-Dbounds_checks=true",
    "-Db_sanitize=address,undefined,float-cast-overflow",
    "-Db_lundef=false",
    "-Doptimization=1",
    "-Dc_args=-g1",
)


def run(*command, cwd=ROOT, **variables):
    if status := subprocess.call(command, cwd=cwd, env={**os.environ, **variables}):
        sys.exit(status)


def install(name, *requirements, options=()):
    """Make the environment, install a new wheel of bitgrove in it, and return its Python."""
    folder = ROOT / f".venv-{name}"
    print(f"Building bitgrove into {folder.name}. This takes a few minutes.", file=sys.stderr)
    venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    pip = (python, "-m", "pip", "--quiet")
    run(*pip, "install", "pip>=25.1")  # The first to read dependency groups.
    settings = [f"-Csetup-args={option}" for option in options]
    run(*pip, "wheel", "--no-deps", *settings, "--wheel-dir", folder, ".")
    run(*pip, "install", *folder.glob("*.whl"), *requirements)
    return python


def example(arguments):
    run(install("example"), "docs/examples/quickstart.py", *arguments)


def test(arguments):
    python = install("test", "--group", "test")
    pytest = (python, "-m", "pytest", ROOT / "tests", *arguments)
    # Away from the source tree, only the installed package can be imported.
    with tempfile.TemporaryDirectory() as outside:
        run(*pytest, cwd=outside)
        levels = subprocess.check_output([python, "-c", LIST_OTHER_LEVELS], cwd=outside, text=True)
        for level in sorted(levels.split()):
            print(f"Kernel tests at SIMD level {level}", flush=True)
            run(*pytest, "-m", "kernel", cwd=outside, BITGROVE_SIMD=level)


def sanitize(arguments):
    usual_level = "avx2" if platform.machine() == "x86_64" else "baseline"
    level = os.environ.get("BITGROVE_SIMD") or usual_level
    options = (*SANITIZING_OPTIONS, f"-Dsimd_levels={level}")
    python = install("sanitize", "--group", "test", options=options)
    # ASan must be loaded first, and finds C++'s exceptions only if their library is loaded with it.
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    run(
        *(python, "-m", "pytest", "-p", "sanitizing", "-m", "kernel", "-x"),
        "--capture=sys",  # Otherwise a report dies with the process, in pytest's buffer.
        *arguments,
        BITGROVE_SIMD=level,
        LD_PRELOAD=" ".join(runtimes),
        PYTHONMALLOC="malloc",  # Python's own pools would hide small blocks from ASan.
        # Python does not free everything at exit, and a refused allocation is a MemoryError.
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:abort_on_error=1",
        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1:abort_on_error=1",
    )


def compare(arguments):
    run(install("compare", "--group", "peers"), "-m", "benchmarks.compare", *arguments)


def main():
    commands = {"example": example, "test": test, "sanitize": sanitize, "compare": compare}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if data := os.environ.get("BITGROVE_DATA"):
        os.environ["BITGROVE_DATA"] = os.path.abspath(data)  # The commands change directory.
    commands[options.command](options.arguments)


if __name__ == "__main__":
    main()
