#!/usr/bin/env python3
"""Times the Python `learnware` package on the jobs of `hetra_market_trials --only reduction_time,search_time`.

Needs `pip install learnware==0.3.2 torch fast_pytorch_kmeans`. OMP_NUM_THREADS sets its threads. Its market is kept
in a temporary folder.
"""

import os
import statistics
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

LEARNWARES = 1000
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


def time_search(folder: Path) -> tuple[float, float]:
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
    need = generate_rkme_table_spec(clustered_rows([0, LEARNWARES // 2], 1200, 22), reduced_set_size=100)

    openings, searches = [], []
    for _ in range(3):
        start = time.perf_counter()
        market = instantiate_learnware_market("timed", name="easy")
        openings.append(time.perf_counter() - start)
        found = market.search_learnware(BaseUserInfo(stat_info={"RKMETableSpecification": need}))
        searches.append(time.perf_counter() - start - openings[-1])
        if len(market) != LEARNWARES or not found.get_single_results():
            raise RuntimeError("the package did not load or search its market")
    return statistics.fmean(openings), statistics.fmean(searches)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder  # where the package keeps its markets, once it is imported
        opening, searching = time_search(Path(folder))
        print(f"{LEARNWARES} learnwares: {opening:.2f} s to open, {searching:.2f} s to search")
        print(f"100,000 x 64 to 100 points: {time_reduction():.1f} s")


if __name__ == "__main__":
    main()
