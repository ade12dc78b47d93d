"""Fitted models of scikit-learn, XGBoost and LightGBM, as files that a market can hold."""

from typing import Any

import numpy as np
import pandas as pd

from hetra import _core, _onnx
from hetra._context import Context
from hetra._probes import Comparison, levels_of, probe_rows
from hetra._tables import letters, name_list, spell


def is_number(text: str) -> bool:
    return bool(pd.notna(pd.to_numeric(text, errors="coerce")))


def encoded(rows: pd.DataFrame, spec: _core.Spec, names: list[str]) -> pd.DataFrame:
    """The rows in a model's own inputs, which may be whole categories, or zeros and ones for their levels."""
    sources = {letters(name): name for name in rows} | {name: name for name in rows}
    columns = {}
    for name in names:
        source = sources.get(name, sources.get(letters(name)))
        category = max(
            (each for each in spec.categories if letters(name).startswith(letters(each))), key=len, default=None
        )
        if source is not None:
            are_words = source in spec.categories and not all(map(is_number, levels_of(spec, source)))
            columns[name] = rows[source].astype(object if are_words else float)
        elif category is not None:
            cells = rows[category].map(lambda level, category=category: letters(f"{category}{level}"))
            columns[name] = (cells == letters(name)).astype(float).mask(rows[category].isna())
        else:
            raise _core.DataError(f"the model takes the column '{name}', which the specification lacks")
    return pd.DataFrame(columns)


class Adder:
    """Finds the file of one fitted model, and the options that it must be added with."""

    def __init__(self, model: Any, spec: _core.Spec, options: dict[str, Any], context: Context | None) -> None:
        self.model = model
        self.spec = spec
        self.options = {name: value for name, value in options.items() if value is not None}
        self.context = context

    def file(self) -> bytes:
        library = type(self.model).__module__.partition(".")[0]
        return {"xgboost": self.xgboost, "lightgbm": self.lightgbm}.get(library, self.scikit_learn)()

    def lightgbm(self) -> bytes:
        """LightGBM itself runs this file, so there is nothing to compare."""
        self.options.setdefault("classes", [spell(label) for label in getattr(self.model, "classes_", [])])
        return str(getattr(self.model, "booster_", self.model).model_to_string()).encode()

    def xgboost(self) -> bytes:
        booster = self.model.get_booster() if hasattr(self.model, "get_booster") else self.model
        file = bytes(booster.save_raw("ubj"))
        if booster is self.model:
            return file
        own = {"rounds": "best", "missing_value": None if pd.isna(self.model.missing) else self.model.missing}
        # An estimator cannot be asked about probe rows without the types of its categories.
        if "c" not in (booster.feature_types or []) and not self.options.keys() & {*own, "inputs", "levels"}:
            self.options |= own
            self.compare(file, self.probes(), self.input_names())
        self.options = own | self.options
        return file

    def scikit_learn(self) -> bytes:
        _onnx.require_fitted(self.model)
        rows, names = self.probes(), self.input_names()
        for column, levels in _onnx.numbered_categories(self.model).items():
            if column in rows:
                rows[column] = np.resize(levels, len(rows))
                self.options["values"] = {column: [spell(level) for level in levels]} | self.options.get("values", {})
        file, taken = _onnx.converted(self.model, encoded(rows, self.spec, names), bool(self.spec.has_blanks))
        if hasattr(self.model, "feature_names_in_"):
            self.options["inputs"] = taken
        if dropped := {letters(name) for name in names} - {letters(name) for name in taken}:
            kept = [
                name for name in self.spec.columns if not dropped & {letters(name), letters(name.partition("=")[0])}
            ]
            self.spec = self.spec.with_columns(kept)
        comparison = self.compare(file, rows, names)
        # A level's column is blank only if its whole category is.
        whole = {name: source for name in taken for source in rows if letters(source) == letters(name)}
        blanks = comparison.taking_blanks(rows, list(whole.values()))
        self.options["fill"] = name_list(self.options.get("fill")) + [
            source for source in whole.values() if source not in blanks
        ]
        return file

    def columns(self) -> list[str]:
        names = self.spec.columns or name_list(self.options.get("columns")) or self.own_names()
        if not names:
            raise _core.DataError("neither the model nor the specification names the columns")
        return names

    def own_names(self) -> list[str]:
        return [str(name) for name in getattr(self.model, "feature_names_in_", [])]

    def probes(self) -> pd.DataFrame:
        return probe_rows(self.spec, self.columns())

    def input_names(self) -> list[str]:
        """The specification's name for each of the model's inputs."""
        names = name_list(self.options.get("inputs")) or self.own_names() or self.columns()
        count = getattr(self.model, "n_features_in_", len(names))
        if count != len(names):
            raise _core.DataError(f"the model takes {count} inputs, and the specification has {len(names)} columns")
        return names

    def compare(self, file: bytes, rows: pd.DataFrame, names: list[str]) -> Comparison:
        def predict(table: pd.DataFrame) -> Any:
            inputs = encoded(table, self.spec, names)
            return self.model.predict(
                inputs.set_axis(self.own_names(), axis="columns") if self.own_names() else inputs.to_numpy()
            )

        reading = {name: self.options.get(name) for name in ("columns", "inputs", "values", "rounds", "missing_value")}
        comparison = Comparison(predict, file, self.spec, reading, self.context)
        comparison.require_same(rows, type(self.model).__name__)
        return comparison
