"""Rows like a specification's, on which a stored model must give its estimator's answers."""

import json
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hetra import _core
from hetra._context import Context, started
from hetra._options import given
from hetra._tables import open_table, spell

ROWS = 200  # of each kind
BLANK_ROWS = 25  # for each column
# ONNX computes in single precision, so a row now and then falls on the other side of a tree's threshold.
TOLERANCE = 1e-3
MOST_DIFFERING = 0.02


def sample_of(table: pd.DataFrame) -> pd.DataFrame:
    """Evenly spaced rows."""
    return table.iloc[:: len(table) // ROWS + 1].copy()


def levels_of(spec: _core.Spec, category: str) -> list[str]:
    return [name[len(category) + 1 :] for name in spec.columns if name.startswith(category + "=")]


def made_up_rows(spec: _core.Spec, names: list[str]) -> pd.DataFrame:
    """Its points with noise of its spread, and each category's levels in turn. `names` are its columns."""
    random = np.random.default_rng(0)
    points = spec.points()
    values = np.resize(points, (ROWS, len(names))) + random.normal(size=(ROWS, len(names))) * (spec.spread or 0)
    numbers = pd.DataFrame(values.astype(np.float32).astype(np.float64), columns=names)
    columns = {
        name: numbers[name] for name in names if not any(name.startswith(f"{each}=") for each in spec.categories)
    }
    for category in spec.categories:
        columns[category] = random.permutation(
            np.resize(np.array(levels_of(spec, category) or [""], dtype=object), ROWS)
        )
    return pd.DataFrame(columns)


def rounded(column: pd.Series) -> pd.Series:
    """To whole numbers, or to one, two or three digits of its deviation, as tables have their values."""
    first = -int(np.floor(np.log10(column.std() or 1)))
    choices = [column.round(digits) for digits in (0 if first < 1 else first, first, first + 1, first + 2)]
    return pd.Series(np.choose(np.arange(len(column)) % len(choices), choices))


def own_rows(made_up: pd.DataFrame, sample: pd.DataFrame, spec: _core.Spec) -> pd.DataFrame:
    """The table's rows, with a made-up cell for each blank and each level that the specification lacks."""
    sample = sample.rename(columns=str).reset_index(drop=True)
    rows = made_up.head(len(sample)).copy()
    for name in (name for name in rows if list(sample.columns).count(name) == 1):
        if name in spec.categories:
            cells = sample[name].astype(object).map(spell)
            rows[name] = cells.where(cells.isin(levels_of(spec, name)), rows[name])
        elif pd.api.types.is_numeric_dtype(sample[name]):
            rows[name] = sample[name].astype(float).fillna(rows[name])
    return rows


def probe_rows(spec: _core.Spec, names: list[str], sample: pd.DataFrame | None) -> pd.DataFrame:
    """Indexed by their kind. A tree's threshold is often a value of the table, which only rows with ties can meet."""
    made_up = made_up_rows(spec, names)
    kinds = {} if sample is None else {"table": own_rows(made_up, sample, spec)}
    with_ties = made_up.assign(**{name: rounded(made_up[name]) for name in made_up if name not in spec.categories})
    return pd.concat(kinds | {"made-up": made_up, "rounded": with_ties}).droplevel(1)


class Comparison:
    """An estimator beside the learnware that it would become."""

    def __init__(
        self,
        model: Any,
        inputs_of: Callable[[pd.DataFrame], Any],
        file: bytes,
        spec: _core.Spec,
        options: dict[str, Any],
        context: Context | None,
    ) -> None:
        self.model = model
        self.inputs_of = inputs_of
        self.context = started(context)
        self.market = _core.Market(b"")
        # This market stays in memory. The user's own refuses a model that is made of rows.
        added = self.market.add(
            self.context,
            _core.ModelFile.from_bytes(file),
            spec,
            given("add", options | {"name": "model", "allow_rows": True}),
        )
        self.classes = json.loads(added.json)["classes"]

    def answers(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A column of values or of the classes' names, and then any probabilities by their class."""
        settings = {"force": True, "combine": "route", "probabilities": bool(self.classes)}
        found, classes, _, doubts, result = self.market.reuse(
            self.context, open_table(rows), None, given("reuse", settings)
        )
        if not classes:
            return pd.DataFrame({"": found[:, 0]})
        labels = pd.DataFrame({"": np.array(classes, dtype=object)[found[:, 0].astype(int)]})
        is_certain = "no_probabilities" in json.loads(result.json)["note_kinds"]
        return labels if is_certain else labels.join(pd.DataFrame(found[:, 3:], columns=doubts))

    def expected(self, rows: pd.DataFrame) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            inputs = self.inputs_of(rows)
            values = np.asarray(self.model.predict(inputs))
            probabilities = self.model.predict_proba(inputs) if hasattr(self.model, "predict_proba") else None
        if values.size != len(rows):
            raise _core.DataError(f"the model predicts {values.size // len(rows)} targets, and a learnware has one")
        if not self.classes:
            return pd.DataFrame({"": values.ravel().astype(float)})
        labels = pd.DataFrame({"": [self.name_of(label) for label in values.ravel()]}, dtype=object)
        if probabilities is None or probabilities.shape[1] != len(self.model.classes_):
            return labels
        return labels.join(pd.DataFrame(probabilities, columns=[f"p_{self.name_of(c)}" for c in self.model.classes_]))

    def name_of(self, label: Any) -> str:
        """ONNX has no truth values among its labels."""
        return spell(int(label) if isinstance(label, np.bool_) and "1" in self.classes else label)

    def differ(self, found: pd.DataFrame, expected: pd.DataFrame) -> Any:
        if not self.classes:
            return ~np.isclose(found[""], expected[""], rtol=1e-5, atol=TOLERANCE * expected[""].std(ddof=0))
        # Reuse swaps two probabilities where an SVM's label is not its most probable class.
        shared = found.columns.intersection(expected.columns).drop("")
        gaps = np.abs(np.sort(found[shared].to_numpy(float)) - np.sort(expected[shared].to_numpy(float)))
        return (found[""] != expected[""]).to_numpy() | (gaps > 10 * TOLERANCE).any(axis=1)

    def fault(self, rows: pd.DataFrame) -> str:
        """How the two differ on some kind of probe rows; empty if they do not."""
        expected, found = self.expected(rows), self.answers(rows)
        differ = self.differ(found, expected)
        for kind in rows.index.unique():
            if (own := differ[rows.index == kind]).mean() > MOST_DIFFERING:
                first = np.flatnonzero(differ & (rows.index == kind))[0]
                shown = [", ".join(f"{cell:.6}" for cell in each.iloc[first]) for each in (found, expected)]
                return (
                    f"differs from the original on {own.sum()} of {len(own)} probe rows: "
                    f"it predicts {shown[0]} in place of {shown[1]}, for one"
                )
        return ""

    def on_blanks(self, rows: pd.DataFrame, candidates: list[str]) -> dict[str, bool]:
        """For each column whose blanks the estimator takes, whether the stored model treats them in the same way."""
        trials, expected = {}, {}
        for name in candidates:
            trial = rows.head(BLANK_ROWS).copy()
            trial[name] = trial[name].mask(np.ones(len(trial), dtype=bool))
            try:
                expected[name], trials[name] = self.expected(trial), trial
            except (ValueError, TypeError):
                continue
        if not trials:
            return {}
        found = self.answers(pd.concat([*trials.values(), rows]))[: -len(rows)]
        differ = self.differ(found, pd.concat(expected.values(), ignore_index=True)).reshape(len(trials), -1)
        return dict(zip(trials, differ.sum(axis=1) <= 1, strict=True))
