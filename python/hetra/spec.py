"""Specifications: a table's distribution as a few weighted points."""

import os
from typing import Any

import numpy as np
import pandas as pd

from hetra import _core, _plots
from hetra._context import Context, reported, started
from hetra._dlpack import handed_over
from hetra._encoders import encoder_of
from hetra._options import given, takes
from hetra._probes import sample_of
from hetra._tables import (
    Names,
    Path,
    Table,
    as_frame,
    declared_categories,
    matrix,
    name_list,
    named,
    numbered_categories,
    open_table,
)

__all__ = ["Spec", "compare", "create", "from_bytes", "load"]


class Spec:
    """Weighted points that are distributed like a table's rows. Its file is that of `hetra spec create`."""

    def __init__(self, core: _core.Spec, details: dict[str, Any] | None = None) -> None:
        self._core = core
        # A few of the table's rows, on which `Market.add` tries a converted model. They are never stored.
        self._rows: pd.DataFrame | None = None
        self.points = pd.DataFrame(core.points(), columns=core.columns or None)
        self.weights = pd.Series(core.weights, name="weight")
        self.gamma: float = core.gamma
        self.units: dict[str, str] = core.units
        self.encoder = encoder_of(core.columns)
        """The name of the encoder from `hetra.embed` that made its columns, if one did."""
        self.details = details or {}
        """The command line's JSON, with the privacy audit. A file does not keep it."""
        self.mmd2: float | None = self.details.get("mmd2")
        self.converged: bool | None = self.details.get("converged")
        self.stop_reason: str | None = self.details.get("stop_reason")

    def save(self, path: Path) -> None:
        self._core.save(os.fspath(path))

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return self._core.to_bytes()

    def plot(self, table: Table | None = None, *, columns: Names | None = None) -> Any:
        """A matplotlib figure of the points over the table's rows: in two columns, or else in their two main axes."""
        points = self.points[name_list(columns)] if columns is not None else self.points
        if isinstance(table, str | os.PathLike):
            raise _core.InvalidArgument("a plot needs the rows in memory")
        rows = None if table is None else as_frame(table).rename(columns=str)
        scale = pd.Series(self._core.scale, self.points.columns)
        return _plots.specification(points, self.weights, scale, rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),), {name: value for name, value in vars(self).items() if name[0] != "_"}

    def __repr__(self) -> str:
        return f"<Spec of {self._core.rows} rows: {len(self.points)} points in {self.points.shape[1]} columns>"


@takes("spec")
def create(table: Table, *, context: Context | None = None, **options: Any) -> Spec:
    """Summarises a table as a few weighted points. The options are those of `hetra spec create`.

    A 2-D array or tensor is read where it lies, on the host or a GPU. `columns` then names all its columns.
    """
    categories = name_list(options.get("categorical"))
    if options.get("epsilon") is not None or options.get("person"):
        table = named(table, name_list(options.get("columns")))
        table = as_frame(table) if hasattr(table, "__dlpack__") else table
    if not hasattr(table, "__dlpack__"):
        opened = open_table(table, labels=categories + declared_categories(table))
        categories += numbered_categories(table)
        core, result = _core.Spec.create(started(context), opened, given("spec", options | {"categorical": categories}))
    elif name_list(options.get("exclude")) or categories:
        raise _core.InvalidArgument("all of an array's columns are taken as numbers; slice it, or make it a frame")
    else:
        names = name_list(options.pop("columns", None))
        rows, context = handed_over(matrix(table), context)
        core, result = _core.Spec.create_in_place(started(context), rows, names, given("spec", options))
    spec = Spec(core, reported(result))
    if isinstance(table, pd.DataFrame):
        spec._rows = sample_of(table)
    elif isinstance(table, np.ndarray) and table.ndim == 2:
        spec._rows = sample_of(pd.DataFrame(table[:: len(table) // 1000 + 1], columns=core.columns, dtype=float))
    return spec


def load(path: Path) -> Spec:
    """Opens a specification of hetra's, or a table specification of the `learnware` package."""
    return Spec(_core.Spec.load(os.fspath(path)))


def from_bytes(content: bytes) -> Spec:
    """As `load`, from the file's contents."""
    return Spec(_core.Spec.from_bytes(content))


@takes("compare")
def compare(first: Spec, second: Spec, *, context: Context | None = None, **options: Any) -> dict[str, float]:
    """The `inner_product` and the squared distance `mmd2` of the two embeddings."""
    inner_product, mmd2 = first._core.compare(started(context), second._core, given("compare", options))
    return {"inner_product": inner_product, "mmd2": mmd2}
