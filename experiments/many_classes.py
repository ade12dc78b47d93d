#!/usr/bin/env python3
"""The learnware paper's market on a table of many classes and few columns. Needs the hetra package.

The columns are cut into thirds and the classes into six groups. Each of six developers has two thirds and two groups,
and trains hetra's SVM on 70% of the rows. The users have the first two thirds, and the other rows of one to three
developers.
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import hetra

THIRDS = [(0, 1), (0, 1), (0, 2), (0, 2), (1, 2), (1, 2)]
GROUPS = [(0, 1), (2, 3), (4, 5), (0, 2), (1, 4), (3, 5)]


def accuracies(table: pd.DataFrame, label: str, seed: int) -> pd.Series:
    table = table.sample(frac=1, random_state=seed).assign(
        **{label: lambda rows: pd.factorize(rows[label], sort=True)[0]}
    )
    thirds = np.array_split(table.columns.drop(label).to_numpy(), 3)
    is_trained = np.arange(len(table)) < 0.7 * len(table)
    market, tests, own = hetra.Market.from_bytes(), [], []
    for developer, (parts, groups) in enumerate(zip(THIRDS, GROUPS, strict=True)):
        columns = [name for part in parts for name in thirds[part]]
        has_class = (table[label] % 6).isin(groups)
        rows = table.loc[has_class & is_trained, [*columns, label]].head(2000)
        market.add(str(developer), hetra.train(rows, target=label, cost=10), hetra.spec.create(rows[columns]))
        tests.append(table[has_class & ~is_trained].head(250))
        own.append(
            market.reuse(tests[-1][columns], names=[str(developer)], force=True)["prediction"] == tests[-1][label]
        )

    found = []
    for count in (1, 2, 3):
        for tasks in itertools.combinations(range(6), count):
            rows = pd.concat([tests[task] for task in tasks], ignore_index=True)
            record = {"tasks": count, "own model, all columns": pd.concat([own[task] for task in tasks]).mean()}
            for combine in ("route", "blend"):
                predicted = market.reuse(rows[[*thirds[0], *thirds[1]]], combine=combine, force=True)["prediction"]
                record[combine] = (predicted == rows[label]).mean()
            found.append(record)
    return pd.DataFrame(found).groupby("tasks").mean().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("--label", required=True, help="the column of classes")
    parser.add_argument("--exclude", nargs="*", default=[], help="columns that are no inputs")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    table = pd.read_csv(arguments.table).drop(columns=arguments.exclude)
    splits = pd.DataFrame([accuracies(table, arguments.label, seed) for seed in range(arguments.splits)])
    print(splits.mean().round(3).to_string())


if __name__ == "__main__":
    main()
