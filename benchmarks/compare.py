"""Time bitgrove beside its peers, and print the results as Markdown."""

import argparse
import sys
from collections import defaultdict
from fnmatch import fnmatch

from joblib import cpu_count

from .contest import OURS
from .measure import CAN_MEASURE_MEMORY, measure
from .record import RECORD, figures, update
from .report import describe_machine, format_time, group_report, summary_table
from .workloads import GROUPS, WORKLOADS

PEERS = sorted({name for w in WORKLOADS for name in w.contestants if not name.startswith(OURS)})


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def matches(workload, pattern: str) -> bool:
    return fnmatch(workload.name, f"*{pattern}*")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="part of a workload's name; * is a wildcard")
    add("--list", action="store_true", help="print the workloads' names and stop")
    add("--threads", type=positive_integer, default=cpu_count(), help="default: every core")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all")
    add("--repeats", type=positive_integer, help="turns each; default: 1 to 3, by the run time")
    add("--no-memory", action="store_true", help="skip peak memory, and run in one process")
    add("--record", action="store_true", help="put the figures in docs/performance.csv")
    arguments = parser.parse_args()
    for pattern in arguments.patterns:
        if not any(matches(workload, pattern) for workload in WORKLOADS):
            parser.error(f"no workload matches {pattern!r}; --list prints their names")
    return arguments


def run(workload, arguments):
    names = [n for n in workload.contestants if n.startswith(OURS) or n in arguments.peers]
    memory = CAN_MEASURE_MEMORY and not arguments.no_memory
    outcome = measure(workload, names, arguments.threads, arguments.repeats, memory)
    best = {name: format_time(1e3 * min(each.times)) for name, each in outcome.results.items()}
    times = "; ".join(map(" ".join, best.items()))
    print(f"{workload.name}: {times or 'skipped'}", file=sys.stderr)
    if arguments.record:
        update(RECORD, figures([outcome]), [each.name for each in WORKLOADS])
    return outcome


def main() -> None:
    arguments = parse_arguments()
    chosen = [w for w in WORKLOADS if any(matches(w, p) for p in arguments.patterns or [""])]
    if arguments.list:
        print(*(workload.name for workload in chosen), sep="\n")
        return
    print(describe_machine(arguments.threads))
    if not CAN_MEASURE_MEMORY:
        print("Peak memory is left out: measuring it needs Linux with glibc.")
    outcomes = defaultdict(list)
    last = {workload.group: workload for workload in chosen}
    for workload in chosen:
        outcomes[workload.group].append(run(workload, arguments))
        if workload is last[workload.group]:
            print("\n" + group_report(outcomes[workload.group]), flush=True)
    record = figures([outcome for group in outcomes.values() for outcome in group])
    print("\n### Summary\n\n" + summary_table(record, GROUPS))


if __name__ == "__main__":
    main()
