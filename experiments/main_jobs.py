#!/usr/bin/env python3
"""Runs both main jobs on real tables, on the CPU and on CUDA, and exits with 1 if their results differ.

One is `diffs fit` of nClimDiv, which needs the table of climate_holdout.py. The other is the market of
digits_market.py, from `spec create` to `reuse`, for a user of two of its six learnwares.
"""

import argparse
import gzip
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import digits_market as digits
from climate_holdout import ROOT, TERMS

# Both devices round differently, and REML and L-BFGS stop within about 1e-8 of where they are going.
TOLERANCE = 1e-6


@dataclass
class Run:
    """One job on one device, with what must agree exactly and what to within rounding."""

    program: Path
    folder: Path
    device: str
    seconds: float = 0
    outcome: str = ""
    labels: list[Any] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)

    def __call__(self, *arguments: object, table: str = "") -> Any:
        command = [str(word) for word in (self.program, *arguments, "--device", self.device, "--json", "--quiet")]
        start = time.perf_counter()
        result = json.loads(subprocess.check_output(command, input=table, text=True, cwd=self.folder))
        self.seconds += time.perf_counter() - start
        if result.get("backend", self.device) != self.device:
            raise SystemExit(f"{' '.join(command)} ran on {result['backend']}")
        return result


def fit_climate(run: Run, table: Path, stride: int) -> None:
    with gzip.open(table, "rt") as file:
        header, *lines = file
    # Consecutive rows are consecutive months, so a stride that is prime to 12 keeps every season.
    (run.folder / "climate.csv").write_text("".join([header, *lines[::stride]]))
    fit = run("diffs", "fit", "climate.csv", *TERMS)
    run.outcome = f"{fit['rows']} rows, {len(fit['subgroups'])} subgroups, REML {fit['reml_log_likelihood']:.3f}"
    run.labels = [domain["subgroup"] for domain in fit["domains"]]
    run.numbers = [value for domain in fit["domains"] for value in domain["coefficients"]]
    run.numbers += [term[key] for term in fit["global"] for key in ("estimate", "std_error")]


def use_market(run: Run, stride: int) -> None:
    train, test = digits.stratified_split(digits.read_digits(), random.Random(0))
    for i, (blocks, _) in enumerate(digits.LEARNWARES):
        columns = [digits.LABEL, *digits.pixel_columns(train[0], blocks)]
        table = digits.as_csv(digits.task_rows(train, i)[::stride], columns)
        run("train", "-", "--target", digits.LABEL, "--model", "linear-svm", "-o", "model.json", table=table)
        run.numbers.append(run("spec", "create", "-", "--exclude", digits.LABEL, "-o", "s.json", table=table)["mmd2"])
        run("market", "add", "market.db", "--name", i, "--model", "model.json", "--spec", "s.json")
    rows = (digits.task_rows(test, 0) + digits.task_rows(test, 3))[::stride]
    table = digits.as_csv(rows, digits.pixel_columns(rows[0], digits.USER_BLOCKS))
    run("spec", "create", "-", "-o", "need.json", table=table)
    found = run("market", "search", "market.db", "need.json", "-o", "bundle.db")
    predictions = [row["prediction"] for row in run("reuse", "bundle.db", "-", table=table)["predictions"]]
    accuracy = statistics.fmean(p == row[digits.LABEL] for p, row in zip(predictions, rows, strict=True))
    run.outcome = f"{len(rows)} rows, {len(found['learnwares'])} learnwares, accuracy {accuracy:.3f}"
    run.labels = [match["name"] for match in found["learnwares"]] + predictions
    run.numbers += [match["weight"] for match in found["learnwares"]]


def difference(first: Run, second: Run) -> float:
    if first.labels != second.labels:
        return float("inf")
    return max(abs(a - b) / max(1, abs(a)) for a, b in zip(first.numbers, second.numbers, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--climate", type=Path, metavar="TABLE", help="without it, only the market is run")
    parser.add_argument("--hetra", type=Path, default=ROOT / "build/bin/hetra", help="the program")
    parser.add_argument("--devices", nargs="+", choices=["cpu", "cuda"], default=["cpu", "cuda"])
    parser.add_argument("--part", action="store_true", help="a 13th of nClimDiv's rows and a third of Digits'")
    args = parser.parse_args()
    jobs: dict[str, Callable[[Run], None]] = {"Digits market": lambda run: use_market(run, 3 if args.part else 1)}
    if args.climate:
        jobs["nClimDiv fit"] = lambda run: fit_climate(run, args.climate, 13 if args.part else 1)
    print("| Job | Device | Seconds | Result | Largest difference |\n" + "|---" * 5 + "|")
    worst = 0.0
    for name, job in jobs.items():
        runs = []
        for device in args.devices:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(run := Run(args.hetra.resolve(), Path(folder), device))
                job(run)
            apart = difference(runs[0], run)
            worst = max(worst, apart)
            shown = f"{apart:.0e}" if len(runs) > 1 else ""
            print(f"| {name} | {device} | {run.seconds:.2f} | {run.outcome} | {shown} |", flush=True)
    if worst > TOLERANCE:
        raise SystemExit(f"the devices' results differ by {worst:.0e}")


if __name__ == "__main__":
    main()
