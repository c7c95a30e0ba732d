"""Checks of the manual's shell commands, which would build, install or serve if they were run.

Each command goes to its own argument parser and no further. The files, extras, dependency groups
and build options that it names must exist.
"""

import argparse
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
SOURCE_FOLDERS = (
    ".ci/",
    ".github/",
    "_core/",
    "benchmarks/",
    "docs/",
    "scripts/",
    "src/",
    "tests/",
)
MODULE_OF = {"asv": "asv", "sphinx-build": "sphinx", "pip": "pip", "pytest": "pytest"}


class Parsed(BaseException):
    """Stops a program as soon as it has read its arguments."""


def split_commands(text):
    lines = text.replace("\\\n", " ").replace(" && ", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def check_command(words):
    while re.fullmatch(r"[A-Z_]+=.*", words[0]):
        variable, *words = words
        name = variable.partition("=")[0]
        assert not name.startswith("BITGROVE") or name in source_text(), f"nothing reads {name}"
    for word in words:
        assert not word.startswith(SOURCE_FOLDERS) or (ROOT / word).exists(), f"no file {word}"
    match [re.sub(r"^python[\d.]*$", "python", words[0]), *words[1:]]:
        case ["python", "-c", code]:
            exec(code, {})
        case ["python", "-m", module, *arguments]:
            check_module(module, arguments)
        case ["python", "scripts/run.py", *arguments]:
            check_run_script(arguments)
        case ["python", script, *arguments]:
            check_script(script, arguments)
        case ["dask", "scheduler" | "worker" as program, *arguments]:
            command = pytest.importorskip(f"distributed.cli.dask_{program}").main
            command.make_context(program, arguments)  # Only `invoke` would start it.
        case ["bash", script]:
            subprocess.run(["bash", "-n", ROOT / script], check=True)
        case [".", ".venv/bin/activate"]:
            pass
        case [program, *arguments] if program in MODULE_OF:
            check_module(MODULE_OF[program], arguments)
        case _:
            pytest.fail(f"{words[0]} is not a known command: add a check for it to {__file__}")


def check_module(module, arguments):
    if module == "pip":
        check_pip(arguments)
    elif module == "pytest":
        check_pytest(arguments)
    elif module.startswith(("benchmarks.", "tests.")):
        check_script(module.replace(".", "/") + ".py", arguments, module)
    elif find_spec(module):
        parse(lambda: runpy.run_module(module, run_name="__main__"), arguments)
    else:
        assert module in str(PROJECT["dependency-groups"]), f"no group installs {module}"
        pytest.skip(f"{module} is not installed")


def check_script(script, arguments, module=None):
    if "parse_args" not in (ROOT / script).read_text(encoding="utf-8"):
        assert not arguments, f"{script} has no parser for {arguments}"
        return None
    package = module.rpartition(".")[0] if module else None
    scope = {"__name__": "__main__", "__package__": package, "__file__": str(ROOT / script)}
    with patch.object(sys, "path", [str(ROOT), *sys.path]):
        options = parse(lambda: exec((ROOT / script).read_bytes(), scope), arguments)
    for pattern in getattr(options, "patterns", []):
        assert any(scope["matches"](each, pattern) for each in scope["WORKLOADS"]), pattern
    return options


def check_run_script(arguments):
    options = check_script("scripts/run.py", arguments)
    if options.command == "compare":
        check_module("benchmarks.compare", options.arguments)
    elif options.command in ("test", "sanitize"):
        check_pytest(options.arguments)


def parse(start, arguments):
    """Start a program, and stop it with the options that ``argparse`` has accepted."""
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, *_):
        raise Parsed(parse_args(parser, arguments))

    with (
        patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        patch.object(sys, "argv", ["program", *arguments]),
        pytest.raises(Parsed) as stop,
    ):
        start()
    return stop.value.args[0]


def check_pip(arguments):
    line = shlex.join(arguments)
    # pip refuses a wrong option before it comes to --help. Before 25.1 it has no --group.
    show_help("pip", *shlex.split(re.sub(r"--group \S+", "", line)))
    for group in re.findall(r"--group (\S+)", line):
        assert group in PROJECT["dependency-groups"]
    for extras in re.findall(r"\[(.+?)\]", line):
        assert set(extras.split(",")) <= PROJECT["project"]["optional-dependencies"].keys()
    for option in re.findall(r"-D(\w+)=", line):
        assert f"'{option}'" in (ROOT / "meson.options").read_text(encoding="utf-8")


def check_pytest(arguments):
    for option in (word.partition("=")[0] for word in arguments if word.startswith("-")):
        assert re.search(rf"\s{option}\b", show_help("pytest")), f"pytest has no {option}"


@cache
def show_help(module, *arguments):
    command = [sys.executable, "-m", module, *arguments, "--help"]
    return subprocess.check_output(command, text=True)


@cache
def source_text():
    files = [path for top in ("src", "scripts", "tests") for path in (ROOT / top).rglob("*.py")]
    return "".join(path.read_text(encoding="utf-8") for path in files)
