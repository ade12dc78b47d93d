"""The reuse of a market as scikit-learn estimators. `hetra.sklearn` exports them."""

import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from hetra import _core
from hetra._context import Context, Note
from hetra._tables import Names, Path, as_frame, host_array, name_list, named, spell
from hetra.market import Combination, Market, Method
from hetra.predictor import Predictor

LABEL = "(label)"

Self = TypeVar("Self", bound="MarketEstimator")


class MarketEstimator(BaseEstimator):  # type: ignore[misc, unused-ignore]
    """`fit` searches the market with the rows of X, and learns from those whose y is not missing. It needs no y.

    The arguments are those of `Market.reuse`. `columns` names the columns of an array.
    """

    classifies: bool

    def __init__(
        self,
        market: Market | Path | None = None,
        *,
        target: str | None = None,
        columns: Names | None = None,
        rename: Mapping[str, str | Mapping[str, str]] | None = None,
        unit: Mapping[str, str] | None = None,
        tags: Names | None = None,
        names: Names | None = None,
        method: Method | None = None,
        combine: Combination | None = None,
        tolerance: float | None = None,
        force: bool = False,
        mix_targets: bool = False,
        disagreement: float | None = None,
        seed: int | None = None,
        context: Context | None = None,
    ) -> None:
        self.market = market
        self.target = target
        self.columns = columns
        self.rename = rename
        self.unit = unit
        self.tags = tags
        self.names = names
        self.method = method
        self.combine = combine
        self.tolerance = tolerance
        self.force = force
        self.mix_targets = mix_targets
        self.disagreement = disagreement
        self.seed = seed
        self.context = context

    def fit(self: Self, X: Any, y: Any = None) -> Self:
        if self.market is None:
            raise _core.InvalidArgument("an estimator needs a market to be fitted")
        market = self.market if isinstance(self.market, Market) else Market(self.market, context=self.context)
        options = {
            name: value for name, value in self.get_params(deep=False).items() if name not in ("market", "context")
        }
        frame = as_frame(named(X, name_list(self.columns)))
        labels = pd.Series([] if y is None else host_array(y).ravel())
        if y is not None and len(labels) != len(frame):
            raise _core.InvalidArgument(f"X has {len(frame)} rows, and y has {len(labels)}")
        labelled = None
        if labels.notna().any():
            options["target"] = self.target or LABEL
            known = labels.dropna()
            labelled = frame.iloc[known.index].assign(
                **{options["target"]: (known.map(spell) if self.classifies else known).to_numpy()}
            )
        self._keep(market.predictor(frame, labelled=labelled, **options), labels.dropna().infer_objects().unique())
        self.n_features_in_ = frame.shape[1]
        self.feature_names_in_ = frame.columns.astype(str).to_numpy(dtype=object)
        return self

    def save(self, path: Path) -> None:
        """As `hetra reuse --save` does."""
        check_is_fitted(self)
        self.predictor_.save(path)

    def _keep(self, predictor: Predictor, labels: Any = ()) -> None:
        if bool(predictor.classes) != self.classifies:
            other = "MarketClassifier" if predictor.classes else "MarketRegressor"
            raise _core.DataError(f"the learnwares that fit need a {other}")
        self.predictor_ = predictor

    def _checked(self, X: Any) -> Any:
        """The columns must be those of `fit`. If they have names, their order does not matter."""
        frame, fitted = as_frame(X), list(self.feature_names_in_)
        if frame.shape[1] != len(fitted):
            raise _core.DataError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting {len(fitted)} features "
                "as input"
            )
        if isinstance(frame.columns, pd.RangeIndex):
            return frame.set_axis(fitted, axis="columns")
        if unseen := sorted(set(map(str, frame.columns)) - set(fitted)):
            raise _core.DataError(
                f"The feature names should match those that were passed during fit, which did not have {unseen[:5]}"
            )
        return frame

    def _predicted(self, X: Any, **options: Any) -> pd.DataFrame:
        check_is_fitted(self)
        rows = self._checked(X) if hasattr(self, "feature_names_in_") else X
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = self.predictor_.predict(rows, context=self.context, **options)
        # Nearly every batch has a row that is not covered, and `fit` has said so.
        for each in caught:
            if not isinstance(each.message, Note) or each.message.kind != "uncovered_rows":
                warnings.warn(each.message, stacklevel=3)
        return found


class MarketRegressor(RegressorMixin, MarketEstimator):  # type: ignore[misc, unused-ignore]
    __doc__ = MarketEstimator.__doc__
    classifies = False

    def predict(self, X: Any) -> Any:
        return self._predicted(X)["prediction"].to_numpy()

    def predict_interval(self, X: Any) -> Any:
        """For each row the two ends of its 95% interval. It needs a fit with labels."""
        return self._predicted(X, intervals=True)[["lower", "upper"]].to_numpy()


class MarketClassifier(ClassifierMixin, MarketEstimator):  # type: ignore[misc, unused-ignore]
    __doc__ = MarketEstimator.__doc__
    classifies = True

    def predict(self, X: Any) -> Any:
        return self._predicted(X)["prediction"].map(self._own_labels).to_numpy(dtype=self.classes_.dtype)

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        return self._predicted(X, probabilities=True)[[f"p_{name}" for name in self._own_labels]].to_numpy()

    def _keep(self, predictor: Predictor, labels: Any = ()) -> None:
        """Classes take the spelling and type of the user's labels, so that scikit-learn's scores can compare them."""
        super()._keep(predictor)
        own = {spell(label).lower(): label for label in labels}
        are_texts = any(isinstance(label, str) for label in labels)
        pairs = [(own.get(str(name).lower(), str(name) if are_texts else name), name) for name in predictor.classes]
        pairs.sort(key=lambda pair: (isinstance(pair[0], str), pair[0]))
        self._own_labels = {name: label for label, name in pairs}
        self.classes_ = np.asarray(pd.Series(list(self._own_labels.values())))


def load(path: Path, *, context: Context | None = None) -> MarketClassifier | MarketRegressor:
    """A fitted estimator, from the file of `save` or of `hetra reuse --save`."""
    predictor = Predictor.load(path)
    estimator = MarketClassifier(context=context) if predictor.classes else MarketRegressor(context=context)
    estimator._keep(predictor)
    return estimator
