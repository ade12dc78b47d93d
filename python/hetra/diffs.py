"""Which domains share a regression: find the subgroups, pool them, predict."""

import os
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from hetra import _core, _plots
from hetra._context import Context, reported, started
from hetra._dlpack import handed_over
from hetra._fit_each import ResponseFits, fit_each
from hetra._inference import LikelihoodRatio, Means, likelihood_ratio_test
from hetra._model_columns import named_in, opened_for
from hetra._options import JOBS, given, takes
from hetra._tables import (
    Names,
    Path,
    Table,
    held,
    host_array,
    index_of,
    levels_of,
    matrix,
    name_list,
    open_table,
)

__all__ = [
    "Fit",
    "LikelihoodRatio",
    "Means",
    "Model",
    "ResponseFits",
    "Summaries",
    "fit",
    "fit_each",
    "from_bytes",
    "likelihood_ratio_test",
    "load",
    "summarise",
]

Level = Literal["domain", "subgroup", "population"]
Intercept = Literal["varying", "global", "none"]
Method = Literal["mixture", "pairwise"]
Covariance = Literal["auto", "isotropic", "diagonal", "unstructured"]
Family = Literal["gaussian", "binomial", "poisson", "negative-binomial", "negative-binomial-linear", "gamma", "ordinal"]
Errors = Literal["auto", "independent", "ar1", "unstructured"]
Plot = Literal["subgroups", "domains", "effects", "residuals", "simulated", "bic"]
INTERCEPT = "(Intercept)"


class Summaries:
    """Sums over each domain's rows, for data that come in parts or lie on a GPU. `fit` takes them for a table."""

    def __init__(self, *, global_: Names = (), varying: Names) -> None:
        self._core = _core.Summaries(name_list(global_), name_list(varying))

    def add(self, rows: Any, domains: Any, *, context: Context | None = None) -> None:
        """A row has the global terms, the varying terms and the response. An intercept is a column of ones."""
        values, context = handed_over(matrix(rows), context)
        self._core.add(started(context), values, *levels_of(pd.Series(host_array(domains))))

    def __copy__(self) -> "Summaries":
        other = Summaries.__new__(Summaries)
        other._core = self._core.copy()
        return other

    def __deepcopy__(self, memo: object) -> "Summaries":
        return self.__copy__()


class Model:
    """What prediction needs of a fit. Its file is that of `hetra diffs fit -o`."""

    def __init__(self, core: _core.Model) -> None:
        self._stored = core

    _fitted_rows: tuple[Table, dict[str, Any]] | None = None

    @property
    def _model(self) -> _core.Model:
        return self._stored

    @takes("predict")
    def predict(
        self, table: Table, *, calibrate: Table | None = None, context: Context | None = None, **options: Any
    ) -> pd.DataFrame:
        """For each row its `prediction`, the 95% interval from `lower` to `upper`, and its `subgroup`.

        An ordinal response adds `p_CATEGORY` for each of its categories. Rows in `calibrate`, with their response,
        place new domains. A row with a missing value gets NaN. `attrs` holds the command line's JSON.
        """
        tables = self._opened(table), None if calibrate is None else self._opened(calibrate)
        return _rows_frame(table, *self._model.predict(started(context), *tables, given("predict", options)))

    @takes("residuals")
    def residuals(
        self, table: Table, *, calibrate: Table | None = None, context: Context | None = None, **options: Any
    ) -> pd.DataFrame:
        """For each row its `prediction`, the `residual` that its response leaves, and two scaled residuals.

        `pearson` is in the row's own standard deviations. `simulated` is the response's place among responses drawn
        from the model, which is uniform between 0 and 1 if the model is right.
        """
        tables = self._opened(table), None if calibrate is None else self._opened(calibrate)
        return _rows_frame(table, *self._model.residuals(started(context), *tables, given("residuals", options)))

    @takes("simulate")
    def simulate(self, table: Table, *, context: Context | None = None, **options: Any) -> pd.DataFrame:
        """Responses drawn from the model for the table's rows, as the columns `sim_1`, `sim_2` and so on."""
        found = self._model.simulate(started(context), self._opened(table), given("simulate", options))
        return _rows_frame(table, *found)

    def _opened(self, table: Table) -> _core.Table:
        return open_table(table, labels=self._model.labels)

    @takes("means")
    def means(self, by: Names, **options: Any) -> Means:
        """`hetra diffs means`: the mean response for each combination of the values of `by`, as emmeans finds it.

        The other categories' levels have equal weights, and the other numbers are at their means.
        """
        result, text = self._model.means(given("means", options | {"by": by}))
        return Means(reported(result), text)

    def _by_maximum_likelihood(self) -> _core.Model:
        return self._model

    def save(self, path: Path) -> None:
        """Writes the file that `load` and `hetra diffs predict` open."""
        self._model.save(os.fspath(path))

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return self._model.to_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),)


def _rows_frame(
    table: Table, values: Any, columns: list[tuple[str, bool, list[str]]], report: _core.Result
) -> pd.DataFrame:
    result = pd.DataFrame(
        {
            name: pd.Categorical.from_codes(np.nan_to_num(cells, nan=-1).astype(int), levels) if is_labelled else cells
            for (name, is_labelled, levels), cells in zip(columns, values, strict=True)
        },
        index=index_of(table),
    )
    result.attrs = reported(report)
    return result


def load(path: Path) -> Model:
    """Opens the file of `Fit.save` or `hetra diffs fit -o`, to predict with."""
    return Model(_core.Model.load(os.fspath(path)))


def from_bytes(content: bytes) -> Model:
    """As `load`, from the file's contents."""
    return Model(_core.Model.from_bytes(content))


# Pickles of version 0.1.0 name it so.
_model_from_bytes = from_bytes


class Summary(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


class Fit(Model):
    """The result of `fit`. A pickle or a copy has all of it but the table that was fitted."""

    suggested: dict[str, Any] | None = None
    """Of subgroups that the search found and did not adopt: their count, `stability`, `p_value` and `reason`."""
    log_likelihood_error: float = 0
    """The standard error that the Krylov solver's random probes leave in `log_likelihood`."""

    def __init__(self, core: _core.Fit, details: dict[str, Any], notes: list[tuple[str, str]]) -> None:
        self._core = core
        self.details = details
        """The command line's JSON, without the domains."""
        self.noise_variance: float = np.nan if details["noise_variance"] is None else details["noise_variance"]
        self.reml_log_likelihood: float = self.details.get("reml_log_likelihood", np.nan)
        self.family: Family = details["family"]
        self.log_likelihood: float = details["log_likelihood"]
        """What R's `logLik` gives for the reported model, whose subgroups count as given."""
        self.log_likelihood_error = details["log_likelihood_error"]
        self.aic: float = details["aic"]
        self.bic: float = details["bic"]
        self.stability: float | None = details.get("stability")
        """How well two halves of the domains agree on the subgroups: 1 is fully, and 0 by chance."""
        self.suggested = details.get("suggested")
        self.outliers: list[str] = details["outliers"]
        self.autocorrelation: float = details["autocorrelation"]
        """Of the noise in two rows that are one unit of `time` apart."""
        self.held_out: dict[str, Any] | None = details.get("held_out")
        """The errors with and without the subgroups on held-out rows, and which model `predicts`."""
        self._fitted_options: dict[str, Any] = {}
        self.converged: bool = details["converged"]
        self.stop_reason: str = details["stop_reason"]
        self.notes = [text for _, text in notes]
        self.note_kinds = [kind for kind, _ in notes]
        self.varying: list[str] = [term["term"] for term in self.details["subgroups"][0]["coefficients"]]

    @cached_property
    def _model(self) -> _core.Model:
        return self._core.model()

    @cached_property
    def _text(self) -> str:
        return self._core.text()

    @cached_property
    def global_(self) -> pd.DataFrame:
        """By term: `estimate` and `std_error`."""
        return (
            pd.DataFrame(self.details["global"], columns=["term", "estimate", "std_error"])
            .set_index("term")
            .astype(float)
        )

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """By subgroup, largest first: its `size`, and the estimate of each varying term."""
        sizes = [subgroup["size"] for subgroup in self.details["subgroups"]]
        table = self._by_subgroup("estimate")
        table.insert(0, "size", sizes, allow_duplicates=True)
        return table

    @cached_property
    def std_errors(self) -> pd.DataFrame:
        """Of the subgroups' estimates."""
        return self._by_subgroup("std_error")

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """By subgroup and term: `estimate`, `std_error`, the 95% interval `lower` to `upper`, `p_value` and `df`.

        The global terms come first, under the subgroup "all". An overdispersed fit adds the `adjusted_std_error` that
        the interval and the p value rest on.
        """
        parts = [{"name": "all", "coefficients": self.details["global"]}, *self.details["subgroups"]]
        return _coefficient_frame(
            [{"subgroup": part["name"]} | term for part in parts for term in part["coefficients"]]
        )

    @cached_property
    def plain(self) -> pd.DataFrame | None:
        """Where a search adopted subgroups, the `coefficients` of the model without them, by term."""
        if "plain" not in self.details:
            return None
        terms = self.details["plain"]["global"] + self.details["plain"]["coefficients"]
        return _coefficient_frame(terms).droplevel("subgroup")

    @cached_property
    def nuisance(self) -> pd.DataFrame:
        """By part and term, the coefficients of any `log_dispersion`, `zero` and `thresholds`."""
        parts = ("log_dispersion", "zero", "thresholds")
        rows = [{"part": part} | term for part in parts for term in self.details.get(part, [])]
        return _frame(rows, ["part", "term"], ["estimate", "std_error", "lower", "upper", "p_value"])

    @cached_property
    def visit_covariance(self) -> pd.DataFrame | None:
        """Of unstructured noise, by visit."""
        found = self.details.get("visit_covariance")
        return None if found is None else pd.DataFrame(found["matrix"], found["visits"], found["visits"])

    @cached_property
    def coefficient_covariance(self) -> pd.DataFrame:
        """R's `vcov`: of the global estimates, and of the first subgroup's."""
        found = self.details["coefficient_covariance"]
        return pd.DataFrame(found["matrix"], found["terms"], found["terms"])

    @cached_property
    def variances(self) -> pd.DataFrame:
        """By grouping factor and term, the variance's `estimate` and its 95% interval from `lower` to `upper`."""
        return _frame(self.details["variances"], ["factor", "term"], ["estimate", "lower", "upper"])

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The same for the correlation of each two terms' effects."""
        return _frame(self.details["correlations"], ["factor", "term", "other_term"], ["estimate", "lower", "upper"])

    @cached_property
    def bootstrap(self) -> pd.DataFrame | None:
        """After `bootstrap=N`, by name: each coefficient's and variance's `estimate`, `lower` and `upper`."""
        found = self.details.get("bootstrap")
        return None if found is None else _frame(found["intervals"], ["name"], ["estimate", "lower", "upper"])

    @cached_property
    def replicates(self) -> pd.DataFrame | None:
        """The estimates behind `bootstrap`, with a row for each replicate."""
        return None if self.bootstrap is None else pd.DataFrame(self._core.replicates(), columns=self.bootstrap.index)

    @cached_property
    def search(self) -> pd.DataFrame:
        """For each number of `subgroups` that was tried, the best mixture's `components` and `bic`."""
        return pd.DataFrame(self.details["search"], columns=["subgroups", "components", "bic"])

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """By domain, its probability of being in each subgroup. Without a search they are 0 or 1."""
        found = self._core.probabilities()
        if found.size == 0:
            found = np.eye(len(self.subgroups))[self.domains.iloc[:, 0].cat.codes]
        return pd.DataFrame(found, self.domains.index, self.subgroups.index)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """By domain, its predicted effects: its own coefficients less its subgroup's."""
        return self.domains.iloc[:, 2:] - self._by_subgroup("estimate").to_numpy()[self.domains.iloc[:, 0].cat.codes]

    @cached_property
    def effect_errors(self) -> pd.DataFrame:
        """The standard errors of `effects`, given the fixed coefficients."""
        return pd.DataFrame(self._core.effect_errors(), self.domains.index, self.varying)

    @cached_property
    def domains(self) -> pd.DataFrame:
        """By domain: its `subgroup`, the `probability` of that, and its own varying coefficients."""
        names, subgroup_of, probability, coefficients = self._core.domains()
        table = pd.DataFrame(coefficients, columns=self.varying, index=pd.Index(names, name="domain"))
        table.insert(0, "probability", probability or 1.0, allow_duplicates=True)
        table.insert(
            0, "subgroup", pd.Categorical.from_codes(subgroup_of, self.std_errors.index), allow_duplicates=True
        )
        return table

    @cached_property
    def suggested_subgroups(self) -> pd.Series | None:
        """By domain, its place in the partition that `suggested` describes."""
        if self.suggested is None:
            return None
        names = [str(s + 1) for s in range(self.suggested["subgroups"])]
        codes = pd.Categorical.from_codes(self._core.suggested(), names)
        return pd.Series(codes, self.domains.index, name="suggested_subgroup")

    @cached_property
    def effect_covariance(self) -> pd.DataFrame:
        """The covariance of a domain's coefficients about its subgroup's, by varying term."""
        return pd.DataFrame(self.details["effect_covariance"], self.varying, self.varying, dtype=float)

    @cached_property
    def other_effects(self) -> pd.DataFrame:
        """By further grouping factor: the number of its `levels`, and the `variance` of their first effect."""
        return _frame(self.details["other_effects"], ["factor"], ["levels", "variance"]).astype({"levels": int})

    @cached_property
    def other_covariances(self) -> dict[str, pd.DataFrame]:
        """For each further grouping factor, the covariance of a level's effects, by term."""
        return {
            each["factor"]: pd.DataFrame(each["covariance"], each["terms"], each["terms"], dtype=float)
            for each in self.details["other_effects"]
        }

    @cached_property
    def level_effects(self) -> dict[str, pd.Series | pd.DataFrame]:
        """For each further grouping factor, its levels' predicted effects: a column for each term if it has slopes."""
        return self._by_level("effects", "effect")

    @cached_property
    def level_errors(self) -> dict[str, pd.Series | pd.DataFrame]:
        """The standard errors of `level_effects`, given the fixed coefficients."""
        return self._by_level("std_errors", "std_error")

    def _by_level(self, key: str, name: str) -> dict[str, pd.Series | pd.DataFrame]:
        columns: dict[str, dict[str, pd.Series]] = {}
        for each in self.details["level_effects"]:
            index = pd.Index(each["names"], name=each["factor"])
            columns.setdefault(each["factor"], {})[each.get("term", INTERCEPT)] = pd.Series(each[key], index, name=name)
        return {
            factor: terms[INTERCEPT] if list(terms) == [INTERCEPT] else pd.DataFrame(terms)
            for factor, terms in columns.items()
        }

    @cached_property
    def tests(self) -> pd.DataFrame:
        """By term, the test that it has no effect: `f_value`, `df`, `denominator_df`, `p_value` and `chi_square`.

        A term that varies between several subgroups has a row for each `subgroup`. That is "all" for any other.
        """
        rows = [{"subgroup": "all", "denominator_df": np.inf} | test for test in self.details["tests"]]
        columns = ["term", "subgroup", "f_value", "chi_square", "df", "denominator_df", "p_value"]
        return pd.DataFrame(rows, columns=columns).set_index("term")

    def _by_maximum_likelihood(self) -> _core.Model:
        is_chosen = len(self.details["subgroups"]) > 1 and self.details["method"] != "given"
        if self.details["likelihood"] == "ml" or is_chosen or self._fitted_rows is None:
            return self._model
        changes: dict[str, Any] = {"likelihood": "ml", "max_subgroups": 1, "bootstrap": None}
        return fit(self._fitted_rows[0], **self._fitted_options | changes)._model

    def summary(self) -> Summary:
        """What `hetra diffs fit` prints."""
        return Summary(self._text)

    def plot(self, kind: Plot = "subgroups", *, terms: Names | None = None, table: Table | None = None) -> Any:
        """A matplotlib figure.

        "subgroups" has the centres with 95% intervals, "domains" the domains in two terms by adopted or suggested
        subgroup, "effects" a normal quantile plot of each term's effects, and "bic" each count that the search tried.
        "residuals" has the Pearson residuals of `table`, or else of the fit's own, against the predictions and normal
        quantiles. "simulated" has the simulated residuals against the predictions' ranks and uniform quantiles.
        """
        chosen = name_list(terms) or self.varying
        if not self.varying and kind in ("subgroups", "domains", "effects"):
            raise _core.InvalidArgument("the model has no random effects; plot its 'residuals' or 'simulated' ones")
        if kind == "effects":
            return _plots.effects(self.effects[chosen], self.outliers)
        if kind == "bic":
            if self.search.empty:
                raise _core.InvalidArgument("only the mixture search has a BIC for each number of subgroups")
            if self.suggested:
                return _plots.bic(self.search, self.suggested["subgroups"], "Suggested, not adopted")
            return _plots.bic(self.search, len(self.subgroups), "The fit")
        if kind in ("residuals", "simulated"):
            source = self._fitted_rows if table is None else (table, {})
            if source is None:
                raise _core.InvalidArgument("this fit holds no rows, so a plot of residuals needs a table")
            if kind == "simulated":
                return _plots.simulated(self.residuals(source[0], **source[1]).dropna())
            return _plots.residuals(self.residuals(source[0], replicates=0, **source[1]).dropna(subset="pearson"))
        if kind == "domains":
            own, centres = self.domains.iloc[:, 2:][chosen[:2]], self._by_subgroup("estimate")
            if self.suggested_subgroups is not None:
                return _plots.domains(own, self.suggested_subgroups, centres, "Suggested, not adopted")
            return _plots.domains(own, self.domains.iloc[:, 0], centres, "Subgroup")
        if kind != "subgroups":
            raise _core.InvalidArgument(f"a plot is of {', '.join(map(repr, get_args(Plot)))}, not {kind!r}")
        return _plots.centres(
            self._by_subgroup("estimate")[chosen],
            (self._by_subgroup("upper") - self._by_subgroup("estimate"))[chosen],
            self.subgroups.iloc[:, 0],
        )

    def _by_subgroup(self, key: str) -> pd.DataFrame:
        subgroups = self.details["subgroups"]
        values = np.array([[term[key] for term in subgroup["coefficients"]] for subgroup in subgroups], dtype=float)
        return pd.DataFrame(
            values, pd.Index([subgroup["name"] for subgroup in subgroups], name="subgroup"), self.varying
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # These are all that `_core` is needed for, besides the model.
        needed = ("_text", "domains", "probabilities", "effect_errors", "suggested_subgroups", "replicates")
        state = {name: getattr(self, name) for name in needed} | vars(self)
        state = {name: value for name, value in state.items() if name not in ("_core", "_model")}
        return _fit_from_bytes, (self.to_bytes(),), state | {"_fitted_rows": None, "_fitted_options": {}}

    def __repr__(self) -> str:
        return "<" + ": ".join(self.summary().splitlines()[:2]) + ">"


def _frame(rows: list[dict[str, Any]], index: list[str], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=index + columns).set_index(index).astype(float)


def _coefficient_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    columns = ["estimate", "std_error", "lower", "upper", "p_value", "df"]
    if any("adjusted_std_error" in row for row in rows):
        rows = [{"adjusted_std_error": row["std_error"]} | row for row in rows]
        columns.append("adjusted_std_error")
    return _frame(rows, ["subgroup", "term"], columns).fillna({"df": np.inf})


def _fit_from_bytes(content: bytes) -> Fit:
    """A fit that has only its model, until `pickle` or `copy` fills in the rest."""
    found = Fit.__new__(Fit)
    vars(found)["_model"] = _core.Model.from_bytes(content)
    return found


def _fit_summaries(summaries: Summaries, context: Context | None, options: dict[str, Any]) -> _core.Fit:
    columns = (
        "formula domain response global_ varying categorical intercept subgroups time weights link zero dispersion"
    )
    if named_in(options, *columns.split()):
        raise _core.InvalidArgument("summaries have their terms already, so the fit takes no columns")
    if options.pop("bootstrap", None):
        raise _core.InvalidArgument("bootstrap draws a response for each row, and summaries have no rows")
    if (options.pop("family", None) or "gaussian") != "gaussian":
        raise _core.InvalidArgument("another family needs the rows and not their summaries, since it reweights them")
    return summaries._core.fit(started(context), given("fit", options))


@takes("fit")
def fit(
    table: Table | Summaries | list[Path], formula: str | None = None, *, context: Context | None = None, **options: Any
) -> Fit:
    """Fits a mixed model, and searches for subgroups among its domains. The options are those of `hetra diffs fit`.

    A `formula` such as "y ~ x + (1 + t | station)" stands in place of the domain, the response and the terms. A list
    of paths counts as one table. Files from `summarise` may be among them, and then give the columns.
    Lists of columns may hold patterns such as "x*".
    """
    options["formula"] = formula
    table = held(table)
    is_files = isinstance(table, list | tuple) and all(isinstance(each, str | os.PathLike) for each in table)
    if isinstance(table, Summaries):
        core = _fit_summaries(table, context, options)
    elif is_files:
        core = _core.fit_files(started(context), list(map(os.fspath, table)), given("fit", options))
    elif isinstance(table, str | os.PathLike) or formula is not None or {"domain", "response"} <= set(options):
        core = _core.fit(started(context), *opened_for("fit", table, options))
    else:
        raise _core.InvalidArgument("a fit needs the domain and the response, or a formula")
    result = core.result()
    found = Fit(core, reported(result), result.notes)
    if not isinstance(table, Summaries) and not is_files:
        found._fitted_rows = table, {name: value for name, value in options.items() if name in JOBS["predict"]}
        found._fitted_options = options | {"context": context}
    return found


def summarise(
    table: Table,
    path: Path,
    formula: str | None = None,
    *,
    min_rows: int | None = None,
    context: Context | None = None,
    **options: Any,
) -> dict[str, Any]:
    """`hetra diffs summarise`: writes each domain's sums to a file that `fit` takes, and returns the counts.

    The other arguments are those of `fit` on columns and on reading. Domains of under `min_rows` rows, by default 5,
    are left out, since their sums would reveal them.
    """
    opened, typed = opened_for("fit", held(table), options | {"formula": formula})
    least = [] if min_rows is None else [("min-rows", str(min_rows))]
    return reported(_core.summarise(started(context), opened, os.fspath(path), typed + least))


def __getattr__(name: str) -> Any:
    # scikit-learn is optional, and slow to import.
    if name != "Regressor":
        raise AttributeError(name)
    from hetra.sklearn import Regressor

    return Regressor
