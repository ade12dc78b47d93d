"""The figures of fits, specifications and searches. matplotlib is optional, so it is imported late."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

MOST_ROWS_DRAWN = 5000


def panels(count: int, height: float, **options: Any) -> tuple[Any, Any]:
    import matplotlib.pyplot as plt

    across = min(count, 4)
    down = math.ceil(count / across)
    size = (max(6, 3.2 * across), height * down)
    figure, axes = plt.subplots(down, across, figsize=size, layout="constrained", squeeze=False, **options)
    for unused in axes.flat[count:]:
        unused.remove()
    for axis in axes.flat[:count]:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes.flat[:count]


def literal(name: object) -> str:
    """Or matplotlib would take a name with dollar signs for a formula."""
    return str(name).replace("$", r"\$")


def centres(estimates: Any, half_widths: Any, sizes: Any) -> Any:
    figure, axes = panels(estimates.shape[1], 1.2 + 0.3 * len(estimates), sharey=True)
    for axis, term in zip(axes, estimates, strict=True):
        for s, (estimate, half_width) in enumerate(zip(estimates[term], half_widths[term], strict=True)):
            axis.errorbar(estimate, s, xerr=half_width, fmt="o", color=f"C{s}", capsize=3)
        axis.set(xlabel=literal(term), ylim=(len(estimates) - 0.5, -0.5))
    axes[0].set_yticks(range(len(sizes)), [f"{literal(name)} ({size})" for name, size in sizes.items()])
    axes[0].set_ylabel("Subgroup (domains)")
    figure.suptitle("Centres with 95% intervals")
    return figure


def means(estimates: Any, response: str, has_link: bool) -> Any:
    figure, (axis,) = panels(1, 4)
    along, *others = estimates.index.names
    places = {value: k for k, value in enumerate(estimates.index.unique(0))}
    lines = list(estimates.groupby(level=others, sort=False)) if others else [((), estimates)]
    for k, (key, line) in enumerate(lines):
        across = line.index.get_level_values(0).map(places) + 0.3 * (k - (len(lines) - 1) / 2) / len(lines)
        half_widths = line["upper"] - line["estimate"]
        axis.errorbar(across, line["estimate"], half_widths, fmt="o-", capsize=3, label=literal(", ".join(key)))
    axis.set_xticks(range(len(places)), map(literal, places))
    axis.set(xlabel=literal(along), ylabel=literal(response) + ", on the scale of the link" * has_link)
    axis.set_title("Marginal means with 95% intervals")
    if 1 < len(lines) <= 10:
        axis.legend(title=literal(", ".join(others)))
    return figure


def volcanoes(by_term: dict[str, Any], level: float) -> Any:
    figure, axes = panels(len(by_term), 4)
    for axis, (term, rows) in zip(axes, by_term.items(), strict=True):
        heights = -np.log10(rows.p_value.clip(lower=np.finfo(float).tiny))
        found = rows.adjusted_p_value < level
        for chosen, colour, label in ((~found, "0.6", "others"), (found, "C1", f"adjusted p < {level:g}")):
            dots = rows.estimate[chosen], heights[chosen]
            axis.scatter(*dots, s=8, color=colour, alpha=0.7, label=f"{label} ({chosen.sum():,})", rasterized=True)
        axis.set(xlabel=f"Effect of {literal(term)}", ylabel="$-\\log_{10} p$")
        axis.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return figure


def domains(coefficients: Any, subgroup_of: Any, estimates: Any, legend: str) -> Any:
    figure, (axis,) = panels(1, 4.5)
    terms = list(coefficients)
    names = subgroup_of.cat.categories
    for s, name in enumerate(names):
        own = coefficients[subgroup_of == name]
        heights = own[terms[1]] if len(terms) > 1 else np.full(len(own), s + 1)
        axis.scatter(own[terms[0]], heights, s=14, color=f"C{s}", alpha=0.7, linewidths=0, label=literal(name))
    heights = estimates[terms[1]] if len(terms) > 1 else np.arange(len(estimates)) + 1
    axis.scatter(estimates[terms[0]], heights, color="black", marker="+", zorder=3)
    axis.set(
        xlabel=literal(terms[0]),
        ylabel=literal(terms[1]) if len(terms) > 1 else "Subgroup",
        title="Domains' coefficients; + marks a centre",
    )
    if len(names) <= 10:
        axis.legend(title=legend)
    return figure


def normal_quantiles(axis: Any, values: Any, marked: Any = ()) -> None:
    """A series against the normal distribution, with a line through the quartiles. `marked` labels stand out."""
    ordered = values.sort_values()
    places = np.unique(np.linspace(0, len(ordered) - 1, MOST_ROWS_DRAWN).round().astype(int))
    is_marked = ordered.index.isin(marked)
    for chosen, colour, label in [(places, "C0", None), (np.flatnonzero(is_marked), "C3", "Outliers")]:
        quantiles = [NormalDist().inv_cdf((place + 0.5) / len(ordered)) for place in chosen]
        if quantiles:
            axis.scatter(quantiles, ordered.iloc[chosen], s=10, color=colour, linewidths=0, label=label)
    low, high = ordered.quantile([0.25, 0.75])
    quartile = NormalDist().inv_cdf(0.75)
    axis.axline((-quartile, low), (quartile, high), color="0.4", linewidth=1)
    axis.set(xlabel="Normal quantile")


def effects(predicted: Any, outliers: list[str]) -> Any:
    figure, axes = panels(predicted.shape[1], 3.2)
    for axis, term in zip(axes, predicted, strict=True):
        normal_quantiles(axis, predicted[term], outliers)
        axis.set(ylabel=literal(term))
    if outliers:
        axes[0].legend()
    figure.suptitle("Domains' effects about their subgroups")
    return figure


def residuals(rows: Any) -> Any:
    figure, (spread, quantiles) = panels(2, 3.4)
    drawn = rows.sample(min(len(rows), MOST_ROWS_DRAWN), random_state=0)
    spread.scatter(drawn["prediction"], drawn["pearson"], s=8, alpha=0.5, linewidths=0)
    spread.axhline(0, color="0.4", linewidth=1)
    spread.set(xlabel="Prediction", ylabel="Pearson residual")
    normal_quantiles(quantiles, rows["pearson"])
    figure.suptitle("Residuals")
    return figure


def simulated(rows: Any) -> Any:
    figure, (spread, quantiles) = panels(2, 3.4)
    rows = rows.assign(rank=rows["prediction"].rank(pct=True), expected=(rows["simulated"].rank() - 0.5) / len(rows))
    drawn = rows.sample(min(len(rows), MOST_ROWS_DRAWN), random_state=0)
    spread.scatter(drawn["rank"], drawn["simulated"], s=8, alpha=0.5, linewidths=0)
    for quartile in (0.25, 0.5, 0.75):
        spread.axhline(quartile, color="0.4", linewidth=1)
    spread.set(xlabel="Rank of the prediction", ylabel="Simulated residual")
    quantiles.scatter(drawn["expected"], drawn["simulated"], s=10, linewidths=0)
    quantiles.axline((0, 0), (1, 1), color="0.4", linewidth=1)
    quantiles.set(xlabel="Uniform quantile")
    figure.suptitle("Simulated residuals; a right model spreads them evenly")
    return figure


def bic(search: Any, count: int, label: str) -> Any:
    figure, (axis,) = panels(1, 3.6)
    axis.plot(search["subgroups"], search["bic"], marker="o")
    chosen = search[search["subgroups"] == count]
    axis.scatter(chosen["subgroups"], chosen["bic"], s=140, facecolors="none", edgecolors="C3", label=label)
    axis.xaxis.get_major_locator().set_params(integer=True)
    axis.set(xlabel="Subgroups", ylabel="BIC", title="The search; lower is better")
    axis.legend()
    return figure


def specification(points: Any, weights: Any, scale: Any, rows: Any) -> Any:
    figure, (axis,) = panels(1, 4.5)
    if rows is not None:
        # The columns of a category's levels are not in the table.
        points = points[[name for name in points if str(name) in rows]]
        rows = rows[[str(name) for name in points]].dropna()
        rows = rows.sample(min(len(rows), MOST_ROWS_DRAWN), random_state=0).to_numpy(float)
    labels = [literal(name) for name in points]
    origin, axes = np.zeros(len(labels)), np.eye(len(labels), 2)
    if len(labels) > 2:
        origin, units = points.mean().to_numpy(), scale[points.columns].to_numpy()
        axes = np.linalg.svd((points.to_numpy() - origin) / units)[2][:2].T / units[:, None]
        labels = ["First principal axis", "Second principal axis"]
    if rows is not None:
        axis.scatter(*((rows - origin) @ axes).T, s=6, color="0.7", linewidths=0, label="Rows")
    areas = 200 * weights / weights.max()
    axis.scatter(
        *((points.to_numpy() - origin) @ axes).T, s=areas, alpha=0.75, edgecolors="white", label="Points, by weight"
    )
    axis.set(xlabel=labels[0], ylabel=labels[1] if len(labels) > 1 else "")
    axis.legend()
    return figure


def weights(learnwares: list[dict[str, Any]], is_match: bool) -> Any:
    figure, (axis,) = panels(1, 1.2 + 0.35 * len(learnwares))
    bars = axis.barh(
        [literal(found["name"]) for found in learnwares],
        [found["weight"] for found in learnwares],
        color="C0" if is_match else "0.6",
    )
    axis.bar_label(bars, fmt="%.2f", padding=3)
    axis.invert_yaxis()
    axis.set(
        xlabel="Weight", xlim=(0, 1.1), title="Matching learnwares" if is_match else "No match; the nearest learnwares"
    )
    return figure
