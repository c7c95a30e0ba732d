"""Write the table and the chart of docs/performance.md from docs/performance.csv.

Run it on the machine that took the figures, since the page names this machine's software.
"""

import argparse
import re

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .record import RECORD
from .report import by_group, describe_machine, summary_table
from .workloads import GROUPS

PAGE = RECORD.with_suffix(".md")
CHART = RECORD.parent / "images" / "performance.svg"
TICKS = [0.25, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000]
BLUE, RED, GREY = "#0072b2", "#d55e00", "#dddddd"


def fill(page: str, name: str, text: str) -> str:
    """Replace what stands between the comments that open and close the part ``name``."""
    before, _, after = re.split(rf"<!-- /?{name} -->", page)
    return f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}"


def draw(record: pd.DataFrame) -> Figure:
    """A line for each kind of work, with a dot for each workload."""
    groups = list(by_group(record, GROUPS))
    figure = Figure((8.5, 0.17 * len(groups) + 1), layout="constrained")
    axes = figure.subplots()
    dots = pd.concat(rows.assign(line=line) for line, (_, rows) in enumerate(groups))
    dots["ratio"] = dots.ratio.clip(TICKS[0], TICKS[-1])
    for reached, style, label in [(True, BLUE, "reaches its floor"), (False, RED, "misses it")]:
        chosen = dots[dots.reaches_floor == reached]
        marker = "o" if reached else "x"
        axes.plot(chosen.ratio, chosen.line, marker, color=style, ms=4, alpha=0.6, label=label)
    axes.plot([group.floor for group, _ in groups], range(len(groups)), "k|", ms=9, label="floor")
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set(xscale="log", ylim=(len(groups), -1), xlabel="Speed-up over the fastest peer")
    axes.set_xticks(TICKS, [f"≤{TICKS[0]}×", *(f"{t}×" for t in TICKS[1:-1]), f"≥{TICKS[-1]}×"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(groups)), [group.title for group, _ in groups])
    axes.tick_params(labelsize=8, labeltop=True, length=0)
    axes.grid(color=GREY, linewidth=0.5)
    figure.legend(loc="outside upper right", ncols=3, frameon=False, fontsize=8)
    return figure


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__).parse_args()
    record = pd.read_csv(RECORD)
    page = fill(PAGE.read_text(encoding="utf-8"), "table", summary_table(record, GROUPS))
    page = fill(page, "machine", describe_machine(record.threads.max()))
    PAGE.write_text(page, encoding="utf-8")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "bitgrove"}):
        draw(record).savefig(CHART, metadata={"Date": None})


if __name__ == "__main__":
    main()
