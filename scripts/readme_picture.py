#!/usr/bin/env python3
"""Draws docs/images/subgroups.png. It needs the hetra package and matplotlib."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import hetra

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    table = pd.read_csv(ROOT / "data/flights.csv")
    fit = hetra.diffs.fit(table, "clock_minutes ~ air_minutes + (1 | airport)")
    table = table[table["airport"] != "HNL"].join(fit.domains["subgroup"], on="airport")
    figure = Figure((9, 3.4), layout="constrained")
    panel = figure.subplots()
    for name, centre in fit.subgroups["(Intercept)"].sort_values(ascending=False).items():
        own = table[table["subgroup"] == name]
        label = f"{own['airport'].nunique()} airports: {centre:+.0f} minutes"
        panel.scatter(own["air_minutes"], own["clock_minutes"], s=7, alpha=0.6, linewidths=0, label=label)
    panel.set(xlabel="Minutes in the air", ylabel="Minutes on the clock", ylim=(0, 330))
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(
        title="Subgroups, without Honolulu", markerscale=2.5, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
    )
    figure.savefig(ROOT / "docs/images/subgroups.png", dpi=110)


if __name__ == "__main__":
    main()
