"""Seeded jobs through Python, with their inputs made beforehand, for gpu_share.py and busy_machine.py."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hetra
import tables

Job = Callable[[hetra.Context], Any]
TERMS = {"domain": "domain", "response": "y", "global_": "x*", "varying": "z*", "intercept": "none"}
warnings.simplefilter("ignore", hetra.Note)


def subgroups(domains: int, rows: int = 100, terms: int = 10) -> Any:
    """Five subgroups, with so many global and as many varying terms."""
    draw = tables.random
    domain = np.repeat(np.arange(domains), rows)
    x, z = draw.normal(size=(2, terms, domain.size))
    effects = 3 * draw.normal(size=(terms, 5))[:, draw.integers(5, size=domains)] + draw.normal(size=(terms, domains))
    y = x.sum(axis=0) + sum(z[k] * effects[k, domain] for k in range(terms)) + draw.normal(size=domain.size)
    columns = {f"{name}{k}": values[k] for name, values in (("x", x), ("z", z)) for k in range(terms)}
    return pd.DataFrame({"domain": domain, "y": y} | columns)


def fit(table: Any, **options: Any) -> Job:
    return lambda context: hetra.diffs.fit(table, context=context, **options)


def from_csv(folder: Path, scale: float) -> Job:
    subgroups(int(10_000 * scale)).round(4).to_csv(folder / "table.csv", index=False)
    return fit(folder / "table.csv", **TERMS)


def in_memory(_: Path, scale: float, **options: Any) -> Job:
    return fit(subgroups(int(100_000 * scale)), **TERMS, **options)


def binomial(_: Path, scale: float, **options: Any) -> Job:
    table = tables.mixed("binomial", int(500_000 * scale), int(10_000 * scale))
    return fit(table, formula="y ~ x + w + (1 | a)", family="binomial", **options)


def poisson(_: Path, scale: float) -> Job:
    table = tables.mixed("poisson", int(200_000 * scale), int(10_000 * scale), slope=0.3)
    return fit(table, formula="y ~ x + w + (x | a)", family="poisson")


def other_family(_: Path, scale: float, family: str, rows_each: int = 40) -> Job:
    table = tables.mixed(family, int(400_000 * scale), int(400_000 * scale) // rows_each)
    return fit(table, formula="y ~ x + w + (1 | a)", family=family, max_subgroups=1)


def extra_zeros(_: Path, scale: float) -> Job:
    table = tables.mixed("poisson", int(400_000 * scale), int(10_000 * scale))
    table["y"] *= tables.random.random(len(table)) > 0.3
    return fit(table, formula="y ~ x + w + (1 | a)", family="poisson", zero="~ w", max_subgroups=1)


def krylov(_: Path, scale: float) -> Job:
    table = tables.mixed("gaussian", int(1_000_000 * scale), int(50_000 * scale), int(20_000 * scale))
    return fit(table, formula="y ~ x + w + (1 | a) + (1 | b)", solver="krylov", max_subgroups=1)


def crossed(_: Path, scale: float, **options: Any) -> Job:
    table = tables.mixed("gaussian", int(100_000 * scale), int(10_000 * scale), int(2000 * scale))
    return fit(table, formula="y ~ x + w + (1 | a) + (1 | b)", **options)


def few_levels(_: Path, scale: float) -> Job:
    table = tables.mixed("binomial", int(2_000_000 * scale), 30, slope=0.3)
    return fit(table, formula="y ~ x + w + (x | a)", family="binomial", max_subgroups=1)


def unequal(_: Path, scale: float) -> Job:
    table = tables.mixed("gaussian", int(1_000_000 * scale), int(20_000 * scale), int(3000 * scale), 12, skew=2)
    return fit(table, formula="y ~ x + w + (1 | a) + (1 | b) + (1 | c)", max_subgroups=1)


def many_responses(_: Path, scale: float, family: str, rows: int, count: int) -> Job:
    table = tables.responses(family, max(200, int(rows * scale**0.5)), max(4, int(count * scale**0.5)))
    return lambda context: hetra.diffs.fit_each(
        table, "y ~ x + w + (1 | a)", responses="y*", family=family, context=context
    )


def voxels(_: Path, scale: float) -> Job:
    """In single precision, which takes 8 GB. The responses' noise is cut from one long series."""
    rows, count = max(200, int(100_000 * scale)), max(4, int(20_000 * scale))
    design, noise = tables.responses("gaussian", rows, 0), tables.random.normal(size=rows + count)
    values, subject = np.empty((count, rows), "float32"), design.a.astype(int).to_numpy()
    for k, own in enumerate(values):
        own[:] = noise[k : k + rows] + tables.random.normal(0, 0.5, 40)[subject]
    return lambda context: hetra.diffs.fit_each(design, "y ~ x + w + (1 | a)", responses=values.T, context=context)


def bootstrap(_: Path, scale: float, family: str, rows: int, replicates: int) -> Job:
    table = tables.mixed(family, max(200, int(rows * scale**0.5)), max(10, int(200 * scale**0.5)), slope=0.3)
    count = max(4, int(replicates * scale**0.5))
    return fit(table, formula="y ~ x + w + (x | a)", family=family, max_subgroups=1, bootstrap=count)


def specification(_: Path, scale: float) -> Job:
    rows = np.ascontiguousarray(tables.clusters(int(500_000 * scale)))
    return lambda context: hetra.spec.create(rows, context=context)


def subspace(_: Path, scale: float) -> Job:
    def task(number: int) -> Any:
        """About a centre of its own, in two thirds of 63 columns."""
        rows = 2 * np.random.default_rng(number).normal(size=63) + tables.random.normal(size=(500, 63))
        return pd.DataFrame(rows).add_prefix("c").iloc[:, np.arange(63) // 21 != number % 3]

    market = hetra.Market.from_bytes()
    for number in range(max(3, int(90 * scale))):
        table = task(number)
        model = hetra.train(table.assign(label=table.index % 2), target="label", model="linear-svm")
        market.add(str(number), model, hetra.spec.create(table))
    stored, user_spec = market.to_bytes(), hetra.spec.create(task(0))
    # A market keeps its subspace, so each search gets a fresh copy.
    return lambda context: hetra.Market.from_bytes(stored, context=context).search(user_spec, method="subspace")


# For each name, the job's title, and what makes it in a folder at a multiple of that size.
JOBS: dict[str, tuple[str, Callable[[Path, float], Job]]] = {
    "csv": ("Gaussian, 10,000 domains from CSV", from_csv),
    "gaussian": ("Gaussian, 100,000 domains, no search", partial(in_memory, max_subgroups=1)),
    "gaussian-search": ("Gaussian, 100,000 domains", in_memory),
    "binomial": ("Binomial, 500,000 rows, no search", partial(binomial, max_subgroups=1)),
    "binomial-search": ("Binomial, 500,000 rows", binomial),
    "poisson": ("Poisson, 200,000 rows", poisson),
    "negative-binomial": ("Negative binomial, 400,000 rows", partial(other_family, family="negative-binomial")),
    "ordinal": ("Ordinal, 400,000 rows", partial(other_family, family="ordinal")),
    "zeros": ("Zero-inflated Poisson, 400,000 rows", extra_zeros),
    "quadrature": ("Binomial by quadrature, 100,000 domains", partial(other_family, family="binomial", rows_each=4)),
    "krylov": ("Crossed, 50,000 x 20,000 levels, by Krylov methods", krylov),
    "crossed": ("Crossed, 10,000 x 2,000 levels, no search", partial(crossed, max_subgroups=1)),
    "crossed-search": ("Crossed, 10,000 x 2,000 levels", crossed),
    "few-levels": ("Binomial, 2,000,000 rows in 30 domains, no search", few_levels),
    "unequal": ("Crossed, 20,000 x 3,000 x 12 unequal levels, no search", unequal),
    "responses": ("20,000 Gaussian responses of 100,000 rows", voxels),
    "short-responses": (
        "20,000 Gaussian responses of 5,000 rows",
        partial(many_responses, family="gaussian", rows=5000, count=20_000),
    ),
    "counts": (
        "500 negative binomial responses of 5,000 rows",
        partial(many_responses, family="negative-binomial", rows=5000, count=500),
    ),
    "bootstrap": (
        "Gaussian, 10,000 replicates of 5,000 rows",
        partial(bootstrap, family="gaussian", rows=5000, replicates=10_000),
    ),
    "binomial-bootstrap": (
        "Binomial, 500 replicates of 5,000 rows",
        partial(bootstrap, family="binomial", rows=5000, replicates=500),
    ),
    "spec": ("Specification of 500,000 x 64", specification),
    "subspace": ("Subspace search of 90 learnwares", subspace),
}


def prepared(name: str, folder: Path, scale: float) -> Job:
    """The same inputs, whichever jobs were made before."""
    tables.random = np.random.default_rng(0)
    return JOBS[name][1](folder, scale)
