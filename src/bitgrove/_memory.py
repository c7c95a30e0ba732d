"""Refusing, before any work, a result that cannot fit."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

# For each version of Linux's control groups, by the controller that /proc names: the folder of the
# groups, and the file that holds a group's limit.
_LIMIT_FILES = {
    "": ("sys/fs/cgroup", "memory.max"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


@cache
def usable_bytes() -> int:
    """Half of the machine's or the container's memory, as a result needs room to be used in."""
    return min([psutil.virtual_memory().total, *_container_limits(Path("/"))]) // 2


def _container_limits(root: Path) -> Iterator[int]:
    """The limits of the process's control group and of those above it. Only Linux has any.

    Past such a limit, allocations still succeed, and the process is then killed.
    """
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controller, name = line.split(":", 2)
        if controller in _LIMIT_FILES:
            folder, file = _LIMIT_FILES[controller]
            group = PurePosixPath(name.lstrip("/"))
            limits = [_read(root / folder / level / file) for level in (group, *group.parents)]
            yield from map(int, filter(str.isdecimal, limits))


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def require_memory(n_bytes: int, purpose: str, way_out: str) -> None:
    if n_bytes > usable_bytes():
        raise MemoryError(
            f"{purpose} would take {n_bytes / 2**30:,.1f} GiB, and one call may use half of this "
            f"machine's memory, {usable_bytes() / 2**30:,.1f} GiB. {way_out}"
        )


def require_room(n_bytes: int) -> None:
    """Raise unless this much could be allocated now. It guards code that cannot fail cleanly."""
    try:
        mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY).close()
    except OSError:
        raise MemoryError(f"Unable to allocate {n_bytes / 2**20:,.0f} MiB.") from None
