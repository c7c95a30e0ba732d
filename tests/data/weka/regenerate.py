"""Generate this folder's tables, and record the answers of Debian's weka package.

From the repository's root: python -m tests.data.weka.regenerate
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from benchmarks.workloads.c45 import java_command, write_arff

FOLDER = Path(__file__).resolve().parent
RUNS = {
    "J48": {"default": "", "unpruned": "-U", "no_raising": "-S", "strict": "-C 0.05 -M 5"},
    "Id3": {"default": ""},
}


def make_table(seed, n_rows, n_nominal, n_numeric, n_classes, missing):
    """Noisy classes that depend on every column. Orders are shuffled, and some levels unused."""
    rng = np.random.default_rng(seed)
    columns, scores = {}, rng.normal(size=(n_rows, n_classes))
    for j in range(n_nominal):
        codes = rng.integers(2 + j % 4, size=n_rows)
        scores += rng.normal(size=(6, n_classes))[codes]
        levels = rng.permutation(list("abcdef"))[: 2 + j % 4 + j % 2]
        columns[f"kind{j}"] = pd.Categorical.from_codes(codes, levels)
    for j in range(n_numeric):
        columns[f"size{j}"] = values = rng.normal(size=n_rows).round(1 + j % 2)
        scores += values[:, None] * rng.normal(size=n_classes)
    frame = pd.DataFrame(columns).mask(rng.random((n_rows, len(columns))) < missing)
    classes = rng.permutation([f"class{k}" for k in range(n_classes)])
    return frame.assign(target=pd.Categorical.from_codes(scores.argmax(axis=1), classes))


def ask_weka(frame, learner, options):
    with TemporaryDirectory() as folder:
        write_arff(Path(folder, "table.arff"), frame)
        arguments = [Path(folder, "table.arff"), learner, *options.split()]
        printed = subprocess.check_output(java_command(FOLDER / "Answers.java", *arguments))
    run = json.loads(printed, parse_float=lambda text: round(float(text), 10))
    levels = {name: list(frame[name].cat.categories) for name in frame.select_dtypes("category")}
    correct = int((frame["target"].cat.codes == run["predicted_index"]).sum())
    return {"classes": levels.pop("target"), "values": levels, "training_correct": correct, **run}


def record(name, learner, frame):
    frame.to_csv(FOLDER / f"{name}.csv", index=False)
    runs = {run: ask_weka(frame, learner, options) for run, options in RUNS[learner].items()}
    text = json.dumps({"data": f"{name}.csv", "runs": runs}, separators=(",", ":"))
    (FOLDER / f"{learner.lower()}_{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    record("mixed", "J48", make_table(0, 200, 4, 3, 3, missing=0))
    record("gaps", "J48", make_table(1, 200, 4, 3, 2, missing=0.15))
    record("numbers", "J48", make_table(2, 200, 0, 4, 4, missing=0.03))
    record("nominal", "Id3", make_table(3, 120, 5, 0, 3, missing=0))
