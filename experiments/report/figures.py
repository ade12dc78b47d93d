"""Each figure is a function of one runner's results."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from results import Results, Values, distinct, select

COLOURS = {
    "mixture": "#d1495b",
    "subspace": "#00798c",
    "pairwise": "#00798c",
    "pairwise-bonferroni": "#66c2cd",
    "oracle": "#444444",
    "ensemble": "#b0b0b0",
    "kmeans-bic": "#edae49",
    "s-means": "#8d6a1f",
    "cd-fusion": "#6a4c93",
    "metag": "#5b9a3c",
    "unstandardized": "#e07bb5",
    "gls": "#888888",
}
# In the order of NOAA's codes 01 to 48.
STATES = """AL AZ AR CA CO CT DE FL GA ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM NY NC ND OH OK OR PA
RI SC SD TN TX UT VT VA WA WV WI WY""".split()
STATE_GRID = """
.. .. .. .. .. .. .. .. .. VT ME
WA MT ND MN WI .. MI .. NY NH MA
OR ID SD IA IL IN OH PA NJ CT RI
NV WY NE MO KY WV VA MD DE .. ..
CA UT CO KS AR TN NC SC .. .. ..
.. AZ NM OK LA MS AL GA .. .. ..
.. .. .. TX .. .. .. .. FL .. ..
"""


def panels(rows: int, columns: int, height: float = 3.0, sharey: bool = False) -> tuple[Any, list[Any]]:
    figure = Figure(figsize=(11, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend_beside(axes: list[Any], place: int = -1) -> None:
    entries = {label: line for panel in axes for line, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    axes[place].legend(entries.values(), entries, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def accuracy_cells(table: str, results: Results) -> Any:
    values = select(results.measured, table=table, metric="accuracy")
    scenarios = distinct(values, "scenario")
    figure, axes = panels(1, len(scenarios), 3.2, sharey=True)
    for panel, scenario in zip(axes, scenarios, strict=True):
        for method in ("oracle", "mixture", "subspace", "ensemble"):
            cells = select(values, scenario=scenario, method=method)
            spread = [results.measured.get(key._replace(metric="accuracy_sd"), 0) for key in cells]
            mixes = distinct(cells, "setting")
            panel.errorbar(mixes, list(cells.values()), spread, fmt="o-", ms=4, color=COLOURS[method], label=method)
        cells = select(results.published, table=table, scenario=scenario, method="subspace")
        panel.plot(distinct(cells, "setting"), list(cells.values()), "x:", color="black", label="subspace, published")
        panel.set(title=scenario, xlabel="tasks mixed", xlim=(-0.3, 2.3), ylim=(0.1, 1.02))
    axes[0].set_ylabel("accuracy")
    legend_beside(axes)
    return figure


def toy_panels(groups: tuple[str, ...], results: Results) -> Any:
    values = select(results.measured, table="toy_points")
    figure, axes = panels(1, 4, 2.3)
    for panel, name in zip(axes, ("component 1", "component 2", "component 3", "subspace"), strict=True):
        for number, group in enumerate(("learnware 0", "learnware 1", "learnware 2", "user", "unseen", "rebuilt")):
            own = select(values, scenario=name, method=group)
            if not own or (group not in groups and (name != "subspace" or number > 2)):
                continue
            x, y, weights = (list(select(own, metric=metric).values()) for metric in ("x", "y", "weight"))
            sizes = [8 + 500 * weight for weight in weights] or 5
            panel.scatter(x, y, sizes, f"C{number}", alpha=0.7, linewidths=0, label=group)
        panel.set_title(name)
    legend_beside(axes)
    return figure


def draw_methods(panel: Any, points: dict[str, list[tuple[float, float]]]) -> None:
    for method, line in points.items():
        is_ours = method in ("pairwise", "mixture")
        style = {"color": COLOURS.get(method), "lw": 2.2 if is_ours else 1.2, "ms": 4 if is_ours else 3}
        panel.plot(*zip(*sorted(line), strict=True), "o-", label=method, **style)


def sweeps(metric: str, methods: tuple[str, ...], results: Results) -> Any:
    """A panel for each size that varies about the base setting."""
    base = (50, 100, 10, 5)
    figure, axes = panels(1, 4, 2.6, sharey=True)
    for varied, label in enumerate(("domains M", "rows n", "terms p = q", "subgroups S")):
        points = defaultdict(list)
        for key, value in select(results.measured, table="figures", metric=metric).items():
            sizes = [int(size) for size in re.findall(r"\d+", key.setting)]
            if key.method in methods and all(sizes[k] == base[k] for k in range(4) if k != varied):
                points[key.method].append((float(sizes[varied]), value))
        draw_methods(axes[varied], points)
        axes[varied].set(xlabel=label, yscale="log")
    axes[0].set_ylabel(metric.replace("_", " "))
    legend_beside(axes)
    return figure


def growth(results: Results) -> Any:
    figure, axes = panels(1, 3)
    labels = {"seconds": "seconds", "subgroups": "subgroups found, of 5", "misassigned": "share misassigned"}
    for panel, (metric, label) in zip(axes, labels.items(), strict=True):
        points = defaultdict(list)
        for key, value in select(results.measured, table="growth", metric=metric).items():
            if key.method not in ("gls", "s-means", "unstandardized", "metag"):
                points[key.method].append((float(key.setting), value))
        draw_methods(panel, points)
        panel.set(xscale="log", yscale="log" if metric == "seconds" else "linear", xlabel="domains", ylabel=label)
    legend_beside(axes)
    return figure


def draw_states(panel: Any, subgroups: Values) -> None:
    """A tile for each state, with a stripe for each division."""
    colour = colormaps["tab10" if max(subgroups.values()) <= 10 else "tab20"]
    places = {s: (x, -y) for y, line in enumerate(STATE_GRID.split("\n")) for x, s in enumerate(line.split())}
    by_state = defaultdict(list)
    for key, subgroup in subgroups.items():
        by_state[STATES[int(key.scenario[:2]) - 1]].append(int(subgroup))
    for state, own in by_state.items():
        (x, y), width = places[state], 0.92 / len(own)
        for k, subgroup in enumerate(own):
            panel.add_patch(Rectangle((x + k * width, y), width, 0.92, lw=0, color=colour((subgroup - 1) % 20)))
        panel.text(x + 0.46, y + 0.43, state, ha="center", va="center", size=7, color="white", weight="bold")
    keys = [Patch(color=colour(k % 20), label=str(k + 1)) for k in range(int(max(subgroups.values())))]
    panel.legend(
        handles=keys,
        frameon=False,
        ncol=math.ceil(len(keys) / 5),
        loc="lower right",
        prop={"size": 6},
        handlelength=1,
        columnspacing=0.7,
        borderpad=0,
        borderaxespad=0,
    )
    panel.set(xlim=(0, 11.5), ylim=(-7, 0), aspect="equal")


def climate_map(results: Results) -> Any:
    values = select(results.measured, table="map")
    figure, axes = panels(2, 3, 2.3)
    for panel, setting in zip(axes, distinct(values, "setting"), strict=False):
        own = select(values, setting=setting)
        draw_states(panel, own)
        panel.set_title(f"{distinct(own, 'method')[0]}, {setting}", size=10)
        panel.set_axis_off()
    return figure


class Drawing(NamedTuple):
    paper: str
    table: str
    name: str
    caption: str
    draw: Callable[[Results], Any]


ALL = ("pairwise", "mixture", "kmeans-bic", "s-means", "cd-fusion", "metag")
DRAWINGS = [
    Drawing(
        "learnware",
        "toy_points",
        "figure3",
        "Figure 3. The raw specifications, and all three in the subspace, for the best of 20 seeds.",
        partial(toy_panels, ("learnware 0", "learnware 1", "learnware 2")),
    ),
    Drawing(
        "learnware",
        "toy_points",
        "figure4",
        "Figure 4. The user's rows, her third component as it is and as rebuilt, and her specification.",
        partial(toy_panels, ("user", "unseen", "rebuilt")),
    ),
    Drawing(
        "learnware", "table2", "table2", "Bars are the deviation between splits.", partial(accuracy_cells, "table2")
    ),
    Drawing(
        "learnware", "table4", "table4", "Bars are the deviation between splits.", partial(accuracy_cells, "table4")
    ),
    Drawing(
        "diffs",
        "figures",
        "figure2",
        "Figure 2. Time from the Gram matrices, tuning included.",
        partial(sweeps, "seconds", ALL),
    ),
    Drawing(
        "diffs",
        "figures",
        "figure3",
        "Figure 3. The error of a training domain's coefficients.",
        partial(sweeps, "parameter_rmse", ALL),
    ),
    Drawing(
        "diffs",
        "figures",
        "figure4",
        "Figure 4. The error on test domains, as the authors score it.",
        partial(sweeps, "test_mse", ALL),
    ),
    Drawing(
        "diffs",
        "figures",
        "figure5",
        "Figure 5. Without standardization, and without pooling.",
        partial(sweeps, "parameter_rmse", ("pairwise", "unstandardized", "gls")),
    ),
    Drawing("diffs", "map", "figure6", "Figure 6. Subgroups, largest first. A stripe is one division.", climate_map),
    Drawing("diffs", "growth", "growth", "Each method is run as far as its memory and time allow.", growth),
]
