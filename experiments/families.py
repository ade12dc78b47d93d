#!/usr/bin/env python3
"""Whether the subgroup search can be trusted in each family, and whether overdispersed fits' tests keep their level.

Needs the hetra package. Each table is a simulation, in which an intercept and a slope vary between domains.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import hetra

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
THRESHOLDS = np.array([-np.inf, -1.5, 0, 1.5, np.inf])


@dataclass(frozen=True)
class Response:
    """A distribution at the predictor eta and the input x, with the options that fit it."""

    options: dict[str, Any]
    draw: Callable[[Any, Any, Any], Any]
    log_density: Callable[[Any, Any, Any], Any]

    @staticmethod
    def of(options: dict[str, Any], law: Callable[[Any, Any], Any]) -> "Response":
        def log_density(y: Any, eta: Any, x: Any) -> Any:
            frozen = law(eta, x)
            return frozen.logpmf(y) if isinstance(frozen.dist, stats.rv_discrete) else frozen.logpdf(y)

        return Response(options, lambda rng, eta, x: law(eta, x).rvs(random_state=rng), log_density)


RESPONSES = {
    "gaussian": Response.of({}, lambda eta, _: stats.norm(eta)),
    "unequal noise": Response.of({"dispersion": "~ x"}, lambda eta, x: stats.norm(eta, np.exp(x / 2))),
    "binomial": Response.of({"family": "binomial"}, lambda eta, _: stats.bernoulli(special.expit(eta))),
    "probit": Response.of({"family": "binomial", "link": "probit"}, lambda eta, _: stats.bernoulli(special.ndtr(eta))),
    "poisson": Response.of({"family": "poisson"}, lambda eta, _: stats.poisson(np.exp(eta))),
    "negative binomial": Response.of(
        {"family": "negative-binomial"}, lambda eta, _: stats.nbinom(2, 2 / (2 + np.exp(eta)))
    ),
    "gamma": Response.of({"family": "gamma"}, lambda eta, _: stats.gamma(2, scale=np.exp(eta) / 2)),
    "inflated": Response(
        {"family": "poisson", "zero": "~ 1"},
        lambda rng, eta, _: rng.poisson(np.exp(eta)) * (rng.random(eta.size) < 0.7),
        lambda y, eta, _: np.logaddexp(
            np.log(0.7) + stats.poisson.logpmf(y, np.exp(eta)), np.where(y == 0, np.log(0.3), -np.inf)
        ),
    ),
    "ordinal": Response(
        {"family": "ordinal"},
        lambda rng, eta, _: np.digitize(rng.logistic(eta), THRESHOLDS),
        lambda y, eta, _: np.log(special.expit(THRESHOLDS[y] - eta) - special.expit(THRESHOLDS[y - 1] - eta)),
    ),
}


@dataclass(frozen=True)
class Setting:
    response: str
    rows: int
    centres: tuple[tuple[float, float], ...]
    deviation: float = 0.3
    domains: int = 600
    school_deviation: float = 0
    """Of the effects of schools, which have ten domains each."""
    fitted_as: str = ""
    """Another response, for a fit of the wrong family."""

    def simulate(self, seed: int) -> tuple[Any, Any]:
        """The table, with the true part of the predictor that is not the domain's, and each domain's subgroup."""
        rng = np.random.default_rng(seed)
        truth = rng.integers(len(self.centres), size=self.domains)
        own = np.array(self.centres)[truth] + self.deviation * rng.normal(size=(self.domains, 2))
        d = np.repeat(np.arange(self.domains), self.rows)
        t, x = rng.normal(size=(2, d.size))
        rest = 0.5 * x + self.school_deviation * rng.normal(size=self.domains)[d // 10]
        predictor = rest + own[d, 0] + own[d, 1] * t
        y = RESPONSES[self.response].draw(rng, predictor, x)
        coin = rng.integers(2, size=self.domains)[d // 10 if self.school_deviation else d]
        return pd.DataFrame({"d": d, "school": d // 10, "t": t, "x": x, "y": y, "rest": rest, "coin": coin}), truth

    def fit(self, table: Any, terms: str = "x + t") -> hetra.diffs.Fit:
        formula = f"y ~ {terms} + (t | d)" + (" + (1 | school)" if self.school_deviation else "")
        return hetra.diffs.fit(table, formula, **RESPONSES[self.fitted_as or self.response].options)

    def oracle(self, table: Any) -> Any:
        """Each domain's most probable subgroup at the true parameters, by Gauss-Hermite quadrature."""
        y, t, x, rest = (table[name].to_numpy().reshape(self.domains, -1) for name in ("y", "t", "x", "rest"))
        totals = np.full((len(self.centres), self.domains), -np.inf)
        for total, (intercept, slope) in zip(totals, self.centres, strict=True):
            for i, j in np.ndindex(NODES.size, NODES.size):
                eta = rest + intercept + self.deviation * NODES[i] + (slope + self.deviation * NODES[j]) * t
                own = RESPONSES[self.response].log_density(y, eta, x).sum(axis=1)
                total[:] = np.logaddexp(total, own + np.log(NODE_WEIGHTS[i] * NODE_WEIGHTS[j]))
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
    *(
        Setting(response, 20, THREE)
        for response in ("unequal noise", "probit", "negative binomial", "gamma", "ordinal")
    ),
    Setting("inflated", 30, THREE),
]
NOTHING = [
    Setting(family, rows, ((mean, 0.5),), deviation, domains=1000)
    for family, means in (("binomial", (0.0, -3.0)), ("poisson", (1.0, -2.0)))
    for mean in means
    for rows, deviation in ((3, 2.0), (8, 3.0 if family == "binomial" else 1.5), (8, 1.0), (50, 1.0))
] + [
    Setting(response, rows, ((mean, 0.5),), deviation, fitted_as=fitted_as)
    for response, fitted_as in [
        *((name, "") for name in ("unequal noise", "probit", "negative binomial", "gamma", "inflated", "ordinal")),
        ("negative binomial", "poisson"),
        ("inflated", "poisson"),
    ]
    for mean, rows, deviation in ((-1.0, 4, 1.5), (2.5, 4, 0.5), (1.0, 20, 1.0))
]
OVERLAPPING = [
    Setting("binomial", 40, ((-0.9, 0.5), (0.9, 0.5)), domains=400),
    Setting("poisson", 10, ((0.2, 0.3), (1.5, 0.3)), domains=400),
    Setting("gaussian", 10, ((-0.8, 0.5), (0.8, 0.5)), domains=400, school_deviation=0.5),
]


@dataclass(frozen=True)
class Excess:
    """Rows that vary more than their family allows, in domains whose intercepts vary."""

    kind: str
    domains: int
    rows: int
    intercept: float

    def draw(self, rng: Any, eta: Any) -> Any:
        mean, chance = np.exp(eta), special.expit(eta)
        draws = {
            "none": lambda: rng.poisson(mean),
            "quadratic": lambda: rng.negative_binomial(1.5, 1.5 / (1.5 + mean)),
            "linear": lambda: rng.negative_binomial(mean / 3, 1 / 4),
            "zeros": lambda: rng.poisson(mean) * (rng.random(eta.size) < 0.7),
            "beta-binomial": lambda: rng.binomial(30, rng.beta(5 * chance, 5 * (1 - chance))),
        }
        return draws[self.kind]()


EXCESSES = [
    Excess(kind, domains, rows, intercept)
    for kind in ("none", "quadratic", "linear", "zeros", "beta-binomial")
    for domains, rows, intercept in ((100, 4, 2.0), (40, 20, 0.0))
]


def level(setting: Excess, seed: int) -> dict[str, float]:
    """Whether two terms without an effect are significant at 5%: one of the rows, and one of the domains."""
    rng = np.random.default_rng(seed)
    d = np.repeat(np.arange(setting.domains), setting.rows)
    x, within = rng.normal(size=(2, d.size))
    y = setting.draw(rng, setting.intercept + 0.5 * x + 0.5 * rng.normal(size=setting.domains)[d])
    table = {"d": d, "x": x, "within": within, "between": d % 2, "y": y}
    response, family = ("cbind(y, 30 - y)", "binomial") if setting.kind == "beta-binomial" else ("y", "poisson")
    terms = hetra.diffs.fit(table, f"{response} ~ x + within + between + (1 | d)", family=family).coefficients.loc[
        "all"
    ]
    found = {term: terms.loc[term, "p_value"] < 0.05 for term in ("within", "between")}
    return found | {"unadjusted": abs(terms.loc["within", "estimate"]) > 1.96 * terms.loc["within", "std_error"]}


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
    measures: dict[str, tuple[Callable[[Any, int], dict[str, float]], list[Any]]] = {
        "recovery": (recovery, SUBGROUPS),
        "nothing": (nothing, NOTHING),
        "placebo": (placebo, OVERLAPPING),
        "level": (level, EXCESSES),
    }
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
