#!/usr/bin/env python3
"""Whether the market helps a new site. Needs the hetra package, scikit-learn and XGBoost.

Each TABLE has the columns site and y, and then the inputs. A site keeps the first two inputs and a random 70% of the
rest, and puts an XGBoost model of them into the market. Each of the eight largest sites then uses all the others'
models, with 0, 10, 50 and 200 labelled rows. Errors are root mean squares or shares of wrong labels, on rows that are
never labelled, over that of the plain average of all the models with their missing columns at the mean.
"""

import argparse
import json
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from sklearn.linear_model import RidgeCV

import hetra

Record = dict[str, Any]
USERS = 8
LABEL_COUNTS = (10, 50, 200)


def read_sites(path: Path, seed: int) -> tuple[dict[str, pd.DataFrame], int]:
    """Each site's rows, and the number of classes, which is 0 for a regression."""
    table, classes = pd.read_csv(path, dtype={"site": str}), 0
    if not pd.api.types.is_numeric_dtype(table["y"]):
        table["y"], levels = pd.factorize(table["y"], sort=True)
        classes = len(levels)
    inputs, random, sites = list(table.columns[2:]), np.random.default_rng(seed), {}
    for site, rows in table.groupby("site"):
        kept = {*inputs[:2], *random.choice(inputs[2:], round(0.7 * (len(inputs) - 2)), replace=False)}
        own = [name for name in inputs if name in kept and rows[name].notna().any()]
        sites[f"s{site}"] = rows[["y", *own]].reset_index(drop=True)
    return sites, classes


def encoded(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """In a specification's columns, without those that the rows lack."""
    found = {}
    for column in columns:
        name, _, level = column.partition("=")
        if name in rows:
            found[column] = (
                (rows[name].str.lower() == level.lower()).astype(float).mask(rows[name].isna()) if level else rows[name]
            )
    return pd.DataFrame(found, dtype=float)


def write_schema(sites: dict[str, pd.DataFrame], path: Path) -> None:
    """All sites' ranges and levels stand in for public ones."""
    schema = {
        name: [float(column.min()), float(column.max())]
        if pd.api.types.is_numeric_dtype(column)
        else sorted(column.dropna().unique())
        for name, column in pd.concat(sites).drop(columns="y").items()
    }
    path.write_text(json.dumps(schema))


class Developer:
    def __init__(self, rows: pd.DataFrame, classes: int, privacy: Record) -> None:
        self.spec = hetra.spec.create(rows, exclude="y", exact_rows=0, **privacy)
        self.columns = list(self.spec.points.columns)
        self.classes = classes
        inputs = encoded(rows, self.columns)
        self.means = inputs.mean()
        simple: dict[int, Record] = {0: {"objective": "reg:squarederror"}, 2: {"objective": "binary:logistic"}}
        objective = simple.get(classes)
        settings = {
            "max_depth": 3,
            "eta": 0.1,
            "max_bin": 64,
            "nthread": 1,
            "min_child_weight": 3 if objective else 0.5,
        }
        self.model = xgboost.train(
            settings | (objective or {"objective": "multi:softprob", "num_class": classes}),
            xgboost.DMatrix(inputs, rows["y"], nthread=1),
            60 if objective else 25,
        )

    def scores(self, rows: pd.DataFrame) -> Any:
        """Values, or each class's probability."""
        inputs = encoded(rows, self.columns)
        filled = inputs.assign(**{name: self.means[name] for name in self.columns if name not in inputs})
        found = self.model.inplace_predict(filled[self.columns]).reshape(len(rows), -1)
        return np.c_[1 - found, found] if self.classes == 2 else found


@dataclass
class User:
    market: hetra.Market
    others: dict[str, Developer]
    rows: pd.DataFrame
    classes: int
    privacy: Record

    @property
    def pool(self) -> int:
        """The first so many rows may be labelled, and the rest are scored."""
        return 200 if len(self.rows) >= 235 else len(self.rows) // 2

    def loss(self, predictions: Any) -> float:
        misses = (np.asarray(predictions) - self.rows["y"])[self.pool :]
        return float((misses != 0).mean() if self.classes else (misses**2).mean())

    def loss_of_scores(self, scores: Any) -> float:
        return self.loss(scores.argmax(axis=1) if self.classes else scores.ravel())

    def reuse(self, labelled: Any = None, **options: Any) -> pd.DataFrame:
        known = {} if labelled is None else {"labelled": self.rows.iloc[labelled], "target": "y"}
        return self.market.reuse(
            self.rows.drop(columns="y"), names=list(self.others), force=True, **known, **self.privacy, **options
        )

    def ridge(self, labelled: Any) -> Any:
        inputs = self.rows.drop(columns="y")
        x = pd.get_dummies(inputs, dtype=float)
        x = x.fillna(x.mean()).fillna(0)
        x = (x - x.mean()) / np.where([name in inputs for name in x], x.std().replace(0, 1), 1)
        y = np.eye(self.classes)[self.rows["y"]] if self.classes else self.rows["y"].to_numpy()
        return RidgeCV(np.logspace(-1, 3, 9)).fit(x.iloc[labelled], y[labelled]).predict(x)

    def honesty(self, found: pd.DataFrame) -> Record:
        """How what the result says of itself compares with the scored rows."""
        scored, y = found[self.pool :], self.rows["y"][self.pool :]
        record = {"reported": found.attrs.get("labelled_error", {}).get("blend", np.nan)}
        if self.classes:
            return record | {
                "confidence gap": scored.filter(like="p_").max(axis=1).mean() - (scored["prediction"] == y).mean()
            }
        return record | ({"coverage": y.between(scored["lower"], scored["upper"]).mean()} if "lower" in scored else {})

    def trials(self) -> Iterator[Record]:
        each = [developer.scores(self.rows) for developer in self.others.values()]
        found = self.reuse(probabilities=self.classes > 0)
        shared = {"plain": self.loss_of_scores(np.mean(each, axis=0)), "unlabelled": self.loss(found["prediction"])}
        yield (
            shared
            | self.honesty(found)
            | {
                "labels": 0,
                "hetra": shared["unlabelled"],
                "route": self.loss(self.reuse(combine="route")["prediction"]),
                "best single": min(map(self.loss_of_scores, each)),
                "far warnings": "far_values" in found.attrs["note_kinds"],
            }
        )
        for count in (count for count in LABEL_COUNTS if count <= self.pool):
            for draw in range(1 if count == self.pool else 3):
                labelled = np.random.default_rng([count, draw]).choice(self.pool, count, replace=False)
                found = self.reuse(labelled, probabilities=True)
                losses = {"hetra": self.loss(found["prediction"]), "ridge": self.loss_of_scores(self.ridge(labelled))}
                yield shared | self.honesty(found) | losses | {"labels": count}


def measure(path: Path, seed: int, private: str | None, schema: Path) -> pd.DataFrame:
    """For each count of labels, the methods' errors over the plain average's, and the checks of what hetra reports."""
    sites, classes = read_sites(path, seed)
    write_schema(sites, schema)
    privacy = {"epsilon": 1, "schema": schema} if private else {}
    developers = {name: Developer(rows, classes, privacy if private == "all" else {}) for name, rows in sites.items()}
    market = hetra.Market.from_bytes()
    for name, developer in developers.items():
        market.add(name, developer.model, developer.spec, missing_value=np.nan)
    users = sorted(np.random.default_rng(seed + 1).permutation(list(sites)), key=lambda name: -len(sites[name]))[:USERS]
    trials = pd.DataFrame(
        record
        for user in users
        for record in User(
            market, {name: each for name, each in developers.items() if name != user}, sites[user], classes, privacy
        ).trials()
    )
    power = 1 if classes else 0.5
    means = trials.astype(float).groupby("labels").mean()
    errors = means.filter(["hetra", "route", "best single", "ridge"]).div(means["plain"], axis=0) ** power
    return errors.join(means.filter(["coverage", "confidence gap", "far warnings"])).assign(
        **{
            "reported over true": (means["reported"] / means["hetra"]) ** power,
            "worst harm": ((trials["hetra"] / trials["unlabelled"].replace(0, np.nan)) ** power)
            .groupby(trials["labels"])
            .max(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path, metavar="TABLE")
    parser.add_argument("--seed", type=int, default=0, help="of the sites' columns")
    parser.add_argument("--private", choices=["user", "all"], help="whose specifications are private, at epsilon 1")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    with tempfile.TemporaryDirectory() as folder:
        settings = (arguments.seed, arguments.private, Path(folder) / "schema.json")
        results = pd.concat({path.name.partition(".")[0]: measure(path, *settings) for path in arguments.tables})
    print(results.round(3).to_string(na_rep=""))
    by_count = results.groupby("labels")
    ratios = results.filter(["hetra", "route", "best single", "ridge", "reported over true"])
    overall = np.exp(np.log(ratios).groupby("labels").mean()).join(
        by_count.mean().drop(columns=[*ratios, "worst harm"])
    )
    print("\nOver all tables: geometric means of ratios, means of shares, and the worst of single trials")
    print(overall.join(by_count["worst harm"].max()).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
