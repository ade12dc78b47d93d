#!/usr/bin/env python3
"""How much of each job a GPU could take, measured without one. Needs hetra's Python package on PYTHONPATH.

The jobs run on one thread with stand_in_gpu.cpp as their GPU. The share is the processor time inside its operations,
out of all but that of its copies. The ceiling is the gain from an infinitely fast GPU with free copies.
"""

import argparse
import ctypes
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from timing import figure
from whole_jobs import JOBS, Job, prepared

import hetra


def measure(job: Job, stand_in: ctypes.CDLL) -> dict[str, Any]:
    stand_in.hetra_take_counts()
    start = time.process_time()
    job(hetra.Context(device="cuda", threads=1, progress=False))
    seconds = time.process_time() - start
    counts: dict[str, Any] = json.loads(stand_in.hetra_take_counts())
    counts["total_seconds"] = seconds - counts.pop("memory_seconds")
    counts["share"] = sum(counts["seconds"].values()) / counts["total_seconds"]
    return counts


def as_row(title: str, counts: dict[str, Any]) -> str:
    share, traffic = counts["share"], [figure(counts[key] / 1e6) for key in ("bytes_up", "bytes_down")]
    cells = [title, figure(counts["total_seconds"]), f"{share:.0%}", f"{1 / (1 - share):.1f}", f"{counts['waits']:,}"]
    return "| " + " | ".join([*cells, *traffic]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--scale", type=float, default=1, help="a multiple of each job's size")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--json", action="store_true", help="a line for each job, with the time in each operation")
    args = parser.parse_args()
    module = args.build.resolve() / "bench/stand_in_gpu.so"
    if not module.exists():
        parser.error(f"{module} is not there; run scripts/test, or give --build")
    os.environ["HETRA_CUDA_MODULE"] = str(module)
    stand_in = ctypes.CDLL(str(module))
    stand_in.hetra_take_counts.restype = ctypes.c_char_p
    if not args.json:
        print("| Job | Seconds | Share | Ceiling | Waits | MB sent | MB fetched |\n" + "|---" * 7 + "|")
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            job = prepared(name, Path(folder), args.scale)
            runs = {run["share"]: run for run in (measure(job, stand_in) for _ in range(args.repeats))}
        middle = runs[statistics.median_low(runs)]
        print(json.dumps({"job": name} | middle) if args.json else as_row(JOBS[name][0], middle), flush=True)


if __name__ == "__main__":
    main()
