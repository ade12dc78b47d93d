#!/usr/bin/env python3
"""Draws docs/images/subgroups.png. It needs the hetra package and matplotlib."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import hetra

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    table = pd.read_csv(ROOT / "data/gapminder.csv")
    fit = hetra.diffs.fit(table, "life_expectancy ~ log_gdp + decades + (decades | country)")
    curves = table.pivot(index="year", columns="country", values="life_expectancy")
    figure = Figure((9, 2.7), layout="constrained")
    panels = figure.subplots(1, len(fit.subgroups), sharey=True)
    for number, (panel, (name, subgroup)) in enumerate(zip(panels, fit.subgroups.iterrows(), strict=True)):
        members = fit.domains.index[fit.domains["subgroup"] == name]
        panel.plot(curves[members], color=f"C{number}", alpha=0.4, linewidth=0.9)
        panel.set_title(f"{len(members)} countries: {subgroup['decades']:+.1f} years a decade", fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Life expectancy, years")
    figure.savefig(ROOT / "docs/images/subgroups.png", dpi=110)


if __name__ == "__main__":
    main()
