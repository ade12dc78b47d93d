"""A market of trained models, in the same file as `hetra market` keeps."""

import os
from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from hetra import _core, _onnx, _plots
from hetra._context import Context, reported, started
from hetra._options import given, takes
from hetra._tables import Path, Table, as_frame, index_of, name_list, open_table
from hetra._training import Trained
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
        self.converged: bool = details["converged"]
        self.stop_reason: str = details["stop_reason"]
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

    _content: bytes | None = None  # of a market in memory

    def __init__(self, path: Path, *, context: Context | None = None) -> None:
        self.path = os.fspath(path)
        self.context = context

    @classmethod
    def from_bytes(cls, content: bytes = b"", *, context: Context | None = None) -> "Market":
        """A market in memory, from the contents of a market file or bundle, or else an empty one."""
        market = cls("", context=context)
        market._content = bytes(content)
        return market

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return self._opened().to_bytes()

    @takes("add")
    def add(self, name: str, model: Any, spec: Spec | Path, **options: Any) -> None:
        """`model` is from `hetra.train`, a file as `hetra market add` takes it, or such a file's bytes.

        It may also be a fitted scikit-learn model. That is converted to ONNX, and never pickled.
        """
        core = _as_spec(spec)._core
        if isinstance(model, Trained):
            model = model.to_bytes()
        elif not isinstance(model, str | bytes | os.PathLike):
            core = core.with_columns(_onnx.input_columns(model, core.columns))
            model = _onnx.converted(model, core.columns or name_list(options.get("columns")))
        file = _core.ModelFile.from_bytes(model) if isinstance(model, bytes) else _core.ModelFile.load(os.fspath(model))
        market = self._opened()
        market.add(started(self.context), file, core, given("add", options | {"name": name}))
        self._keep(market)

    def remove(self, name: str) -> None:
        market = self._opened()
        market.remove(name)
        self._keep(market)

    @takes("list")
    def list(self, **options: Any) -> pd.DataFrame:
        """By name: `columns`, `rows`, `tags` and `description`."""
        listed = reported(self._opened().list(given("list", options)))["learnwares"]
        return pd.DataFrame(listed, columns=["name", "columns", "rows", "tags", "description"]).set_index("name")

    def check(self) -> tuple[str, ...]:
        """The problems with the file or its learnwares; none if it is sound."""
        return tuple(self._opened().check(started(self.context)))

    @takes("search")
    def search(self, spec: Spec | Path, *, bundle: Path | None = None, **options: Any) -> Search:
        """With a match, it also writes the `bundle` that a user needs to predict on their own machine."""
        need, path = _as_spec(spec)._core, os.fspath(bundle or "")
        return Search(reported(self._opened().search(started(self.context), need, path, given("search", options))))

    @takes("reuse")
    def reuse(self, table: Table, *, labelled: Table | None = None, **options: Any) -> pd.DataFrame:
        """For each row its `prediction`, its most probable `learnware`, and whether that has it `covered`.

        Labels are text, or whole numbers if all of them spell one. `attrs` holds the search's JSON. For a 2-D
        array or tensor, `columns` names all its columns.
        """
        index = index_of(table)
        columns = name_list(options.get("columns"))
        if columns and not isinstance(table, pd.DataFrame | Mapping | str | os.PathLike):
            table = as_frame(table).set_axis(columns, axis="columns")
        known = None if labelled is None else open_table(labelled)
        rows, classes, learnwares, report = self._opened().reuse(
            started(self.context), open_table(table), known, given("reuse", options)
        )
        prediction = _typed(classes).take(rows[:, 0].astype(int)).to_numpy() if classes else rows[:, 0]
        learnware = pd.Categorical.from_codes(rows[:, 1].astype(int), learnwares)
        result = pd.DataFrame(
            {"prediction": prediction, "learnware": learnware, "covered": rows[:, 2] > 0}, index=index
        )
        result.attrs = reported(report)
        return result

    def _opened(self) -> _core.Market:
        return _core.Market(self.path if self._content is None else self._content)

    def _keep(self, changed: _core.Market) -> None:
        if self._content is not None:
            self._content = changed.to_bytes()

    def __repr__(self) -> str:
        return (
            f"Market({self.path!r})" if self._content is None else f"<Market of {len(self._content)} bytes in memory>"
        )


def _as_spec(spec: Spec | Path) -> Spec:
    return spec if isinstance(spec, Spec) else load(spec)


def _typed(labels: list[str]) -> pd.Index:
    are_whole = all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels)
    return pd.Index([int(label) for label in labels] if are_whole else labels)
