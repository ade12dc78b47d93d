"""Specifications: a table's distribution as a few weighted points."""

import json
import os
from typing import Any, Literal

import pandas as pd

from hetra import _core, _plots
from hetra._context import Context, option_text, started, warn
from hetra._dlpack import handed_over
from hetra._tables import Names, Path, Table, as_frame, declared_categories, matrix, name_list, open_table

__all__ = ["Spec", "compare", "create", "load"]


class Spec:
    """Its file is that of `hetra spec create`."""

    def __init__(self, core: _core.Spec, details: dict[str, Any] | None = None) -> None:
        self._core = core
        self.points = pd.DataFrame(core.points(), columns=core.columns or None)
        self.weights = pd.Series(core.weights, name="weight")
        self.gamma: float = core.gamma
        self.details = details or {}
        """The command line's JSON, with the privacy audit. A file does not keep it."""
        self.mmd2: float | None = self.details.get("mmd2")

    def save(self, path: Path) -> None:
        self._core.save(os.fspath(path))

    def plot(self, table: Table | None = None, *, columns: Names | None = None) -> Any:
        """A matplotlib figure of the points over the table's rows: in two columns, or else in their two main axes."""
        points = self.points[name_list(columns)] if columns is not None else self.points
        if isinstance(table, str | os.PathLike):
            raise _core.InvalidArgument("a plot needs the rows in memory")
        rows = None if table is None else as_frame(table).rename(columns=str)
        scale = pd.Series(self._core.scale, self.points.columns)
        return _plots.specification(points, self.weights, scale, rows)

    def __repr__(self) -> str:
        return f"<Spec of {self._core.rows} rows: {len(self.points)} points in {self.points.shape[1]} columns>"


def create(
    table: Table,
    *,
    columns: Names = (),
    exclude: Names = (),
    categorical: Names = (),
    size: int | None = None,
    gamma: float | None = None,
    scale: Literal["auto", "none"] | None = None,
    weights: Literal["nonnegative", "simplex"] | None = None,
    min_support: int | None = None,
    steps: int | None = None,
    exact_rows: int | None = None,
    precision: Literal["float64", "float32"] | None = None,
    seed: int | None = None,
    context: Context | None = None,
) -> Spec:
    """`hetra spec create`, whose flags the arguments are.

    A 2-D array or tensor is read where it lies, on the host or a GPU. `columns` then names all its columns.
    """
    options = option_text(
        size=size,
        gamma=gamma,
        scale=scale,
        weights=weights,
        min_support=min_support,
        steps=steps,
        exact_rows=exact_rows,
        precision=precision,
        seed=seed,
    )
    if not hasattr(table, "__dlpack__"):
        categories = name_list(categorical) + declared_categories(table)
        opened = open_table(table, labels=categories)
        core, details, notes = _core.Spec.create(
            started(context), opened, name_list(columns), name_list(exclude), categories, options
        )
    elif name_list(exclude) or name_list(categorical):
        raise _core.InvalidArgument("all of an array's columns are taken as numbers; slice it, or make it a frame")
    else:
        rows, context = handed_over(matrix(table), context)
        core, details, notes = _core.Spec.create_in_place(started(context), rows, name_list(columns), options)
    warn(notes)
    return Spec(core, json.loads(details))


def load(path: Path) -> Spec:
    return Spec(_core.Spec.load(os.fspath(path)))


def compare(
    first: Spec, second: Spec, *, blend_kernels: bool = False, context: Context | None = None
) -> dict[str, float]:
    """The `inner_product` and the squared distance `mmd2` of the two embeddings."""
    inner_product, mmd2 = first._core.compare(started(context), second._core, blend_kernels)
    return {"inner_product": inner_product, "mmd2": mmd2}
