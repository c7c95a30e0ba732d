"""The comparison's arithmetic and its command. No test depends on how long anything takes."""

import ast
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from public_calls import METRICS, SIMILARITIES

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    with mock.patch.dict(os.environ):
        import_module("benchmarks.compare")
        yield import_module("benchmarks")


def python(*arguments):
    environment = {**os.environ, "BITGROVE_DATA": "", "PYTHONUTF8": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8")


def test_workloads_have_distinct_names(harness):
    names = [workload.name for workload in harness.workloads.WORKLOADS]
    assert len(set(names)) == len(names)


def names_in_workloads():
    """The attributes and strings in their code. Running them all would take minutes."""
    sources = (path.read_text("utf-8") for path in (ROOT / "benchmarks/workloads").glob("*.py"))
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    strings = {node.value for node in nodes if isinstance(node, ast.Constant)}
    strings |= {f"{stem}{kind}" for stem in strings for kind in ("Classifier", "Regressor")}
    return strings | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def test_every_estimator_and_function_has_a_workload():
    subjects = "tree ensemble cluster mixture info feature_selection metrics distance export dask"
    named, missing = names_in_workloads(), []
    for subject in [*subjects.split(), "distance.text", "distance.graph"]:
        module = import_module(f"bitgrove.{subject}")
        timed = [getattr(module, name) for name in module.__all__ if name in named]
        for name in module.__all__:
            public = getattr(module, name)
            is_work = hasattr(public, "fit") if isinstance(public, type) else callable(public)
            if is_work and public not in timed:
                missing.append(f"{subject}.{name}")
    assert not missing, " ".join(missing)


def test_every_metric_has_a_workload(harness):
    workloads = harness.workloads.WORKLOADS
    timed = {name for each in workloads for name in (each.options.get("metric"), each.group.key)}
    assert not {*METRICS, *SIMILARITIES} - timed


def test_ratio_is_to_the_fastest_peer_and_shortfalls_stand_out(harness):
    Result, Outcome = harness.measure.Result, harness.measure.Outcome
    first, second = harness.workloads.WORKLOADS[:2]
    ahead = {"bitgrove": Result([9, 1]), "slow": Result([20]), "fast": Result([4])}
    behind = {
        "bitgrove": Result([1], steps=3),
        "bitgrove, raw frame": Result([2]),
        "fast": Result([2], steps=4),
    }
    outcomes = [Outcome(first, 2, ahead), Outcome(second, 2, behind)]
    report = harness.report.group_report(outcomes)
    assert "| 1 s | fast 4 s | 4× |" in report
    assert ", raw frame | 2 s | fast 2 s | **1×** |" in report
    summary = harness.report.summary_table(harness.record.figures(outcomes), [first.group])
    assert "| **1 of 2** | 1× | **2×** | 4× |" in summary
    assert "Unequal step counts (bitgrove 3, fast 4)" in report


def figures_of(harness, place, times):
    results = {name: harness.measure.Result([seconds]) for name, seconds in times.items()}
    outcome = harness.measure.Outcome(harness.workloads.WORKLOADS[place], 2, results)
    return harness.record.figures([outcome])


@pytest.mark.parametrize(
    ("times", "ratio", "reached"),
    [
        ({"bitgrove": 1, "intelex": 2, "scikit-learn": 9}, 2, True),
        ({"bitgrove": 1, "intelex": 1.9, "scikit-learn": 9}, 1.9, False),
        ({"bitgrove": 2e-4, "intelex": 1e-4, "scikit-learn": 3e-4}, 0.5, True),
        ({"bitgrove": 4e-4, "intelex": 1e-4, "scikit-learn": 3e-4}, 0.25, False),
    ],
)
def test_only_short_calls_are_held_to_scikit_learn(harness, times, ratio, reached):
    row = figures_of(harness, 0, times).iloc[0]
    assert (row.peer, row.ratio, row.reaches_floor) == ("intelex", ratio, reached)


def test_record_replaces_what_was_measured_again_and_drops_what_is_gone(harness, tmp_path):
    path, names = tmp_path / "record.csv", [each.name for each in harness.workloads.WORKLOADS]
    for place, seconds in [(2, 1), (1, 1), (0, 1)]:
        times = {"bitgrove": seconds, "intelex": 8}
        harness.record.update(path, figures_of(harness, place, times), names)
    harness.record.update(path, figures_of(harness, 0, {"bitgrove": 2, "intelex": 8}), names[:2])
    record = pd.read_csv(path)
    assert (list(record.workload), list(record.ratio)) == (names[:2], [4, 8])


def test_peak_memory_counts_what_was_freed_and_not_what_came_before(harness):
    if not harness.measure.CAN_MEASURE_MEMORY:
        pytest.skip("measuring memory needs Linux with glibc")
    process = python(
        "-c",
        "import numpy as np; from benchmarks.measure import watch_memory;"
        "np.ones(2**27, 'u1'); growth = watch_memory(); np.ones(2**26, 'u1'); print(growth())",
    )
    assert int(process.stdout) == pytest.approx(2**26, rel=0.2)


def test_command_reports_what_ran_and_why_the_rest_did_not():
    options = ["--repeats", "1", "--peers", "scikit-learn"]
    process = python("-m", "benchmarks.compare", "tree/adult", "tree/values-1000x", *options)
    assert process.returncode == 0, process.stderr
    assert "| values-1000x10 |" in process.stdout
    assert "Skipped data, as BITGROVE_DATA is not set: adult." in process.stdout
