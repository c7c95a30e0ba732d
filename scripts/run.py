"""Build bitgrove into a new virtual environment, .venv-COMMAND, and run a command there.

example   fit a tree, a forest and a clustering beside scikit-learn
test      test the installed package; further arguments go to pytest
wheel     write an sdist, and a wheel that is built from it, to dist/
emulate   run some kernel tests under qemu-x86_64, on a CPU without AVX
sanitize  run the kernel tests with bounds checks, ASan and UBSan; further arguments go to pytest
compare   time bitgrove beside its peers; further arguments go to benchmarks.compare
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "docs/examples/quickstart.py"
# What the sdist holds, less the files that .gitignore names.
SOURCES = (
    *("_core", "src", "meson.build", "meson.options", "pyproject.toml", "LICENSE", "README.md"),
    *("benchmarks", "docs", "scripts", "tests", "asv.conf.json", "CHANGELOG.md", "README.zh.md"),
    *(".ci", ".github", ".gitattributes", ".gitignore"),
)
# The oldest kind of CPU that NumPy runs on.
EMULATOR = ("qemu-x86_64", "-cpu", "Nehalem")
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


def require(program, package):
    if not shutil.which(program):
        sys.exit(f"This command needs {program}. Install {package}.")


def oldest_versions():
    """A pin for each lower bound in pyproject.toml."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    requirements = chain(
        settings["build-system"]["requires"],
        settings["project"]["dependencies"],
        *settings["project"]["optional-dependencies"].values(),
    )
    return [re.sub(r"(\[.*\])?>=", "==", requirement) for requirement in requirements]


class Environment:
    """The virtual environment of one command, which starts empty."""

    def __init__(self, options):
        self.options = options
        self.folder = ROOT / f".venv-{options.command}"
        venv.create(self.folder, clear=True, symlinks=os.name != "nt", with_pip=True)
        self.programs = self.folder / ("Scripts" if os.name == "nt" else "bin")
        self.python = self.programs / "python"
        self.constraints = []
        self.pip("install", "pip>=25.3")  # The first to take build constraints.
        if options.oldest:
            pins = self.folder / "oldest.txt"
            pins.write_text("\n".join(oldest_versions()), encoding="utf-8")
            self.constraints = ["--constraint", pins, "--build-constraint", pins]

    def pip(self, *arguments):
        run(self.python, "-m", "pip", "--quiet", *arguments, *self.constraints)

    def meson_settings(self, *meson_options):
        levels = [f"-Dsimd_levels={self.options.levels}"] if self.options.levels else []
        return [f"-Csetup-args={option}" for option in (*meson_options, *levels)]

    def install_bitgrove(self, *requirements, meson_options=()):
        """Install the wheel that was named, or else a new one of this folder as it is."""
        wheel = self.options.wheel
        if wheel is None:
            print(
                f"Building bitgrove into {self.folder.name}. This takes minutes.", file=sys.stderr
            )
            settings = self.meson_settings(*meson_options)
            self.pip("wheel", "--no-deps", *settings, "--wheel-dir", self.folder, ".")
            [wheel] = self.folder.glob("*.whl")
        self.pip("install", wheel, *requirements)
        return self.python


def example(options):
    run(Environment(options).install_bitgrove(), EXAMPLE, *options.arguments)


def test(options):
    environment = Environment(options)
    python = environment.install_bitgrove()
    pytest = (python, "-m", "pytest", ROOT / "tests", *options.arguments)
    # Away from the source tree, only the installed package can be imported.
    with tempfile.TemporaryDirectory() as outside:
        run(python, EXAMPLE, cwd=outside)
        run(python, ROOT / "scripts/check_without_extras.py", cwd=outside)
        environment.pip("install", "--group", "test")
        run(*pytest, cwd=outside)
        levels = subprocess.check_output([python, "-c", LIST_OTHER_LEVELS], cwd=outside, text=True)
        for level in sorted(levels.split()):
            print(f"Kernel tests at SIMD level {level}", flush=True)
            run(*pytest, "-m", "kernel", cwd=outside, BITGROVE_SIMD=level)


def commit_sources(folder):
    """Make a new repository of the sources as they are.

    Meson packs the last commit, which would leave out edits, and a download has no commit at all.
    """
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    git = ("git", "-c", "user.name=bitgrove", "-c", "user.email=", "-c", "commit.gpgSign=false")
    for step in (("init", "--quiet"), ("add", "."), ("commit", "--quiet", "--message=Sources")):
        run(*git, *step, cwd=folder)


def wheel(options):
    require("git", "git, or run `pip wheel --no-deps .` for a wheel alone")
    environment = Environment(options)
    environment.pip("install", "--group", "wheel")
    python, results = environment.python, ROOT / "dist"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commit_sources(folder)
        run(python, "-m", "build", *environment.meson_settings(), *options.arguments, cwd=folder)
        [sdist], [built] = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
        results.mkdir(exist_ok=True)
        shutil.copy(sdist, results)
        if sys.platform == "linux":
            path = f"{environment.programs}:{os.environ['PATH']}"  # auditwheel looks for patchelf.
            run(python, "-m", "auditwheel", "repair", "--wheel-dir", results, built, PATH=path)
        else:
            shutil.copy(built, results)


def emulate(options):
    require(EMULATOR[0], "qemu-user, on x86-64 Linux")
    # The usual build of polars needs AVX2.
    python = Environment(options).install_bitgrove("--group", "test", "polars[rtcompat]")
    os.environ.pop("BITGROVE_SIMD", None)
    run(*EMULATOR, python, "-c", "import bitgrove; bitgrove.show_config()")
    # The tests of exports import DuckDB, which does not load on this CPU.
    sample = ("-p", "sampling", "-m", "kernel", "--ignore=tests/export")
    run(*EMULATOR, python, "-m", "pytest", *sample, *options.arguments)


def sanitize(options):
    usual_level = "avx2" if platform.machine() == "x86_64" else "baseline"
    level = os.environ.get("BITGROVE_SIMD") or usual_level
    settings = (*SANITIZING_OPTIONS, f"-Dsimd_levels={level}")
    python = Environment(options).install_bitgrove("--group", "test", meson_options=settings)
    # ASan must be loaded first, and finds C++'s exceptions only if their library is loaded with it.
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    run(
        *(python, "-m", "pytest", "-p", "sanitizing", "-m", "kernel", "-x"),
        "--capture=sys",  # Otherwise a report dies with the process, in pytest's buffer.
        *options.arguments,
        BITGROVE_SIMD=level,
        LD_PRELOAD=" ".join(runtimes),
        PYTHONMALLOC="malloc",  # Python's own pools would hide small blocks from ASan.
        # Python does not free everything at exit, and a refused allocation is a MemoryError.
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:abort_on_error=1",
        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1:abort_on_error=1",
    )


def compare(options):
    python = Environment(options).install_bitgrove("--group", "peers")
    run(python, "-m", "benchmarks.compare", *options.arguments)


def main():
    commands = {f.__name__: f for f in (example, test, wheel, emulate, sanitize, compare)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--wheel", type=os.path.abspath, help="install this instead of building")
    source.add_argument("--levels", help="build only these of baseline,avx2,avx512")
    parser.add_argument("--oldest", action="store_true", help="use the oldest dependencies allowed")
    parser.add_argument("command", choices=commands)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.wheel and options.command in ("wheel", "sanitize"):
        parser.error(f"{options.command} makes its own build: leave out --wheel")
    if options.levels and options.command == "sanitize":
        parser.error("sanitize builds one level: name it in BITGROVE_SIMD instead of --levels")
    if data := os.environ.get("BITGROVE_DATA"):
        os.environ["BITGROVE_DATA"] = os.path.abspath(data)  # The commands change directory.
    commands[options.command](options)


if __name__ == "__main__":
    main()
