"""A market of trained models, in the same file as `hetra market` keeps."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import pandas as pd

from hetra import _core, _estimators, _plots
from hetra._context import Context, reported, started
from hetra._options import given, takes
from hetra._tables import Path, Table, index_of, name_list, named, open_table
from hetra._training import Trained
from hetra.predictor import Predictor, predictions_frame
from hetra.spec import Spec, load

__all__ = ["Market", "Search"]

Method = Literal["mixture", "subspace"]
Role = Literal["reader", "writer", "admin"]
Combination = Literal["auto", "route", "average", "vote", "prune", "stack", "blend"]

_CHANGES = threading.RLock()


class Search:
    """What a search found. It is true if there is a match."""

    def __init__(self, details: dict[str, Any]) -> None:
        self.details = details
        """The command line's JSON."""
        self.match: bool = details["match"]
        self.reason: str = details["reason"]
        self.converged: bool = details["converged"]
        self.stop_reason: str = details["stop_reason"]
        columns = ["name", "weight", "missing_columns", "version"]
        self.learnwares = pd.DataFrame(details["learnwares"], columns=columns).set_index("name")
        """By name, heaviest first. Without a match there are none, unless the search was forced."""

    def plot(self) -> Any:
        """A matplotlib figure of the weights; without a match, of the nearest learnwares'."""
        return _plots.weights(self.details["learnwares"] or self.details["nearest"], self.match)

    def __bool__(self) -> bool:
        return self.match

    def __repr__(self) -> str:
        return f"Match: {self.reason}\n{self.learnwares[['weight']]}" if self.match else f"No match: {self.reason}"


class Market:
    """A market file, a bundle or a server's URL. The first `add` creates a file, and each call opens it anew."""

    _content: bytes | None = None  # of a market in memory
    _changed: _core.Market | None = None  # that market, from a change until it is next read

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
    def add(self, name: str, model: Any, spec: Spec | Path, **options: Any) -> dict[str, Any]:
        """`model` is from `hetra.train`, a file as `hetra market add` takes it, or such a file's bytes.

        It may also be a fitted model of scikit-learn, XGBoost or LightGBM. That is stored as ONNX or as its library's
        own file, and never pickled. It is refused unless the stored model gives its answers on probe rows. Returns
        the command line's JSON.
        """
        spec = _as_spec(spec)
        core = spec._core
        if isinstance(model, Trained):
            model = model.to_bytes()
        elif not isinstance(model, str | bytes | os.PathLike):
            adder = _estimators.Adder(model, core, spec._rows, options, self.context)
            model, core, options = adder.file(), adder.spec, adder.options
        file = _core.ModelFile.from_bytes(model) if isinstance(model, bytes) else _core.ModelFile.load(os.fspath(model))
        with self._changing() as market:
            result = market.add(started(self.context), file, core, given("add", options | {"name": name}))
        return reported(result)

    def remove(self, name: str) -> None:
        """Erases all its versions."""
        with self._changing() as market:
            market.remove(name)

    @takes("list")
    def list(self, **options: Any) -> pd.DataFrame:
        """By name, with a column for each field of `hetra market list`."""
        listed = reported(self._opened().list(given("list", options)))["learnwares"]
        return pd.DataFrame(
            listed,
            columns=[
                "name",
                "columns",
                "rows",
                "tags",
                "description",
                "target",
                "task",
                "classes",
                "target_unit",
                "units",
                "licence",
                "rows_held",
                "version",
                "owner",
                "added",
                "model_format",
                "points",
                "least_support",
                "epsilon",
            ],
        ).set_index("name")

    def history(self, name: str) -> pd.DataFrame:
        """By version: the `owner` who added it, when it was `added`, and the `sha256` of its model's file."""
        return pd.DataFrame(reported(self._opened().history(name))["versions"]).set_index("version")

    def log(self, last: int = 0) -> pd.DataFrame:
        """Who added, removed and downloaded what, from the oldest entry on. `last` keeps only so many."""
        entries = reported(self._opened().log(last))["log"]
        return pd.DataFrame(entries, columns=["time", "who", "action", "name", "version"]).astype({"version": "Int64"})

    def add_token(self, name: str, role: Role) -> str:
        """A site's token for the served market. It is given only this once."""
        with self._changing() as market:
            return str(reported(market.add_token(name, role))["token"])

    def tokens(self) -> pd.DataFrame:
        """By site: its `role`, and when its token was `added`."""
        listed = reported(self._opened().tokens())["tokens"]
        return pd.DataFrame(listed, columns=["name", "role", "added"]).set_index("name")

    def revoke_token(self, name: str) -> None:
        with self._changing() as market:
            market.revoke_token(name)

    def backup(self, path: Path) -> None:
        """Copies the market's file whole into a new one, even while it is served."""
        self._opened().back_up(os.fspath(path))

    def check(self) -> tuple[str, ...]:
        """The problems with the file or its learnwares; none if it is sound."""
        return tuple(self._opened().check(started(self.context)))

    @takes("search")
    def search(self, spec: Spec | Path, *, bundle: Path | None = None, **options: Any) -> Search:
        """With a match, it also writes the `bundle` that a user needs to predict on their own machine."""
        user_spec, path = _as_spec(spec)._core, os.fspath(bundle or "")
        return Search(reported(self._opened().search(started(self.context), user_spec, path, given("search", options))))

    @takes("reuse")
    def reuse(self, table: Table, *, labelled: Table | None = None, **options: Any) -> pd.DataFrame:
        """For each row its `prediction`, its most probable `learnware`, and whether that has it `covered`.

        Labels are text, or whole numbers if all of them spell one. `attrs` holds the search's JSON. For a 2-D
        array or tensor, `columns` names all its columns.
        """
        known = None if labelled is None else open_table(labelled)
        rows = open_table(named(table, name_list(options.get("columns"))))
        *found, result = self._opened().reuse(started(self.context), rows, known, given("reuse", options))
        return predictions_frame(found, reported(result), index_of(table))

    @takes("reuse")
    def predictor(self, table: Table, *, labelled: Table | None = None, **options: Any) -> Predictor:
        """What `reuse` learns from the table, to predict further rows with."""
        known = None if labelled is None else open_table(labelled)
        rows = open_table(named(table, name_list(options.get("columns"))))
        core, result = self._opened().predictor(started(self.context), rows, known, given("reuse", options))
        return Predictor(core, reported(result))

    def _contents(self) -> bytes | None:
        if self._changed is not None:
            with _CHANGES:
                if self._changed is not None:
                    self._content, self._changed = self._changed.to_bytes(), None
        return self._content

    def _opened(self) -> _core.Market:
        content = self._contents()
        return _core.Market(self.path if content is None else content)

    @contextmanager
    def _changing(self) -> Iterator[_core.Market]:
        if self._content is None:
            yield _core.Market(self.path)
            return
        with _CHANGES:
            market = self._changed or _core.Market(self._content)
            yield market
            self._changed = market

    def __getstate__(self) -> dict[str, Any]:
        self._contents()
        return vars(self)

    def __repr__(self) -> str:
        content = self._contents()
        return f"Market({self.path!r})" if content is None else f"<Market of {len(content)} bytes in memory>"


def _as_spec(spec: Spec | Path) -> Spec:
    return spec if isinstance(spec, Spec) else load(spec)
