"""show_config, and the choice of SIMD level at import."""

import os
import platform
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bitgrove
from bitgrove import _core


def parse(report):
    return dict(line.split(": ", 1) for line in report.splitlines())


def show_config_with(level):
    command = [sys.executable, "-c", "import bitgrove; bitgrove.show_config()"]
    environment = {**os.environ, "BITGROVE_SIMD": level}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.kernel
def test_show_config_reports_this_process(capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    bitgrove.show_config()
    facts = parse(capsys.readouterr().out)
    assert facts["bitgrove"] == bitgrove.__version__
    assert facts["numpy"] == np.__version__
    assert facts["default threads"] == "1"
    assert facts["SIMD level"] == (os.environ.get("BITGROVE_SIMD") or _core.SUPPORTED_LEVELS[-1])


@pytest.mark.parametrize("level", _core.SUPPORTED_LEVELS)
def test_variable_forces_a_level(level):
    assert parse(show_config_with(level).stdout)["SIMD level"] == level


def test_empty_variable_means_the_highest_level():
    assert parse(show_config_with("").stdout)["SIMD level"] == _core.SUPPORTED_LEVELS[-1]


def test_unknown_level_is_refused_with_the_choices():
    process = show_config_with("avx9")
    assert process.returncode != 0
    assert "ImportError: BITGROVE_SIMD is 'avx9'" in process.stderr
    assert ", ".join(_core.SUPPORTED_LEVELS) in process.stderr


def choose_level(monkeypatch, built, highest):
    monkeypatch.delenv("BITGROVE_SIMD", raising=False)
    monkeypatch.setattr(_core.cpu, "BUILT_LEVELS", built)
    monkeypatch.setattr(_core.cpu, "HIGHEST_LEVEL", highest)
    return runpy.run_path(_core.__file__)["LEVEL"]


@pytest.mark.parametrize(
    ("built", "highest", "expected"),
    [
        (("baseline",), 2, "baseline"),
        (("avx2", "baseline"), 2, "avx2"),
        (("baseline", "avx512"), 1, "baseline"),
    ],
)
def test_partial_build_uses_its_best_level(monkeypatch, built, highest, expected):
    assert choose_level(monkeypatch, built, highest) == expected


def test_build_that_this_cpu_cannot_run_is_refused(monkeypatch):
    with pytest.raises(ImportError, match="only for avx2, but this CPU runs only baseline"):
        choose_level(monkeypatch, ("avx2",), 0)


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="reads Linux's x86 flags"
)
def test_supported_levels_agree_with_the_operating_system():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    avx512 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
    assert ("avx2" in _core.CPU_LEVELS) == ({"avx2", "fma", "bmi2"} <= flags)
    assert ("avx512" in _core.CPU_LEVELS) == (avx512 <= flags)
