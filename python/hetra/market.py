"""A market of trained models, in the same file as `hetra market` keeps."""

import json
import os
from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from hetra import _core, _onnx, _plots
from hetra._context import Context, option_text, started, warn
from hetra._tables import Names, Path, Table, as_frame, index_of, name_list, open_table
from hetra.spec import Spec, load

__all__ = ["Market", "Search"]

Method = Literal["mixture", "subspace"]
Combination = Literal["auto", "route", "average", "vote", "prune", "stack"]


class Search:
    """What a search found. It is true if there is a match."""

    def __init__(self, details: dict[str, Any]) -> None:
        self.details = details
        """The command line's JSON."""
        self.match: bool = details["match"]
        self.reason: str = details["reason"]
        self.learnwares = pd.DataFrame(details["learnwares"], columns=["name", "weight", "missing_columns"]).set_index(
            "name"
        )
        """By name, heaviest first. Without a match there are none, unless the search was forced."""

    def plot(self) -> Any:
        """A matplotlib figure of the weights; without a match, of the nearest learnwares'."""
        return _plots.weights(self.details["learnwares"] or self.details["nearest"], self.match)

    def __bool__(self) -> bool:
        return self.match

    def __repr__(self) -> str:
        return f"Match: {self.reason}\n{self.learnwares[['weight']]}" if self.match else f"No match: {self.reason}"


class Market:
    """A market file or a bundle. The first `add` creates it, and each call opens it anew."""

    def __init__(self, path: Path, *, context: Context | None = None) -> None:
        self.path = os.fspath(path)
        self.context = context

    def add(
        self,
        name: str,
        model: Any,
        spec: Spec | Path,
        *,
        tags: Names = (),
        description: str = "",
        replace: bool = False,
    ) -> None:
        """`model` is a file as `hetra market add` takes it, such a file's bytes, or a fitted scikit-learn model.

        That is converted to ONNX, and never pickled.
        """
        core = _as_spec(spec)._core
        if not isinstance(model, str | bytes | os.PathLike):
            core = core.with_columns(_onnx.input_columns(model, core.columns))
            model = _onnx.converted(model, core.columns)
        file = _core.ModelFile.from_bytes(model) if isinstance(model, bytes) else _core.ModelFile.load(os.fspath(model))
        _core.add(started(self.context), self.path, name, file, core, name_list(tags), description, replace)

    def remove(self, name: str) -> None:
        _core.remove(self.path, name)

    def list(self, *, tags: Names = (), names: Names = ()) -> pd.DataFrame:
        """By name: `columns`, `rows`, `tags` and `description`."""
        listed = json.loads(_core.listings(self.path, name_list(tags), name_list(names)))
        return pd.DataFrame(listed, columns=["name", "columns", "rows", "tags", "description"]).set_index("name")

    def check(self) -> tuple[str, ...]:
        """The problems with the file or its learnwares; none if it is sound."""
        return tuple(_core.check(started(self.context), self.path))

    def search(
        self,
        spec: Spec | Path,
        *,
        bundle: Path | None = None,
        method: Method | None = None,
        tags: Names = (),
        names: Names = (),
        force: bool = False,
        threshold: float | None = None,
        tolerance: float | None = None,
        shortlist: int | None = None,
        seed: int | None = None,
        dimension: int | None = None,
        sweeps: int | None = None,
        component_weights: Mapping[str, float] | None = None,
        weight_penalty: float | None = None,
    ) -> Search:
        """With a match, it also writes the `bundle` that a user needs to predict on their own machine."""
        matching = self._matching(
            tags,
            names,
            component_weights,
            method=method,
            threshold=threshold,
            tolerance=tolerance,
            shortlist=shortlist,
            seed=seed,
            dimension=dimension,
            sweeps=sweeps,
            weight_penalty=weight_penalty,
        )
        details, notes = matching.search(started(self.context), _as_spec(spec)._core, os.fspath(bundle or ""), force)
        warn(notes)
        return Search(json.loads(details))

    def reuse(
        self,
        table: Table,
        *,
        columns: Names = (),
        exclude: Names = (),
        labelled: Table | None = None,
        target: str | None = None,
        combine: Combination | None = None,
        method: Method | None = None,
        tags: Names = (),
        names: Names = (),
        force: bool = False,
        threshold: float | None = None,
        tolerance: float | None = None,
        shortlist: int | None = None,
        seed: int | None = None,
        dimension: int | None = None,
        sweeps: int | None = None,
        component_weights: Mapping[str, float] | None = None,
        weight_penalty: float | None = None,
    ) -> pd.DataFrame:
        """For each row its `prediction`, its most probable `learnware`, and whether that has it `covered`.

        Labels are text, or whole numbers if all of them spell one. `attrs` holds the search's JSON. For a 2-D
        array or tensor, `columns` names all its columns.
        """
        index = index_of(table)
        if name_list(columns) and not isinstance(table, pd.DataFrame | Mapping | str | os.PathLike):
            table = as_frame(table).set_axis(name_list(columns), axis="columns")
        matching = self._matching(
            tags,
            names,
            component_weights,
            method=method,
            threshold=threshold,
            tolerance=tolerance,
            shortlist=shortlist,
            seed=seed,
            dimension=dimension,
            sweeps=sweeps,
            weight_penalty=weight_penalty,
        )
        known = None if labelled is None else open_table(labelled)
        rows, classes, learnwares, details, notes = matching.reuse(
            started(self.context),
            open_table(table),
            name_list(columns),
            name_list(exclude),
            known,
            target or "",
            option_text(combine=combine, force=force),
        )
        warn(notes)
        prediction = _typed(classes).take(rows[:, 0].astype(int)).to_numpy() if classes else rows[:, 0]
        learnware = pd.Categorical.from_codes(rows[:, 1].astype(int), learnwares)
        result = pd.DataFrame(
            {"prediction": prediction, "learnware": learnware, "covered": rows[:, 2] > 0}, index=index
        )
        result.attrs = json.loads(details)
        return result

    def _matching(
        self, tags: Names, names: Names, component_weights: Mapping[str, float] | None, **options: object
    ) -> _core.Matching:
        weights = dict(component_weights or {})
        return _core.Matching(self.path, name_list(tags), name_list(names), option_text(**options), weights)

    def __repr__(self) -> str:
        return f"Market({self.path!r})"


def _as_spec(spec: Spec | Path) -> Spec:
    return spec if isinstance(spec, Spec) else load(spec)


def _typed(labels: list[str]) -> pd.Index:
    are_whole = all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels)
    return pd.Index([int(label) for label in labels] if are_whole else labels)
