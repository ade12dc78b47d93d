"""Runs commands, and reports repeated measurements as a median with its range."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Run:
    seconds: float
    mebibytes: float
    """The peak of resident memory."""
    printed: str


def run(command: Sequence[str | Path], folder: Path, cores: int | None = None) -> Run:
    """With `cores`, the process may use only so many, however many threads it starts."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, stdout=output, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = status
        if status != 0:
            raise SystemExit(f"this failed: {' '.join(map(str, command))}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    middle = figure(statistics.median(values))
    return middle if len(values) == 1 else f"{middle} ({figure(min(values))} to {figure(max(values))})"


def ratio(firsts: Sequence[float], seconds: Sequence[float]) -> str:
    return figure(statistics.median(firsts) / statistics.median(seconds))
