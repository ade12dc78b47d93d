#!/usr/bin/env python3
"""Whether the subgroup search can be trusted on binomial and Poisson responses, and beside a further factor.

Needs the hetra package. Each table is a simulation, in which an intercept and a slope vary between domains.
"""

import argparse
import warnings
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

import hetra

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True)
class Setting:
    family: str
    rows: int
    centres: tuple[tuple[float, float], ...]
    deviation: float = 0.3
    domains: int = 600
    school_deviation: float = 0
    """Of the effects of schools, which have ten domains each."""

    def simulate(self, seed: int) -> tuple[Any, Any]:
        """The table, with the true part of the predictor that is not the domain's, and each domain's subgroup."""
        rng = np.random.default_rng(seed)
        truth = rng.integers(len(self.centres), size=self.domains)
        own = np.array(self.centres)[truth] + self.deviation * rng.normal(size=(self.domains, 2))
        d = np.repeat(np.arange(self.domains), self.rows)
        t, x = rng.normal(size=(2, d.size))
        rest = 0.5 * x + self.school_deviation * rng.normal(size=self.domains)[d // 10]
        predictor = rest + own[d, 0] + own[d, 1] * t
        if self.family == "binomial":
            y = rng.binomial(1, 1 / (1 + np.exp(-predictor)))
        else:
            y = rng.poisson(np.exp(predictor)) if self.family == "poisson" else rng.normal(predictor)
        coin = rng.integers(2, size=self.domains)[d // 10 if self.school_deviation else d]
        return pd.DataFrame({"d": d, "school": d // 10, "t": t, "x": x, "y": y, "rest": rest, "coin": coin}), truth

    def fit(self, table: Any, terms: str = "x + t") -> hetra.diffs.Fit:
        formula = f"y ~ {terms} + (t | d)" + (" + (1 | school)" if self.school_deviation else "")
        return hetra.diffs.fit(table, formula, family=self.family)

    def oracle(self, table: Any) -> Any:
        """Each domain's most probable subgroup at the true parameters, by Gauss-Hermite quadrature."""
        y, t, rest = (table[name].to_numpy().reshape(self.domains, -1) for name in ("y", "t", "rest"))
        totals = np.full((len(self.centres), self.domains), -np.inf)
        for total, (intercept, slope) in zip(totals, self.centres, strict=True):
            for i, j in np.ndindex(NODES.size, NODES.size):
                eta = rest + intercept + self.deviation * NODES[i] + (slope + self.deviation * NODES[j]) * t
                cumulant = {"binomial": np.logaddexp(0, eta), "poisson": np.exp(eta), "gaussian": eta**2 / 2}
                own = (y * eta - cumulant[self.family]).sum(axis=1) + np.log(NODE_WEIGHTS[i] * NODE_WEIGHTS[j])
                total[:] = np.logaddexp(total, own)
        return totals.argmax(axis=0)


def misassigned(found: Any, truth: Any) -> float:
    counts = pd.crosstab(found, truth).to_numpy()
    counts = np.pad(counts, [(0, max(counts.shape) - side) for side in counts.shape])
    return float(
        100 - 100 * max(counts[list(order)].trace() for order in permutations(range(len(counts)))) / len(truth)
    )


THREE = ((-1.2, 1.0), (1.2, 1.0), (0.0, -1.0))
SUBGROUPS = [
    Setting("binomial", 50, THREE),
    Setting("binomial", 25, THREE),
    Setting("binomial", 200, ((-1.0, 0.5), (0.5, 0.5))),
    Setting("binomial", 50, THREE, school_deviation=0.5),
    Setting("poisson", 20, ((0.0, 0.5), (1.5, 0.5), (0.7, -0.7))),
    Setting("poisson", 6, ((-0.5, 0.5), (1.5, 0.5), (0.5, -1.0))),
    Setting("poisson", 20, ((0.0, 0.5), (1.5, 0.5), (0.7, -0.7)), school_deviation=0.5),
    Setting("gaussian", 10, THREE, school_deviation=1),
]
NOTHING = [
    Setting(family, rows, ((mean, 0.5),), deviation, domains=1000)
    for family, means in (("binomial", (0.0, -3.0)), ("poisson", (1.0, -2.0)))
    for mean in means
    for rows, deviation in ((3, 2.0), (8, 3.0 if family == "binomial" else 1.5), (8, 1.0), (50, 1.0))
]
OVERLAPPING = [
    Setting("binomial", 40, ((-0.9, 0.5), (0.9, 0.5)), domains=400),
    Setting("poisson", 10, ((0.2, 0.3), (1.5, 0.3)), domains=400),
    Setting("gaussian", 10, ((-0.8, 0.5), (0.8, 0.5)), domains=400, school_deviation=0.5),
]


def recovery(setting: Setting, seed: int) -> dict[str, float]:
    table, truth = setting.simulate(seed)
    fit = setting.fit(table)
    return {
        "right count": len(fit.subgroups) == len(setting.centres),
        "misassigned %": misassigned(fit.domains["subgroup"].to_numpy(), truth),
        "oracle %": misassigned(setting.oracle(table), truth),
    }


def nothing(setting: Setting, seed: int) -> dict[str, float]:
    return {"one subgroup": len(setting.fit(setting.simulate(seed)[0]).subgroups) == 1}


def placebo(setting: Setting, seed: int) -> dict[str, float]:
    fit = setting.fit(setting.simulate(seed)[0], "x + t + coin")
    estimate, error = fit.global_.loc["coin"]
    return {"significant": abs(estimate) > 1.96 * error, "subgroups": len(fit.subgroups)}


def main() -> None:
    measures = {"recovery": (recovery, SUBGROUPS), "nothing": (nothing, NOTHING), "placebo": (placebo, OVERLAPPING)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    measure, settings = measures[arguments.measure]
    for setting in settings:
        means = pd.DataFrame(measure(setting, seed) for seed in range(arguments.repeats)).mean()
        print(setting, means.round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
