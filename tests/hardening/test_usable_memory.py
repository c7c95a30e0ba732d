"""How much memory a call may use."""

import os

import psutil
import pytest

from bitgrove import _memory


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, []),
        ("0::/", {"memory.max": "max"}, []),
        ("0::/", {"memory.max": "1024"}, [1024]),
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "512"}, [512]),
        ("0::/jobs/7", {"jobs/7/memory.max": "64", "jobs/8/memory.max": "32"}, [64]),
        # In Docker, the group that /proc names is mounted as the top one.
        ("5:cpu:/a\n4:memory:/docker/f0", {"memory/memory.limit_in_bytes": "256"}, [256]),
    ],
)
def test_container_limits(tmp_path, groups, files, expected):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(_memory._container_limits(tmp_path)) == expected


@pytest.mark.parametrize("limits", [[], [2**63], [2**63, 2**20]])
def test_half_of_the_least_limit_is_usable(monkeypatch, limits):
    monkeypatch.delattr(os, "sysconf", raising=False)  # As on Windows.
    monkeypatch.setattr(_memory, "_container_limits", lambda _: limits)
    expected = 2**19 if 2**20 in limits else psutil.virtual_memory().total // 2
    assert _memory.usable_bytes.__wrapped__() == expected
