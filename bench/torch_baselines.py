#!/usr/bin/env python3
"""The reference workloads as a skilled PyTorch user would write them.

    torch_baselines.py [--device cuda|cpu] [--only NAME ...] [--compile]

Prints one JSON line per workload and precision with the median time in milliseconds.
Inputs are random and already on the device. On the CPU the sizes are the smaller set.
With --compile, each workload also runs under torch.compile, and the faster time counts.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

Sizes = dict[str, int]
Rand = Callable[..., Tensor]
Step = Callable[[], object]
Fuse = Callable[[Callable[..., Any]], Callable[..., Any]]

SIZES = {
    "cuda": {
        "kernel_n": 100_000,
        "rkme_n": 1_000_000,
        "points": 8192,
        "domains": 100_000,
        "pair_domains": 10_000,
        "levels": 1_000_000,
    },
    "cpu": {
        "kernel_n": 10_000,
        "rkme_n": 100_000,
        "points": 1024,
        "domains": 10_000,
        "pair_domains": 1_000,
        "levels": 100_000,
    },
}


SHAPES = {"columns": 64, "size": 128, "terms": 10}
PROBES = 8


def rbf(x: Tensor, y: Tensor, gamma: float) -> Tensor:
    exponent = (2 * gamma) * (x @ y.T) - gamma * (x * x).sum(1, keepdim=True) - gamma * (y * y).sum(1)
    return exponent.exp()


def kernel_sum(size: Sizes, rand: Rand, fuse: Fuse) -> Step:
    """a' K(X, Y) b for two sets of points."""
    n, d = size["kernel_n"], size["columns"]
    x, y, a, b = rand(n, d), rand(n, d), rand(n).abs(), rand(n).abs()
    rows = 10_000 if x.is_cuda else 100
    block = fuse(lambda xs, weights: weights @ (rbf(xs, y, 0.5 / d) * b).sum(1))
    return lambda: sum(block(xs, weights) for xs, weights in zip(x.split(rows), a.split(rows), strict=True))


def rkme_step(size: Sizes, rand: Rand, fuse: Fuse) -> Step:
    """The data terms of one reduced-set step, K(Z, X) 1 and K(Z, X) X."""
    d = size["columns"]
    x, z = rand(size["rkme_n"], d), rand(size["size"], d)
    rows = len(x) if x.is_cuda else 5_000

    @fuse
    def block(xs: Tensor) -> tuple[Tensor, Tensor]:
        k = rbf(xs, z, 0.5 / d)
        return k.sum(0), k.T @ xs

    return lambda: [sum(parts) for parts in zip(*(block(xs) for xs in x.split(rows)), strict=True)]


def subspace_iteration(size: Sizes, rand: Rand, fuse: Fuse) -> Step:
    """One W and one V update for 8 components of signed points, rank 16, no Laplacian."""
    n = size["points"]
    z, w, v, weight = rand(8, n, size["columns"]), rand(8, n, 16).abs() / n, rand(8, n, 16), rand(8, n, 1).abs() / n
    gram = z @ z.mT
    k_pos, k_neg = gram.clamp(min=0), (-gram).clamp(min=0)
    del gram

    @fuse
    def step() -> tuple[Tensor, Tensor]:
        s = v.mT @ (weight * v)
        s_pos, s_neg = s.clamp(min=0), (-s).clamp(min=0)
        kw_pos, kw_neg = k_pos @ w, k_neg @ w
        b = z @ (z.mT @ (weight * v))
        p, q = kw_pos @ s_pos + kw_neg @ s_neg, kw_pos @ s_neg + kw_neg @ s_pos
        w_new = w * (b + (b * b + 4 * p * q).sqrt()) / (2 * p)
        basis = z.mT @ w_new
        v_new = v - 0.02 * weight * (v @ (basis.mT @ basis) - z @ basis + v - v.mean(0))
        scale = v_new.abs().amax(1, keepdim=True)
        return w_new * scale, v_new / scale

    return step


def domain_gls(size: Sizes, rand: Rand, fuse: Fuse) -> Step:
    """Per-domain GLS estimates and covariances from 200 raw rows, with p = q."""
    q = size["terms"]
    rows = rand(size["domains"], 200, 2 * q + 1)
    eye = torch.eye(q, dtype=rows.dtype, device=rows.device)

    @fuse
    def step() -> tuple[Tensor, Tensor]:
        gram = rows.mT @ rows
        inner = torch.linalg.cholesky_ex(gram[:, q:-1, q:-1] + eye).L
        half = torch.linalg.solve_triangular(inner, gram[:, q:-1, :], upper=False)
        weighted = gram - half.mT @ half
        factor = torch.linalg.cholesky_ex(weighted[:, :-1, :-1]).L
        identity = torch.eye(2 * q, dtype=rows.dtype, device=rows.device).expand_as(factor)
        inverse_factor = torch.linalg.solve_triangular(factor, identity, upper=False)
        covariance = inverse_factor.mT @ inverse_factor
        return covariance @ weighted[:, :-1, -1:], covariance[:, q:, q:]

    return step


def pair_distances(size: Sizes, rand: Rand, fuse: Fuse) -> Step:
    """Squared standardized differences of the upper triangle of domain pairs."""
    m, q = size["pair_domains"], size["terms"]
    theta, root = rand(m, q), rand(m, q, 2 * q)
    sigma = root @ root.mT
    rows = 200 if theta.is_cuda else 20

    def block(start: int) -> Tensor:
        total = sigma[start : start + rows, None] + sigma[None, start:]
        diff = theta[start : start + rows, None] - theta[None, start:]
        factor = torch.linalg.cholesky_ex(total).L
        return torch.linalg.solve_triangular(factor, diff[..., None], upper=False).square().sum((-1, -2))

    return lambda: [block(start) for start in range(0, m, rows)]


def sparse_product(size: Sizes, rand: Rand, fuse: Fuse) -> Step:
    """The couplings of two crossed factors, ten to a level, times a block of probes."""
    levels = size["levels"]
    block = rand(levels // 2, PROBES)
    starts = torch.arange(0, 10 * levels + 1, 10, dtype=torch.int32, device=block.device)
    items = torch.randint(len(block), (levels, 10), dtype=torch.int32, device=block.device).sort().values
    couplings = torch.sparse_csr_tensor(
        starts, items.flatten(), rand(10 * levels), (levels, len(block)), check_invariants=False
    )
    return lambda: couplings @ block


WORKLOADS = {
    kernel_sum: ("float64", "float32"),
    rkme_step: ("float64", "float32"),
    subspace_iteration: ("float64",),
    domain_gls: ("float64",),
    pair_distances: ("float64",),
    sparse_product: ("float64",),
}


def median_ms(run: Step, device: str) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        run()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[2:])


def times_by_mode(name: str, dtype: str, device: str, sizes: Sizes, compiles: bool) -> dict[str, float]:
    workload = next(each for each in WORKLOADS if each.__name__ == name)
    rand = partial(torch.randn, dtype=getattr(torch, dtype), device=device)
    modes: dict[str, Fuse] = {"eager": lambda f: f, **({"compiled": torch.compile} if compiles else {})}
    # Otherwise a second shape would get slower code that serves all shapes.
    torch.compiler.reset()
    return {mode: round(median_ms(workload(sizes, rand, fuse), device), 3) for mode, fuse in modes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=SIZES, default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    for workload, dtypes in WORKLOADS.items():
        if args.only and workload.__name__ not in args.only:
            continue
        for dtype in dtypes:
            times = times_by_mode(workload.__name__, dtype, args.device, SIZES[args.device] | SHAPES, args.compile)
            row = {"workload": workload.__name__, "dtype": dtype, "device": args.device}
            print(json.dumps({**row, **times, "ms": min(times.values())}), flush=True)


if __name__ == "__main__":
    main()
