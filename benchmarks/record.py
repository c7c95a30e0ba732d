"""Outcomes as rows of figures, and the CSV file that keeps the current ones."""

from pathlib import Path

import pandas as pd

from bitgrove import _core

from .contest import OURS
from .measure import Outcome

RECORD = Path(__file__).resolve().parent.parent / "docs" / "performance.csv"
# Shorter calls are mostly overhead, so their floor is to be level with scikit-learn and SciPy.
SHORT_SECONDS = 1e-3
STANDARD_PEERS = "scikit-learn", "scipy"
COLUMNS = [
    *("workload", "entry", "threads", "simd", "ms", "peer", "peer_ms", "ratio", "reaches_floor"),
    *("standard_ms", "quality", "peer_quality", "peak_mib", "limit_mib", "other_peers", "notes"),
]


def rounded(value: float | None, unit: float = 1, digits: int = 3) -> float | None:
    return None if value is None else float(f"{value / unit:.{digits}g}")


def remarks(outcome: Outcome) -> list[str]:
    """Say what was skipped, and whether the contestants did unequal work."""
    found = [f"Skipped {name}, as {reason}" for name, reason in outcome.skipped.items()]
    steps = {name: result.steps for name, result in outcome.results.items() if result.steps}
    if len(set(steps.values())) > 1:
        counts = ", ".join(f"{name} {count}" for name, count in steps.items())
        found.append(f"Unequal step counts ({counts})")
    return found


def against_peers(outcome: Outcome, seconds: float) -> dict:
    """The figures that set a time of ours beside the peers'."""
    peers = {name: each for name, each in outcome.results.items() if not name.startswith(OURS)}
    if not peers:
        return {}
    best = {name: min(result.times) for name, result in peers.items()}
    fastest, *others = sorted(best, key=best.get)
    standard = min((best[n] for n in best if n.lower().startswith(STANDARD_PEERS)), default=None)
    if best[fastest] < SHORT_SECONDS:
        allowed = standard or best[fastest]
    else:
        allowed = best[fastest] / outcome.workload.group.floor
    peaks = [result.memory for result in peers.values() if result.memory is not None]
    return {
        "peer": fastest,
        "peer_ms": rounded(best[fastest], 1e-3),
        "ratio": rounded(best[fastest] / seconds),
        "reaches_floor": seconds <= allowed,
        "standard_ms": rounded(standard, 1e-3),
        "peer_quality": rounded(peers[fastest].quality, digits=5),
        "limit_mib": rounded(outcome.memory_limit or min(peaks, default=None), 2**20),
        "other_peers": "; ".join(f"{name} {rounded(best[name], 1e-3):g} ms" for name in others),
    }


def figures(outcomes: list[Outcome]) -> pd.DataFrame:
    """One row for each of our entries in each workload."""
    rows = [
        {
            "workload": outcome.workload.name,
            "entry": name,
            "threads": outcome.threads,
            "simd": _core.LEVEL,
            "ms": rounded(min(result.times), 1e-3),
            "quality": rounded(result.quality, digits=5),
            "peak_mib": rounded(result.memory, 2**20),
            "notes": "; ".join(remarks(outcome)),
            **against_peers(outcome, min(result.times)),
        }
        for outcome in outcomes
        for name, result in outcome.results.items()
        if name.startswith(OURS)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def update(path: Path, new: pd.DataFrame, names: list[str]) -> None:
    """Replace the rows of the workloads in ``new``. Keep those in ``names``, in that order."""
    old = pd.read_csv(path) if path.exists() else new
    rows = [*old[~old.workload.isin(new.workload)].to_dict("records"), *new.to_dict("records")]
    places = {name: place for place, name in enumerate(names)}
    kept = sorted((r for r in rows if r["workload"] in places), key=lambda r: places[r["workload"]])
    pd.DataFrame(kept, columns=COLUMNS).to_csv(path, index=False, float_format="%g")
