#!/usr/bin/env python3
"""Times hetra and PyTorch side by side, and prints the table of docs/performance.md. Needs torch and numpy.

The floor is the time that a workload's multiply-adds take at the rate of a large matrix product, or that its bytes
take at the rate of a long sum, whichever is longer. Both rates are measured here. Exponentials count as free.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
import torch_baselines
from timing import spread

Result = dict[str, Any]


def run_hetra(program: Path, *flags: str) -> str:
    done = subprocess.run([program, "--sweep", *flags], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout


def time_hetra(program: Path, name: str) -> Result:
    flags = [f"--benchmark_filter=^{name}$", "--benchmark_repetitions=5", "--benchmark_min_time=0.1"]
    results: list[Result] = json.loads(run_hetra(program, *flags, "--benchmark_format=json"))["benchmarks"]
    return next(result for result in results if result.get("aggregate_name") == "median")


def rates_per_ms(device: str) -> dict[str, float]:
    """Multiply-adds in each type, and bytes."""

    def best(work: float, step: torch_baselines.Step) -> float:
        return work / min(torch_baselines.median_ms(step, device) for _ in range(3))

    def product_rate(dtype: str) -> float:
        side = 8192 if device == "cuda" else 1920
        square = torch.randn(side, side, dtype=getattr(torch, dtype), device=device)
        out = torch.empty_like(square)
        rate = best(side**3, lambda: torch.mm(square, square, out=out))
        if device == "cuda":
            return rate
        # Which of the two libraries' BLAS is the faster depends on the make of processor.
        return max(rate, best(side**3, lambda: torch.from_numpy(square.numpy() @ square.numpy())))

    rates = {dtype: product_rate(dtype) for dtype in ("float64", "float32")}
    if device == "cuda":
        # Three TF32 products make one in float32. The baselines must not use TF32.
        torch.set_float32_matmul_precision("high")
        rates["float32"] = max(rates["float32"], product_rate("float32") / 3)
        torch.set_float32_matmul_precision("highest")
    values = torch.ones(2**29 if device == "cuda" else 2**26, dtype=torch.float64, device=device)
    return rates | {"bytes": best(values.nbytes, values.sum)}


def table_row(name: str, rates: dict[str, float], args: argparse.Namespace) -> str:
    workload, dtype, *shape, device = name.split("/")
    ours, theirs = [], []
    for _ in range(args.rounds):
        result = time_hetra(args.program, name)
        sizes = {
            key: int(result[key]) for key in torch_baselines.SIZES[device] | torch_baselines.SHAPES if key in result
        }
        ours.append(result["real_time"])
        theirs.append(min(torch_baselines.times_by_mode(workload, dtype, device, sizes, not args.eager).values()))
    ms, baseline = statistics.median(ours), statistics.median(theirs)
    floor = max(result["multiply_adds"] / rates[dtype], result["bytes"] / rates["bytes"])
    cells = [" ".join([f"`{workload}`", dtype, *shape]), spread(ours), spread(theirs), f"{baseline / ms:.2f}"]
    return "| " + " | ".join([*cells, f"{floor:.3g}", f"{floor / ms:.0%}", f"{result['error']:.0e}"]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/hetra_bench")
    parser.add_argument("--sweep", action="store_true", help="the shapes around the reference ones, in their place")
    parser.add_argument("--only", default="", help="the workloads whose names contain this")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N", help="turns for each side")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile, which is slow to start")
    args = parser.parse_args()
    if not args.program.exists():
        parser.error(f"{args.program} is not there; run scripts/test, or give --program")
    names = [
        name
        for name in run_hetra(args.program, "--benchmark_list_tests").split()
        if name.endswith(f"/{args.device}") and (":" in name) == args.sweep and args.only in name
    ]
    if not names:
        parser.error(f"hetra_bench has no such workload on {args.device}")
    rates = rates_per_ms(args.device)
    hardware = torch.cuda.get_device_name() if args.device == "cuda" else f"{torch.get_num_threads()} threads"
    print(
        f"{hardware}, PyTorch {torch.__version__}: {rates['float64'] / 5e5:.0f} GFLOP/s in float64, "
        f"{rates['float32'] / 5e5:.0f} in float32, {rates['bytes'] / 1e6:.0f} GB/s\n"
    )
    print(
        "| Workload | hetra, ms | PyTorch, ms | Ratio | Floor, ms | Share of the floor | Error |\n" + "|---" * 7 + "|"
    )
    for name in names:
        print(table_row(name, rates, args), flush=True)


if __name__ == "__main__":
    main()
