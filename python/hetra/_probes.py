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

ROWS = 200
BLANK_ROWS = 4  # for each column
# ONNX computes in single precision, so a row now and then falls on the other side of a tree's threshold.
TOLERANCE = 1e-3
MOST_DIFFERING = 0.02


def levels_of(spec: _core.Spec, category: str) -> list[str]:
    return [name[len(category) + 1 :] for name in spec.columns if name.startswith(category + "=")]


def probe_rows(spec: _core.Spec, names: list[str]) -> pd.DataFrame:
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


class Comparison:
    """An estimator beside the learnware that it would become."""

    def __init__(
        self,
        own: Callable[[pd.DataFrame], Any],
        file: bytes,
        spec: _core.Spec,
        options: dict[str, Any],
        context: Context | None,
    ) -> None:
        self.own = own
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

    def answers(self, rows: pd.DataFrame) -> Any:
        """Values, or the names of classes."""
        found, classes, *_ = self.market.reuse(
            self.context, open_table(rows), None, given("reuse", {"force": True, "combine": "route"})
        )
        return np.array(classes, dtype=object)[found[:, 0].astype(int)] if classes else found[:, 0]

    def expected(self, rows: pd.DataFrame) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values = np.asarray(self.own(rows))
        if values.size != len(rows):
            raise _core.DataError(f"the model predicts {values.size // len(rows)} targets, and a learnware has one")
        values = values.ravel()
        if not self.classes:
            return values.astype(float)
        # ONNX has no truth values among its labels.
        return np.array(
            [spell(int(label) if isinstance(label, np.bool_) and "1" in self.classes else label) for label in values],
            dtype=object,
        )

    def differ(self, found: Any, expected: Any) -> Any:
        if self.classes:
            return found != expected
        return ~np.isclose(found, expected, rtol=1e-5, atol=TOLERANCE * expected.std())

    def require_same(self, rows: pd.DataFrame, kind: str) -> None:
        expected, found = self.expected(rows), self.answers(rows)
        differ = self.differ(found, expected)
        if differ.mean() > MOST_DIFFERING:
            raise _core.DataError(
                f"the converted {kind} differs from the original on {differ.sum()} of {len(rows)} probe rows: "
                f"it predicts {found[differ][0]} in place of {expected[differ][0]}, for one"
            )

    def taking_blanks(self, rows: pd.DataFrame, candidates: list[str]) -> list[str]:
        """The columns whose blanks the estimator takes, and the stored model treats in the same way."""
        trials, expected = {}, {}
        for name in candidates:
            trial = rows.head(BLANK_ROWS).copy()
            trial[name] = trial[name].mask(np.ones(len(trial), dtype=bool))
            try:
                expected[name], trials[name] = self.expected(trial), trial
            except (ValueError, TypeError):
                continue
        if not trials:
            return []
        found = self.answers(pd.concat([*trials.values(), rows]))[: -len(rows)]
        differ = self.differ(found, np.concatenate(list(expected.values()))).reshape(len(trials), -1).any(axis=1)
        return [name for name, differs in zip(trials, differ, strict=True) if not differs]
