"""Figures as Markdown. One that misses its floor is set in bold."""

import platform
import re
import tomllib
from collections import defaultdict
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from bitgrove import _core

from .contest import OURS, Group
from .measure import Outcome
from .record import figures, remarks, rounded


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def describe_machine(threads: int) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    peers = [p.split(";")[0] for p in project["dependency-groups"]["peers"] if isinstance(p, str)]
    installed = {package.name.lower(): package.version for package in distributions()}
    names = ["bitgrove", "numpy", "scipy", "scikit-learn", *map(str.lower, peers)]
    versions = ", ".join(f"{name} {installed[name]}" for name in names if name in installed)
    return (
        f"CPU: {model[1] if model else platform.machine()}. Threads: {threads}. "
        f"SIMD level: {_core.LEVEL}. Compiler: {_core.cpu.COMPILER}.\n"
        f"{platform.system()}, Python {platform.python_version()}, {versions}."
    )


def format_time(ms: float) -> str:
    return f"{ms / 1e3:.3g} s" if ms >= 999.5 else f"{ms:.3g} ms"


def format_ratio(ratio: float, missed: bool = False) -> str:
    text = f"{rounded(ratio):g}×"
    return f"**{text}**" if missed else text


def side_by_side(ours: float, theirs: float) -> str:
    if pd.isna(ours):
        return ""
    return f"{ours:g}" if pd.isna(theirs) else f"{ours:g} / {theirs:g}"


def workload_line(row) -> list[str]:
    raced = pd.notna(row.ratio)
    return [
        row.workload.partition("/")[2] + row.entry.removeprefix(OURS),
        format_time(row.ms),
        f"{row.peer} {format_time(row.peer_ms)}" if raced else "",
        format_ratio(row.ratio, not row.reaches_floor) if raced else "",
        side_by_side(row.quality, row.peer_quality),
        side_by_side(row.peak_mib, row.limit_mib),
        row.other_peers if raced else "",
    ]


def group_report(outcomes: list[Outcome]) -> str:
    group = outcomes[0].workload.group
    header = ["Workload", OURS, "Fastest peer", "Ratio", group.quality, "Peak MiB", "Other peers"]
    lines = [workload_line(row) for row in figures(outcomes).itertuples()]
    labels = defaultdict(list)
    for outcome in outcomes:
        for remark in remarks(outcome):
            labels[remark].append(outcome.workload.label)
    parts = [
        f"### {group.title}",
        markdown_table(header, lines) if lines else "",
        "\n".join(f"- {remark}: {', '.join(where)}." for remark, where in labels.items()),
    ]
    return "\n\n".join(filter(None, parts))


def by_group(record: pd.DataFrame, groups: list[Group]):
    """Give each group that has a peer with its workloads. Of two entries, the slower counts."""
    slower = record.dropna(subset="ratio").sort_values("ratio").drop_duplicates("workload")
    for group in groups:
        if len(rows := slower[slower.workload.str.startswith(f"{group.key}/")]):
            yield group, rows


def quality_range(group: Group, rows: pd.DataFrame) -> str:
    shares = (rows.quality / rows.peer_quality).dropna()
    if shares.empty:
        return ""
    ends = dict.fromkeys(f"{end:.2f}" for end in (shares.min(), shares.max()))
    return f"{group.quality}: {'–'.join(ends)}"


def summary_line(group: Group, rows: pd.DataFrame) -> list[str]:
    reached, mean = f"{rows.reaches_floor.sum()} of {len(rows)}", geometric_mean(rows.ratio)
    return [
        f"{group.title} (`{group.key}/`)",
        f"{group.floor:g}×" + (f", mean {group.mean_floor:g}×" if group.mean_floor else ""),
        reached if rows.reaches_floor.all() else f"**{reached}**",
        format_ratio(rows.ratio.min()),
        format_ratio(mean, mean < (group.mean_floor or group.floor)),
        format_ratio(rows.ratio.max()),
        quality_range(group, rows),
    ]


def summary_table(record: pd.DataFrame, groups: list[Group]) -> str:
    header = ["Work", "Floor", "Reach it", "Lowest", "Mean", "Highest", "Quality ÷ the peer's"]
    return markdown_table(header, [summary_line(*each) for each in by_group(record, groups)])
