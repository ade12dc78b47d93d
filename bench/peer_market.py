#!/usr/bin/env python3
"""Times hetra and the Python `learnware` package on the jobs of `hetra_market_trials`.

Needs `pip install learnware==0.3.2 torch fast_pytorch_kmeans`. OMP_NUM_THREADS sets its threads. Its market is kept
in a temporary folder.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from timing import ratio, spread

LEARNWARES = 1000
JOBS = {
    "100000": "Reduce 100,000 rows of 64 columns to 100 points",
    "1000000": "The same for 1,000,000 rows",
    "100": "Open and search a market of 100 learnwares",
    "1000": "The same for 1,000",
    "10000": "The same for 10,000",
}
DESCRIPTION = """
model: {class_name: Model, kwargs: {}}
stat_specifications:
  - {module_path: learnware.specification, class_name: RKMETableSpecification, file_name: spec.json, kwargs: {}}
"""
MODEL = """
from learnware.model import BaseModel

class Model(BaseModel):
    def __init__(self):
        super().__init__(input_shape=(22,), output_shape=(1,))

    def predict(self, X):
        return X[:, :1]
"""


def clustered_rows(tasks: list[int], rows_each: int, width: int) -> np.ndarray:
    """Unit noise about centres of deviation 2."""
    centres = [2 * np.random.default_rng(task).normal(size=width) for task in tasks]
    return np.repeat(centres, rows_each, axis=0) + np.random.default_rng().normal(size=(len(tasks) * rows_each, width))


def time_reduction() -> float:
    from learnware.specification import generate_rkme_table_spec

    rows = clustered_rows(list(range(20)), 5000, 64)
    start = time.perf_counter()
    generate_rkme_table_spec(rows, gamma=0.01, reduced_set_size=100)
    return time.perf_counter() - start


def time_searches(folder: Path, repeats: int) -> list[float]:
    from learnware.market import BaseUserInfo, instantiate_learnware_market
    from learnware.specification import generate_rkme_table_spec, generate_semantic_spec

    columns = {"Dimension": 22, "Description": {}}
    outputs = {"Dimension": 1, "Description": {}}
    semantics = generate_semantic_spec(
        "any", "any", "Table", "Regression", "Others", ["Others"], ["MIT"], columns, outputs
    )
    market = instantiate_learnware_market("timed", name="easy", rebuild=True)
    for task in range(LEARNWARES):
        generate_rkme_table_spec(clustered_rows([task], 100, 22), reduce=False).save(str(folder / "spec.json"))
        with zipfile.ZipFile(folder / "learnware.zip", "w") as archive:
            archive.write(folder / "spec.json", "spec.json")
            archive.writestr("learnware.yaml", DESCRIPTION)
            archive.writestr("__init__.py", MODEL)
        market.add_learnware(str(folder / "learnware.zip"), semantics, checker_names=[])
    user_spec = generate_rkme_table_spec(clustered_rows([0, LEARNWARES // 2], 1200, 22), reduced_set_size=100)

    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        market = instantiate_learnware_market("timed", name="easy")
        found = market.search_learnware(BaseUserInfo(stat_info={"RKMETableSpecification": user_spec}))
        times.append(time.perf_counter() - start)
        if len(market) != LEARNWARES or not found.get_single_results():
            raise RuntimeError("the package did not load or search its market")
    return times


def time_own(program: Path, folder: Path, seed: int) -> dict[str, float]:
    """The seconds of each job, by the number of its learnwares or rows. A search includes opening the market."""
    options = ["--only", "reduction_time,search_time", "--repeats", "1", "--seed", str(seed), "--out", str(folder)]
    subprocess.run([program, *options], check=True, capture_output=True)
    seconds: dict[str, float] = defaultdict(float)
    with (folder / "results.csv").open() as results:
        for row in csv.DictReader(results):
            if row["metric"].endswith("seconds") and row["scenario"] in ("64 columns", "22 of 22 columns; 2 tasks"):
                seconds[row["setting"]] += float(row["value"])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/hetra_market_trials")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder  # where the package keeps its markets, once it is imported
        own = [time_own(args.program, Path(folder), seed) for seed in range(args.repeats)]
        theirs = {
            str(LEARNWARES): time_searches(Path(folder), args.repeats),
            "100000": [time_reduction() for _ in range(args.repeats)],
        }
    print("| Job | hetra, s | The package, s | Ratio |\n|---|---|---|---|")
    for size, title in JOBS.items():
        times, peer = [seconds[size] for seconds in own], theirs.get(size)
        beside = f"{spread(peer)} | {ratio(peer, times)}" if peer else "|"
        print(f"| {title} | {spread(times)} | {beside} |")


if __name__ == "__main__":
    main()
