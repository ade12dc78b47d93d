"""python_overhead.py [DOMAINS]: a large fit from a pandas frame, beside the library's own time for the same rows.

That time is of `hetra_bench_fit`, which has the rows in memory in the library's layout. Both have the paper's
generator with 100 rows a domain, and take the median of nine runs in turn.
"""

import io
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hetra

PROGRAM = Path(__file__).resolve().parents[1] / "build/bin/hetra_bench_fit"


def main(domains: int) -> None:
    names = [f"{kind}{k}" for kind in "xz" for k in range(10)] + ["y"]
    with subprocess.Popen([PROGRAM, str(domains), "rows"], stdout=subprocess.PIPE) as source:
        assert isinstance(source.stdout, io.BufferedReader)
        rows = np.frombuffer(source.stdout.read()).reshape(-1, len(names))
    frame = pd.DataFrame({name: rows[:, j].copy() for j, name in enumerate(names)})
    frame["domain"] = np.repeat(np.arange(domains), 100)
    del rows

    library, python = [], []
    for _ in range(9):
        library.append(float(subprocess.check_output([PROGRAM, str(domains)])))
        start = time.perf_counter()
        fit = hetra.diffs.fit(
            frame,
            domain="domain",
            response="y",
            global_="x*",
            varying="z*",
            intercept="none",
            context=hetra.Context(progress=False),
        )
        python.append(time.perf_counter() - start)
        print(f"{len(fit.subgroups)} subgroups: C++ {library[-1]:.2f} s, Python {python[-1]:.2f} s")
        del fit
    print(f"The wrapper adds {statistics.median(python) / statistics.median(library) - 1:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
