#!/usr/bin/env python3
"""Whether the default DiffS fit can be trusted, on real panels and on simulations. Needs the hetra package.

FOLDER has a NAME.csv.gz for each panel, in which a domain's rows are in the order of their times. Its panels.json gives
each name its "domain", "response", "time" (or null), and lists of "global" and "varying" columns.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hetra

Roles = dict[str, Any]
PLAIN: Roles = {"max_subgroups": 1, "covariance": "unstructured"}
SIMULATED: Roles = {"domain": "d", "response": "y", "global_": ["x"], "varying": ["t"]}


def read_panels(folder: Path) -> Iterator[tuple[str, Any, Roles, str | None]]:
    for name, given in json.loads((folder / "panels.json").read_text()).items():
        roles = {key: given[key] for key in ("domain", "response", "varying")} | {"global_": given["global"]}
        yield name, pd.read_csv(folder / f"{name}.csv.gz"), roles, given["time"]


def error_and_coverage(table: Any, held: Any, roles: Roles) -> tuple[float, float]:
    found = hetra.diffs.fit(table[~held], **roles).predict(table[held])
    truth = table.loc[held, roles["response"]]
    return ((found["prediction"] - truth) ** 2).mean(), truth.between(found["lower"], found["upper"]).mean()


def held_out(arguments: argparse.Namespace) -> Any:
    """The error over the plain mixed model's, on a random quarter of the rows and on each domain's last fifth."""
    results = []
    for name, table, roles, time in read_panels(arguments.folder):
        domains = table[roles["domain"]]
        splits = []
        for seed in range(arguments.seed, arguments.seed + 3):
            shuffled = table.sample(frac=1, random_state=seed)
            may_go = shuffled[roles["domain"]].duplicated()
            splits.append(("random", (may_go & (np.arange(len(table)) >= 0.75 * len(table))).sort_index()))
        if time:
            rows = domains.map(domains.value_counts())
            from_end = table.groupby(domains).cumcount(ascending=False)
            splits.append(("last", (rows >= 3) & (from_end < (rows + 2) // 5)))
        for split, held in splits:
            plain, _ = error_and_coverage(table, held, roles | PLAIN)
            for fit, options in {"default": {}, **({"time": {"time": time}} if time else {})}.items():
                error, coverage = error_and_coverage(table, held, roles | options)
                results.append(
                    {"panel": name, "fit": fit, "split": split, "ratio": error / plain, "coverage": coverage}
                )
    cells = pd.DataFrame(results).groupby(["panel", "fit", "split"]).mean().unstack(["fit", "split"])
    cells.loc["mean"] = pd.concat(
        {"ratio": np.exp(np.log(cells["ratio"]).mean()), "coverage": cells["coverage"].mean()}
    )
    return cells


def simulate(random: Any, effects: Any, noise: Any) -> Any:
    """`effects` has each domain's intercept and slope on t, and `noise` a row for each domain."""
    t = np.broadcast_to(np.linspace(-1.5, 1.5, noise.shape[1]), noise.shape)
    x = random.normal(size=noise.shape)
    y = x + effects[:, :1] + effects[:, 1:] * t + noise
    return pd.DataFrame({"d": np.indices(noise.shape)[0].ravel(), "t": t.ravel(), "x": x.ravel(), "y": y.ravel()})


Draw = Callable[[Any, tuple[int, int]], Any]
EFFECTS: dict[str, Draw] = {
    "normal": lambda random, shape: random.normal(size=shape),
    "t(3)": lambda random, shape: random.normal(size=shape) / random.chisquare(3, (shape[0], 1)) ** 0.5,
    "skewed": lambda random, shape: (random.gamma(2, size=shape) - 2) / 2**0.5,
    "uniform": lambda random, shape: random.uniform(-(3**0.5), 3**0.5, shape),
    "correlated": lambda random, shape: random.multivariate_normal([0, 0], [[1, 0.97], [0.97, 1]], shape[0]),
}
NOISES: dict[str, Draw] = {
    "t(3)": lambda random, shape: random.standard_t(3, shape) / 3**0.5,
    "unequal": lambda random, shape: random.normal(size=shape) * random.lognormal(0, 0.7, (shape[0], 1)),
    "wild": lambda random, shape: random.normal(size=shape) * np.where(random.random(shape) < 0.01, 10, 1),
}


def counts(arguments: argparse.Namespace) -> Any:
    """The share of simulations, of 400 domains with 10 rows, in which the fit finds the true 1 or 4 subgroups."""
    normal = EFFECTS["normal"]
    kinds = {f"{name} effects": (draw, normal) for name, draw in EFFECTS.items()}
    kinds |= {f"{name} noise": (normal, draw) for name, draw in NOISES.items()}
    random = np.random.default_rng(arguments.seed)
    right = pd.DataFrame(0.0, list(kinds), [1, 4])
    for kind, (effects, noise) in kinds.items():
        for count in right.columns:
            subgroup = np.arange(400) % count
            centres = 7 * np.c_[subgroup % 2, subgroup // 2]
            for _ in range(arguments.repeats):
                table = simulate(random, (centres + effects(random, (400, 2))) * [1, 0.5], noise(random, (400, 10)))
                right.loc[kind, count] += len(hetra.diffs.fit(table, **SIMULATED).subgroups) == count
    return right / arguments.repeats


def nulls(arguments: argparse.Namespace) -> Any:
    """The share of simulations without subgroups in which the fit adopts some, by the number of domains."""
    random = np.random.default_rng(arguments.seed)
    shares = {}
    for kind in ("normal", "uniform"):
        for varying in ([], ["t"]):
            for domains in (12, 24, 60, 200):
                roles: Roles = SIMULATED | {"varying": varying}
                adopted = 0
                for _ in range(arguments.repeats):
                    effects = EFFECTS[kind](random, (domains, 2)) * [3, 1.5 * len(varying)]
                    table = simulate(random, effects, random.normal(size=(domains, 10)))
                    adopted += len(hetra.diffs.fit(table, **roles).subgroups) > 1
                shares[kind, "with a slope" if varying else "an intercept", domains] = adopted / arguments.repeats
    return pd.Series(shares).unstack()


def placebo(arguments: argparse.Namespace) -> Any:
    """How often a coin flip for each domain has a t value past 1.96. It should be 5% of the time."""
    random = np.random.default_rng(arguments.seed)

    def is_significant(table: Any, roles: Roles) -> bool:
        codes, names = pd.factorize(table[roles["domain"]])
        flipped = table.assign(coin=random.integers(2, size=len(names))[codes])
        with_coin: Roles = roles | {"global_": [*roles["global_"], "coin"]}
        coin = hetra.diffs.fit(flipped, **with_coin).global_.loc["coin"]
        return bool(abs(coin["estimate"] / coin["std_error"]) > 1.96)

    def overlapping() -> Any:
        effects = random.normal(size=(500, 2)) * [1, 0.3] + np.outer(random.integers(2, size=500), [3.5, 0])
        return simulate(random, effects, random.normal(size=(500, 6)))

    repeats = range(arguments.repeats)
    shares = {"overlapping subgroups": np.mean([is_significant(overlapping(), SIMULATED) for _ in repeats])}
    for name, table, roles, _ in read_panels(arguments.folder):
        shares[name] = np.mean([is_significant(table, roles) for _ in repeats])
    return pd.Series(shares)


def thin(arguments: argparse.Namespace) -> Any:
    """The error over the plain model's where subgroups are real: 900 domains in three, with few rows each."""
    random = np.random.default_rng(arguments.seed)
    results = []
    for rows in (2, 3, 5, 10, 30):
        for _ in range(arguments.repeats):
            effects = np.array([[-2, -2], [2, 2], [2, -2]])[np.arange(900) % 3] + random.normal(0, 0.2, (900, 2))
            table = simulate(random, effects, random.normal(size=(900, rows + 10)))
            held = table.sample(frac=1, random_state=random).groupby("d").cumcount().sort_index() >= rows
            error, coverage = error_and_coverage(table, held, SIMULATED)
            plain, _ = error_and_coverage(table, held, SIMULATED | PLAIN)
            results.append({"rows": rows, "ratio": error / plain, "coverage": coverage})
    return pd.DataFrame(results).groupby("rows").mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    measurements = parser.add_subparsers(required=True)
    for measure, repeats in {held_out: 0, counts: 20, nulls: 500, placebo: 200, thin: 5}.items():
        command = measurements.add_parser(
            measure.__name__.replace("_", "-"), help=str(measure.__doc__).replace("%", "%%")
        )
        command.set_defaults(measure=measure)
        command.add_argument("--seed", type=int, default=0)
        if measure in (held_out, placebo):
            command.add_argument("folder", type=Path, metavar="FOLDER")
        if repeats:
            command.add_argument("--repeats", type=int, default=repeats)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    print(arguments.measure(arguments).round(3).to_string())


if __name__ == "__main__":
    main()
