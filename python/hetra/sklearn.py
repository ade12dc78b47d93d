"""DiffS, and the reuse of a market, as scikit-learn estimators."""

from typing import Any

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from hetra import diffs
from hetra._context import Context
from hetra._market_estimators import MarketClassifier, MarketRegressor, load
from hetra._tables import Names, as_frame, host_array, name_list

__all__ = ["MarketClassifier", "MarketRegressor", "Regressor", "load"]

RESPONSE = "(response)"


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc, unused-ignore]
    """One column of X names each row's domain; in an array, columns go by number.

    By default the columns that are not that, the `time` or in `global_terms` vary; scikit-learn keeps names such as
    `global_` for results. A domain that `fit` never saw gets the population's prediction, with a `Note`, so folds may
    cut through domains or between them.
    """

    def __init__(
        self,
        domain: str | int = 0,
        *,
        global_terms: Names = (),
        varying: Names | None = None,
        intercept: diffs.Intercept | None = None,
        method: diffs.Method | None = None,
        covariance: diffs.Covariance | None = None,
        max_subgroups: int | None = None,
        subgroup_count: int | None = None,
        time: str | int | None = None,
        errors: diffs.Errors | None = None,
        level: diffs.Level | None = None,
        seed: int | None = None,
        context: Context | None = None,
    ) -> None:
        self.domain = domain
        self.global_terms = global_terms
        self.varying = varying
        self.intercept = intercept
        self.method = method
        self.covariance = covariance
        self.max_subgroups = max_subgroups
        self.subgroup_count = subgroup_count
        self.time = time
        self.errors = errors
        self.level = level
        self.seed = seed
        self.context = context

    def fit(self, X: Any, y: Any) -> "Regressor":
        frame = as_frame(X)
        columns = [str(name) for name in frame.columns]

        def named(chosen: Names) -> list[str]:
            return [
                columns[int(name)] if name not in columns and name.isdigit() else name for name in name_list(chosen)
            ]

        domain, global_, time = (
            named(self.domain),
            named(self.global_terms),
            named(() if self.time is None else self.time),
        )
        others = [name for name in columns if name not in domain + global_ + time]
        self.fit_ = diffs.fit(
            frame.assign(**{RESPONSE: host_array(y).ravel()}),
            domain=domain[0],
            response=RESPONSE,
            global_=global_,
            varying=others if self.varying is None else named(self.varying),
            intercept=self.intercept,
            method=self.method,
            covariance=self.covariance,
            max_subgroups=self.max_subgroups,
            subgroup_count=self.subgroup_count,
            time=time[0] if time else None,
            errors=self.errors,
            seed=self.seed,
            context=self.context,
        )
        self.n_features_in_ = len(columns)
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.fit_.predict(X, level=self.level, context=self.context)["prediction"].to_numpy()
