#!/usr/bin/env python3
"""Whether the bootstrap's intervals cover, and its tests keep their level. Needs the hetra package."""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd

import hetra

# The family, the domains, the rows of each, and whether the slope varies.
DESIGNS = [
    ("gaussian", 8, 10, False),
    ("gaussian", 20, 10, True),
    ("gaussian", 60, 10, True),
    ("binomial", 30, 15, False),
    ("poisson", 30, 8, False),
    ("negative-binomial", 30, 10, False),
]
TRUTH = {
    "x": 0.3,
    "w": 0.4,
    "var_(Intercept)|a": 0.64,
    "var_x|a": 0.25,
    "cor_x.(Intercept)|a": 0.3,
    "var_Residual": 1,
    "dispersion": 3,
}


def simulated(rng: Any, family: str, domains: int, rows: int, has_slopes: bool, spread: float = 1) -> Any:
    """x differs between rows, and w between domains."""
    a = np.repeat(np.arange(domains), rows)
    x, w = rng.normal(size=a.size), a % 2
    effects = spread * rng.multivariate_normal([0, 0], [[0.64, 0.12], [0.12, 0.25]], domains)[a]
    mean = 0.2 + (TRUTH["x"] + has_slopes * effects[:, 1]) * x + TRUTH["w"] * w + effects[:, 0]
    y = {
        "gaussian": rng.normal(mean),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-mean))),
        "poisson": rng.poisson(np.exp(mean)),
        "negative-binomial": rng.negative_binomial(3, 3 / (3 + np.exp(mean))),
    }[family]
    return pd.DataFrame({"y": y, "x": x, "w": w, "a": a})


def coverage(rng: Any, repeats: int, replicates: int) -> None:
    print("| Response | Domains | Rows of each | " + " | ".join(TRUTH) + " | Refused |")
    for family, domains, rows, has_slopes in DESIGNS:
        formula, covered = f"y ~ x + w + ({'x' if has_slopes else 1} | a)", []
        for seed in range(repeats):
            table = simulated(rng, family, domains, rows, has_slopes)
            try:
                fit = hetra.diffs.fit(table, formula, family=family, max_subgroups=1, bootstrap=replicates, seed=seed)
            except hetra.DataError:  # as when Poisson counts look overdispersed by chance
                continue
            assert fit.bootstrap is not None
            found = fit.bootstrap.reindex(list(TRUTH))
            covered.append(
                ((found.lower <= pd.Series(TRUTH)) & (pd.Series(TRUTH) <= found.upper)).where(found.lower.notna())
            )
        shares = pd.DataFrame(covered).astype(float).mean()
        cells = ["" if np.isnan(share) else f"{100 * share:.1f}" for share in shares]
        print(f"| {family} | {domains} | {rows} | " + " | ".join(cells) + f" | {repeats - len(covered)} |", flush=True)


def level(rng: Any, repeats: int, replicates: int) -> None:
    print("| The larger model adds | Response | Domains | Chi-square, % | Bootstrap, % |")
    for added, family, domains, spread, smaller, larger in [
        ("A term of the domains", "gaussian", 8, 1, "y ~ x + w + (1 | a)", "y ~ x + w + coin + (1 | a)"),
        ("A term of the domains", "binomial", 12, 1, "y ~ x + w + (1 | a)", "y ~ x + w + coin + (1 | a)"),
        ("A variance", "gaussian", 20, 0, "y ~ x + w", "y ~ x + w + (1 | a)"),
        ("A varying slope", "gaussian", 20, 1, "y ~ x + w + (1 | a)", "y ~ x + w + (x | a)"),
    ]:
        p_values = []
        for seed in range(repeats):
            table = simulated(rng, family, domains, 10, False, spread).assign(coin=lambda own: own.a // 2 % 2)
            fits = [
                hetra.diffs.fit(table, each, family=family, likelihood="ml", max_subgroups=1)
                for each in (smaller, larger)
            ]
            if all(fit.converged for fit in fits):
                tests = (
                    hetra.diffs.likelihood_ratio_test(*fits, bootstrap=count, seed=seed) for count in (0, replicates)
                )
                p_values.append([test.p_value for test in tests])
        shares = 100 * (np.array(p_values) <= 0.05).mean(axis=0)
        print(f"| {added} | {family} | {domains} | {shares[0]:.1f} | {shares[1]:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "level"])
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--replicates", type=int, default=399)
    args = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    {"coverage": coverage, "level": level}[args.part](np.random.default_rng(0), args.repeats, args.replicates)


if __name__ == "__main__":
    main()
