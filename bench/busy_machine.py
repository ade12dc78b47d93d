#!/usr/bin/env python3
"""Times jobs with the default threads and with one, in turns: on the idle machine, and then beside busy processes.

It needs hetra's Python package on PYTHONPATH.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import ratio, spread
from whole_jobs import JOBS, Job, prepared

import hetra


@contextmanager
def busy(processes: int) -> Iterator[None]:
    # Each also ends with this one, should that be killed.
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    children = [subprocess.Popen([sys.executable, "-c", loop]) for _ in range(processes)]
    try:
        yield
    finally:
        for child in children:
            child.kill()
            child.wait()


def seconds(job: Job, threads: int | None) -> float:
    start = time.perf_counter()
    job(hetra.Context(device="cpu", threads=threads, progress=False))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=["csv", "binomial", "poisson", "crossed", "spec"])
    parser.add_argument("--busy", type=int, nargs="+", help="numbers of processes; by default 0, and 1.5 for each core")
    parser.add_argument("--scale", type=float, default=1, help="a multiple of each job's size")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    print("| Job | Busy processes | Default threads, s | One thread, s | Ratio |\n" + "|---" * 5 + "|")
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            job = prepared(name, Path(folder), args.scale)
            for processes in args.busy or [0, 3 * len(os.sched_getaffinity(0)) // 2]:
                with busy(processes):
                    turns = [(seconds(job, None), seconds(job, 1)) for _ in range(args.repeats)]
                default, one = zip(*turns, strict=True)
                cells = [JOBS[name][0], str(processes), spread(default), spread(one), ratio(default, one)]
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
