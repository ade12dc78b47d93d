"""Marginal means of a fit, and the likelihood-ratio test of two."""

import json
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from hetra import _core, _plots
from hetra._context import Context, Note, started
from hetra._options import given, takes
from hetra._tables import Table, open_table

if TYPE_CHECKING:
    from hetra.diffs import Model

ESTIMATE = ["estimate", "std_error", "df", "lower", "upper"]


class Means:
    """The result of `Model.means`. The numbers are on the scale of the link, and NaN where there is no estimate."""

    def __init__(self, details: dict[str, Any], text: str) -> None:
        self.details = details
        """The command line's JSON."""
        self._text = text
        self.means = self._frame("means", details["by"], ESTIMATE + ["response"] * (details["family"] != "gaussian"))
        """By the values of `by`, and by subgroup if there are several: `estimate`, `std_error`, `df`, and the 95%
        interval from `lower` to `upper`. With a link, `response` is the estimate on the response's scale."""
        self.contrasts = self._frame("contrasts", ["contrast"], [*ESTIMATE, "p_value"])
        """The same by contrast, with its `p_value`."""

    def _frame(self, key: str, names: list[str], columns: list[str]) -> pd.DataFrame:
        rows = self.details[key]
        keys = [[row.get("levels", row)[name] for row in rows] for name in names]
        if "subgroup" in self.details["means"][0]:
            keys, names = [*keys, [row["subgroup"] for row in rows]], [*names, "subgroup"]
        index = pd.MultiIndex.from_arrays(keys, names=names) if len(names) > 1 else pd.Index(keys[0], name=names[0])
        filled = [row if row["estimate"] is None else {"df": np.inf} | row for row in rows]
        return pd.DataFrame(filled, index, columns, dtype=float)

    def plot(self) -> Any:
        """A matplotlib figure of the means with their 95% intervals, along the first column of `by`."""
        return _plots.means(self.means, self.details["response"], self.details["family"] != "gaussian")

    def __repr__(self) -> str:
        return self._text


class LikelihoodRatio(NamedTuple):
    chi_square: float
    df: int
    p_value: float


@takes("likelihood_ratio_test")
def likelihood_ratio_test(
    one: "Model", other: "Model", *, table: Table | None = None, context: Context | None = None, **options: Any
) -> LikelihoodRatio:
    """Whether the larger of two nested models fits better than chance would make it, as R's `anova` tests it.

    A REML fit is first repeated by maximum likelihood. Fits of different rows are refused. Where the models differ
    in a variance, the chi-square's p value is too large, often twice. That from `bootstrap=N` is right. It needs the
    `table` of the fits, unless one of them still has it.
    """
    models = one._by_maximum_likelihood(), other._by_maximum_likelihood()
    held_rows = one._fitted_rows or other._fitted_rows
    if table is None and held_rows is not None:
        table = held_rows[0]
        options = {name: value for name, value in held_rows[1].items() if name != "level"} | options
    labels = [name for model in models for name in model.labels]
    opened = open_table(table, labels=labels) if table is not None and options.get("bootstrap") else None
    found = json.loads(_core.compare(started(context), *models, opened, given("likelihood_ratio_test", options)))
    if found.get("chi_square_error", 0) > 0.05 * found["chi_square"]:
        text = f"the Krylov solver leaves an error of up to {found['chi_square_error']:.2f} in the chi-square"
        warnings.warn(Note(text, "poor_approximation"), stacklevel=2)
    return LikelihoodRatio(found["chi_square"], found["df"], found["p_value"])
