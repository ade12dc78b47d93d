"""How exact the models of `hetra train` are, and how well their errors tell training rows from others.

membership.py TABLE TARGET [--rows N] [--exclude COL...]
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import hetra


def membership(errors: pd.Series, members: int) -> float:
    return float(roc_auc_score(errors.index < members, -errors))


def trial(table: pd.DataFrame, target: str, members: int, **options: Any) -> dict[str, float]:
    """The first `members` rows train the model."""
    start = time.perf_counter()
    model = hetra.train(table[:members], target=target, **options)
    seconds = time.perf_counter() - start
    market = hetra.Market.from_bytes()
    market.add("model", model, hetra.spec.create(table, columns=model.details["columns"], size=5))
    found = market.reuse(table.drop(columns=target), force=True, combine="route", probabilities=bool(model.classes))
    if not model.classes:
        errors = (found["prediction"] - table[target]) ** 2
        return {
            "error": errors[members:].mean() / table[target].var(),
            "AUC": membership(errors, members),
            "seconds": seconds,
        }
    labels = table[target].astype(str)
    errors = 1 - pd.Series([found.at[row, f"p_{label}"] for row, label in labels.items()])
    return {
        "accuracy": (found["prediction"].astype(str) == labels)[members:].mean(),
        "AUC": membership(errors, members),
        "AUC in the smallest class": membership(errors[labels == labels.value_counts().idxmin()], members),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("target")
    parser.add_argument("--rows", type=int, help="that train the model; by default 70%%")
    parser.add_argument("--exclude", nargs="*", default=[])
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    table = pd.read_csv(given.table).drop(columns=given.exclude).dropna(subset=given.target)
    members = given.rows or int(0.7 * len(table))
    splits = [table.sample(frac=1, random_state=seed, ignore_index=True) for seed in range(given.splits)]
    means = {
        model: pd.DataFrame([trial(split, given.target, members, model=model) for split in splits]).mean()
        for model in ("svm", "linear-svm", "forest")
    }
    print(np.round(pd.DataFrame(means).T, 3))


if __name__ == "__main__":
    main()
