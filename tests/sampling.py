"""A pytest plugin that keeps a few tests of each file, for emulators: ``pytest -p sampling``."""

from itertools import groupby

import pytest


def pytest_addoption(parser):
    parser.addoption("--per-file", type=int, default=2, help="how many tests of each file to run")


@pytest.hookimpl(trylast=True)  # After -m and -k have chosen.
def pytest_collection_modifyitems(config, items):
    kept = []
    for _, group in groupby(items, key=lambda item: item.path):
        tests = list(group)
        count = min(config.getoption("--per-file"), len(tests))
        kept += [tests[i * len(tests) // count] for i in range(count)]
    items[:] = kept
