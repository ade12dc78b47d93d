#!/usr/bin/env python3
"""Whether reuse stays right when the market or the table is wrong. Needs what sites.py needs, and takes its tables.

The four largest sites in turn are the user of the others' models. A loss is the log loss or the squared error, on rows
that are never labelled.

labels N    For classifiers, the loss with N labelled rows over that with none.
polluted    The loss once two more models are on a scale of 1,000 or have their classes rotated, over the loss before.
named       The share of those two that the reuse either left out by name or did not use.
left out    The good models that a reuse of the clean market left out.
pair stops  The share of markets of two good models, and of a good and a broken one, on which the reuse stops.
matches     The share of searches that match, for every site's table, and for tables that were made wrong.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sites import Developer, read_sites

import hetra

USERS = 4
RATIOS = ["labels 10", "labels 50", "labels 200", "polluted"]
Finding = tuple[str, float]


def impostors(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The columns of many values shifted, or the first of them in another unit, or as the only one with its name."""
    numbers = [name for name in rows.select_dtypes("number") if rows[name].nunique() > 10]
    for first in numbers[:1]:
        yield "shifted", rows.assign(**{name: rows[name] + 2 * rows[name].std() for name in numbers})
        yield "times 12", rows.assign(**{first: rows[first] * 12})
        yield "over 12", rows.assign(**{first: rows[first] / 12})
        yield "one column", rows.rename(columns={name: f"other {k}" for k, name in enumerate(rows) if name != first})


class Trials:
    def __init__(self, path: Path, seed: int) -> None:
        sites, self.classes = read_sites(path, seed)
        self.sites = {name: rows for name, rows in sites.items() if rows["y"].nunique() > 1}
        self.by_size = sorted(self.sites, key=lambda name: -len(self.sites[name]))
        broken = {
            f"broken {k}": rows.assign(y=(rows["y"] + 1) % self.classes if self.classes else 1000 * rows["y"])
            for k, rows in enumerate(self.sites[name] for name in self.by_size[-2:])
        }
        self.broken = list(broken)
        self.market = hetra.Market.from_bytes()
        for name, rows in (self.sites | broken).items():
            developer = Developer(rows, self.classes, {})
            self.market.add(name, developer.model, developer.spec, missing_value=np.nan)

    def others(self, user: str) -> list[str]:
        return [name for name in self.by_size if name != user]

    def reuse(self, user: str, names: list[str], **options: Any) -> tuple[float, dict[str, Any]]:
        """The loss, which is infinite if the reuse stops, and its JSON."""
        rows = self.sites[user]
        try:
            found = self.market.reuse(
                rows.drop(columns="y"), names=names, force=True, probabilities=self.classes > 0, **options
            )
        except hetra.DataError:
            return np.inf, {"left_out": [], "learnwares": []}
        scored = slice(self.pool(user), None)
        if not self.classes:
            return ((found["prediction"] - rows["y"])[scored] ** 2).mean(), found.attrs
        right = found.filter(like="p_").to_numpy()[np.arange(len(rows)), rows["y"]]
        return -np.log(right[scored].clip(1e-6)).mean(), found.attrs

    def pool(self, user: str) -> int:
        return min(200, len(self.sites[user]) // 2)

    def losses(self, user: str) -> Iterator[Finding]:
        others = self.others(user)
        clean, details = self.reuse(user, others)
        yield "left out", len(details["left_out"])
        polluted, details = self.reuse(user, others + self.broken)
        yield "polluted", polluted / clean
        yield "named", 1 - np.isin(self.broken, [each["name"] for each in details["learnwares"]]).mean()
        for name in others[1:4]:
            yield "good pair stops", np.isinf(self.reuse(user, [others[0], name])[0])
        yield "bad pair stops", np.isinf(self.reuse(user, [self.by_size[-1], self.broken[1]])[0])
        for count in (count for count in (10, 50, 200) if self.classes and count <= self.pool(user)):
            for draw in range(1 if count == 200 else 3):
                labelled = self.sites[user][: self.pool(user)].sample(count, random_state=draw)
                yield f"labels {count}", self.reuse(user, others, labelled=labelled, target="y")[0] / clean

    def matches(self, user: str) -> Iterator[Finding]:
        rows = self.sites[user].drop(columns="y")[:500]
        for kind, table in [("real", rows), *(impostors(rows) if user in self.by_size[:USERS] else [])]:
            yield f"matches {kind}", self.market.search(hetra.spec.create(table), names=self.others(user)).match

    def findings(self) -> pd.DataFrame:
        found = [each for user in self.by_size[:USERS] for each in self.losses(user)]
        found += [each for user in self.by_size for each in self.matches(user)]
        return pd.DataFrame(found, columns=["measure", "value"]).astype({"value": float})


def summary(findings: pd.DataFrame) -> pd.Series:
    """Geometric means and the worst of ratios, and means of the rest."""
    values = findings.groupby("measure")["value"]
    ratios = findings[findings["measure"].isin(RATIOS)].groupby("measure")["value"]
    means = ratios.agg(lambda each: np.exp(np.log(each).mean())).combine_first(values.mean())
    return pd.concat([means, ratios.max().add_suffix(", worst")]).sort_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path, metavar="TABLE")
    parser.add_argument("--seed", type=int, default=0, help="of the sites' columns")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    tables = {path.name.partition(".")[0]: Trials(path, arguments.seed).findings() for path in arguments.tables}
    tables["all"] = pd.concat(tables)
    print(pd.DataFrame({name: summary(each) for name, each in tables.items()}).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
