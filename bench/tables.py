#!/usr/bin/env python3
"""tables.py KIND[-SIZE].EXTENSION: writes a seeded table for the benchmarks under that name."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

random = np.random.default_rng(0)


def category(domains: int = 500, rows: int = 200, levels: int = 50) -> Any:
    """Three subgroups, in which each domain has an effect of its own for each level."""
    domain = np.repeat(np.arange(domains), rows)
    level = random.integers(levels, size=domain.size)
    x = random.normal(size=domain.size)
    centres = 3 * random.normal(size=(3, levels))
    effects = centres[random.integers(3, size=domains)] + random.normal(size=(domains, levels))
    y = x + effects[domain, level] + random.normal(size=domain.size)
    return pd.DataFrame({"domain": domain, "y": y, "x": x, "z": [f"l{k}" for k in level]})


def levels(count: int, domains: int = 2000, rows: int = 50) -> Any:
    domain = np.repeat(np.arange(domains), rows)
    level = random.integers(count, size=domain.size)
    z, noise = random.normal(size=(2, domain.size))
    y = random.normal(size=count)[level] + random.normal(size=domains)[domain] * z + noise
    return pd.DataFrame({"domain": domain, "y": y, "x": [f"l{k}" for k in level], "z": z})


def mixed(family: str, rows: int, *counts: int, slope: float = 0, skew: float = 1) -> Any:
    """Two covariates, and factors a, b and c with so many levels, whose slopes in x have that deviation.

    With a `skew` above 1, the first levels have far more rows than the last.
    """
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["x", "w"])
    mean = 0.5 * table.x - 0.3 * table.w
    for name, count in zip("abc", counts, strict=False):
        level = random.integers(count, size=rows) if skew == 1 else (count * random.random(rows) ** skew).astype(int)
        table[name] = level
        mean += 0.7 * random.normal(size=count)[level] + slope * random.normal(size=count)[level] * table.x
    if family == "binomial":
        return table.assign(y=random.binomial(1, 1 / (1 + np.exp(-mean))))
    if family == "negative-binomial":
        return table.assign(y=random.negative_binomial(2, 2 / (2 + np.exp(mean))))
    if family == "ordinal":
        return table.assign(y=np.digitize(mean + random.logistic(size=rows), [-1.5, -0.5, 0.5, 1.5]))
    return table.assign(y=random.poisson(np.exp(mean)) if family == "poisson" else mean + random.normal(size=rows))


def responses(family: str, rows: int, count: int, subjects: int = 40) -> Any:
    """As in a study of genes: the columns y0, y1, ... of some subjects, half of whom are treated."""
    subject = random.integers(subjects, size=rows)
    design = pd.DataFrame({"x": random.normal(size=rows), "w": subject % 2 * 1.0, "a": subject.astype(str)})
    values = (random.normal(size=(count, subjects)) * random.uniform(0.1, 1, (count, 1)))[:, subject]
    for own in values:
        if family == "gaussian":
            own += random.normal(size=rows)
        else:
            shape = 10 ** random.uniform(-0.3, 1.3)
            means = np.exp(own + random.uniform(-1, 4) + 0.3 * design.x.to_numpy())
            own[:] = random.negative_binomial(shape, shape / (shape + means))
    columns = pd.DataFrame(np.ascontiguousarray(values).T, columns=[f"y{k}" for k in range(count)], copy=False)
    return pd.concat([design, columns], axis=1)


def classes(rows: int) -> Any:
    """Two that overlap, so that many rows are support vectors."""
    x = random.normal(size=(rows, 20))
    return pd.DataFrame(x).add_prefix("c").assign(y=(x.sum(axis=1) + 3 * random.normal(size=rows) > 0).astype(int))


def clusters(rows: int) -> Any:
    centres = 2 * random.normal(size=(20, 64))
    return pd.DataFrame(centres[random.integers(20, size=rows)] + random.normal(size=(rows, 64))).add_prefix("c")


def main() -> None:
    path = Path(sys.argv[1])
    kind, *size = path.stem.split("-")
    makers: dict[str, Any] = {"category": category, "levels": levels, "classes": classes, "clusters": clusters}
    table = makers[kind](*map(int, size))
    if path.suffix == ".npy":
        np.save(path, np.ascontiguousarray(table))
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False)


if __name__ == "__main__":
    main()
