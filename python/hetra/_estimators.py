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
    rows = rows.reset_index(drop=True)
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

    def __init__(
        self,
        model: Any,
        spec: _core.Spec,
        sample: pd.DataFrame | None,
        options: dict[str, Any],
        context: Context | None,
    ) -> None:
        self.model = _onnx.chosen_estimator(model)
        self.spec = spec
        self.sample = sample
        self.options = {name: value for name, value in options.items() if value is not None}
        self.context = context

    def file(self) -> bytes:
        return {"xgboost": self.xgboost, "lightgbm": self.lightgbm}.get(
            _onnx.library_of(self.model), self.scikit_learn
        )()

    def lightgbm(self) -> bytes:
        booster = getattr(self.model, "booster_", self.model)
        file = str(booster.model_to_string()).encode()
        if booster is not self.model:
            # The file does not say which columns were categories. Where there are as many lists as columns of
            # words, it is those.
            words = [name for name in self.input_names() if self.has_words(name)]
            lists = booster.pandas_categorical or []
            self.probe_booster(file, {}, dict.fromkeys(words) if len(words) == len(lists) else None)
        return file

    def xgboost(self) -> bytes:
        booster = self.model.get_booster() if hasattr(self.model, "get_booster") else self.model
        file = bytes(booster.save_raw("ubj"))
        if booster is self.model:
            self.options.setdefault("rounds", "all")
            return file
        own = {"rounds": "best", "missing_value": None if pd.isna(self.model.missing) else self.model.missing}
        kinds = zip(self.own_names(), booster.feature_types or [], strict=False)
        coded = [name for name, kind in kinds if kind == "c"]
        levels = {name: self.options.get("levels", {}).get(name) for name in coded}
        self.probe_booster(file, own, levels if all(map(self.has_words, coded)) else None)
        return file

    def probe_booster(self, file: bytes, own: dict[str, Any], categories: dict[str, Any] | None) -> None:
        """`own` are the estimator's settings. It cannot be asked about rows unless its `categories` are known."""
        own["classes"] = [spell(label) for label in getattr(self.model, "classes_", [])]
        # Options that overrule the estimator are meant to change its answers.
        overrules = any(
            self.options.get(name) not in (None, "nan", own.get(name)) and not pd.isna(self.options[name])
            for name in ("rounds", "missing_value")
        )
        self.options = own | self.options
        if categories is None or overrules:
            return
        rows, names = self.probes(), self.input_names()
        comparison = self.comparison(file, names, categories, classes=own["classes"])
        if fault := comparison.fault(rows):
            raise _core.DataError(f"the stored {type(self.model).__name__} {fault}")

    def scikit_learn(self) -> bytes:
        _onnx.require_fitted(self.model)
        rows, names = self.probes(), self.input_names()
        for column, levels in _onnx.numbered_categories(self.model).items():
            if column in rows:
                rows[column] = np.resize(levels, len(rows))
                self.options["values"] = {column: [spell(level) for level in levels]} | self.options.get("values", {})
        whole_spec, failure = self.spec, None
        for precision in _onnx.precisions_for(self.model):
            try:
                file, taken = _onnx.converted(
                    self.model, encoded(rows, whole_spec, names), bool(whole_spec.has_blanks), precision
                )
                self.keep_inputs(whole_spec, names, taken)
                comparison = self.comparison(file, names, {}, whole_spec)
                if fault := comparison.fault(rows):
                    raise _core.DataError(f"the converted {type(self.model).__name__} {fault}")
            except _core.DataError as error:
                failure = error
                continue
            self.settle_blanks(comparison, rows, taken)
            return file
        raise failure or _core.DataError("the model cannot be converted")

    def keep_inputs(self, spec: _core.Spec, names: list[str], taken: list[str]) -> None:
        """The graph has only the inputs that the pipeline uses."""
        if hasattr(self.model, "feature_names_in_"):
            self.options["inputs"] = taken
        if dropped := {letters(name) for name in names} - {letters(name) for name in taken}:
            kept = [name for name in spec.columns if not dropped & {letters(name), letters(name.partition("=")[0])}]
            self.spec = spec.with_columns(kept)

    def settle_blanks(self, comparison: Comparison, rows: pd.DataFrame, taken: list[str]) -> None:
        """Blanks are filled in where the model has not learnt about them. Where it has, it must answer as before."""
        filled = name_list(self.options.get("fill"))
        # A level's column is blank only if its whole category is.
        whole = [
            source for name in taken for source in rows if letters(source) == letters(name) and source not in filled
        ]
        is_same = comparison.on_blanks(rows, whole)
        for name in (name for name, same in is_same.items() if not same and self.has_learnt_blanks(name)):
            raise _core.DataError(
                f"the converted {type(self.model).__name__} answers otherwise than the original when '{name}' is "
                f"blank; fill='{name}' adds it with such blanks filled in"
            )
        self.options["fill"] = filled + [name for name in whole if not is_same.get(name)]

    def has_learnt_blanks(self, name: str) -> bool:
        if any(hasattr(part, "missing_values") for part in _onnx.parts_of(self.model)):
            return True
        if self.sample is None or name not in self.sample or not self.sample.isna().to_numpy().any():
            return bool(self.spec.has_blanks)
        return bool(self.sample[name].isna().any())

    def has_words(self, name: str) -> bool:
        found = [each for each in self.spec.categories if letters(each) == letters(name)]
        return bool(found) and not all(map(is_number, levels_of(self.spec, found[0])))

    def columns(self) -> list[str]:
        names = self.spec.columns or name_list(self.options.get("columns")) or self.own_names()
        if not names:
            raise _core.DataError("neither the model nor the specification names the columns")
        return names

    def own_names(self) -> list[str]:
        """LightGBM makes up names for an array's columns."""
        names = [str(name) for name in getattr(self.model, "feature_names_in_", [])]
        return [] if names[:1] == ["Column_0"] else names

    def probes(self) -> pd.DataFrame:
        return probe_rows(self.spec, self.columns(), self.sample)

    def input_names(self) -> list[str]:
        """The specification's name for each of the model's inputs."""
        names = name_list(self.options.get("inputs")) or self.own_names() or self.columns()
        count = getattr(self.model, "n_features_in_", len(names))
        if count != len(names):
            raise _core.DataError(f"the model takes {count} inputs, and the specification has {len(names)} columns")
        return names

    def comparison(
        self, file: bytes, names: list[str], categories: dict[str, Any], spec: _core.Spec | None = None, **more: Any
    ) -> Comparison:
        def inputs_of(table: pd.DataFrame) -> Any:
            inputs = encoded(table, spec or self.spec, names)
            inputs = inputs.astype({name: pd.CategoricalDtype(levels) for name, levels in categories.items()})
            return inputs.set_axis(self.own_names(), axis="columns") if self.own_names() else inputs.to_numpy()

        reading = ("columns", "inputs", "levels", "values", "rounds", "missing_value")
        options = {name: self.options.get(name) for name in reading} | more
        return Comparison(self.model, inputs_of, file, self.spec, options, self.context)
