#!/usr/bin/env python3
"""Times whole jobs on the CPU, on the GPU and with the default choice, in turns, and compares their answers.

It needs a GPU, and hetra's Python package on PYTHONPATH. --profile needs PyTorch, whose profiler sees every kernel.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Literal

from timing import figure, ratio, spread
from whole_jobs import JOBS, Job, prepared

import hetra

Device = Literal["cpu", "cuda", "auto"]
DEVICES: tuple[Device, ...] = ("cpu", "cuda", "auto")
TOLERANCE = 1e-6


def answer(result: Any) -> float:
    """One number that rests on all of a job's work."""
    if isinstance(result, hetra.diffs.ResponseFits):
        return float(result.models.log_likelihood.sum())
    if isinstance(result, hetra.diffs.Fit):
        return float(result.log_likelihood if result.bootstrap is None else result.bootstrap.upper.sum())
    return float(result.details["mmd2" if isinstance(result, hetra.spec.Spec) else "distance"])


def timed(job: Job, device: Device) -> tuple[float, float]:
    start = time.perf_counter()
    result = job(hetra.Context(device=device, progress=False))
    return time.perf_counter() - start, answer(result)


def compare(title: str, job: Job, repeats: int) -> bool:
    """Prints the job's row, and says whether the devices agree."""
    first, _ = timed(job, "cuda")
    turns = [{device: timed(job, device) for device in DEVICES} for _ in range(repeats)]
    cpu, cuda, auto = ([turn[device][0] for turn in turns] for device in DEVICES)
    expected = turns[0]["cpu"][1]
    difference = max(abs(found / expected - 1) for turn in turns for _, found in turn.values())
    cells = [title, spread(cpu), spread(cuda), ratio(cpu, cuda), spread(auto), figure(first), f"{difference:.0e}"]
    print("| " + " | ".join(cells) + " |", flush=True)
    return difference <= TOLERANCE


def profile(title: str, job: Job) -> None:
    """The longest of the GPU's kernels and copies, and of the host's calls of CUDA."""
    from torch import profiler

    timed(job, "cuda")
    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as record:
        start = time.perf_counter()
        result = job(hetra.Context(device="cuda", progress=False))
        seconds = time.perf_counter() - start
    events = record.key_averages()
    busy = sum(event.self_device_time_total for event in events) / 1e3
    print(f"\n{title}: {figure(1e3 * seconds)} ms, of which the GPU works {figure(busy)}")
    stages = result.details.get("seconds", {})
    print("  stages: " + ", ".join(f"{name} {figure(1e3 * taken)}" for name, taken in stages.items()))
    for place, key in (("GPU", "self_device_time_total"), ("host", "self_cpu_time_total")):
        for event in sorted(events, key=lambda event: -getattr(event, key))[: 12 if place == "GPU" else 5]:
            # A kernel of Thrust's has its task's name deep among its template arguments.
            own = re.findall(r"hetra::[\w:()\s]*?(\w+)[<>,(](?!anon)", event.key)
            name = " ".join(dict.fromkeys(own))[:70] or event.key[:70]
            print(f"  {place:4} {getattr(event, key) / 1e3:9.2f} ms {event.count:7} x  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--scale", type=float, default=1, help="a multiple of each job's size")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--profile", action="store_true", help="also say where each job's time on the GPU goes")
    args = parser.parse_args()
    print("| Job | CPU, s | GPU, s | Ratio | Default, s | GPU's first run, s | Difference |\n" + "|---" * 7 + "|")
    jobs, wrong = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.only:
            job = prepared(name, Path(folder), args.scale)
            if not compare(JOBS[name][0], job, args.repeats):
                wrong.append(name)
            if args.profile:
                jobs[name] = job
        # Last, since the profiler slows every later call of CUDA.
        for name, job in jobs.items():
            profile(JOBS[name][0], job)
    if wrong:
        sys.exit(f"the devices' answers differ by more than {TOLERANCE:g} in: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
