"""Frames, arrays, tensors and files, as the library's one kind of table."""

import fnmatch
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetra import _core

Table = Any
"""A pandas frame, a table with Arrow's stream interface, a mapping from names to columns, a 2-D array or tensor, or
the path of a file."""

Names = str | int | Sequence[str | int]
Path = str | os.PathLike[str]


HOST_MEMORY = (1, 3)  # DLPack's codes for plain and pinned memory


def is_on_device(values: object) -> bool:
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] not in HOST_MEMORY


def name_list(names: Names | None) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int | float) else [str(name) for name in names]


def folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def letters(name: str) -> str:
    """In lower case and without punctuation, which converters replace."""
    return re.sub(r"[\W_]", "", folded(name))


def is_arrow(values: object) -> bool:
    """Such as a table or column of polars, pyarrow or DuckDB. pandas has that interface only through pyarrow."""
    has_interface = hasattr(type(values), "__arrow_c_stream__") or hasattr(type(values), "__arrow_c_array__")
    return has_interface and not isinstance(values, pd.DataFrame | pd.Series)


def held(table: Table) -> Table:
    """An Arrow table as the library's own copy, since a stream may give its rows only once. Others as they are."""
    if hasattr(type(table), "collect") and not is_arrow(table):
        raise _core.InvalidArgument("a lazy table has no rows yet; collect() it first")
    return _core.Table.from_arrow(table.__arrow_c_stream__()) if is_arrow(table) else table


def pandas_column(cells: Any, levels: list[str] | None, is_category: bool) -> Any:
    if levels is None:
        return cells[:, 0]
    labels = pd.Categorical.from_codes(cells[:, 0].astype(int), levels)
    return labels if is_category else labels.astype(object)


def detached(values: Any) -> Any:
    """PyTorch does not export a tensor that records gradients."""
    return values.detach() if hasattr(values, "detach") else values


def host_array(values: Any) -> Any:
    """A tensor's own memory, seen as a NumPy array. Masked cells become missing ones."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        if values.dtype.kind in "mM":
            return values.filled(np.array("NaT", dtype=values.dtype))
        # A float would lose the last digits of long ids.
        is_exact = values.dtype.kind in "bf" or (values.dtype.kind in "iu" and np.abs(values).max() < 2**53)
        return np.where(values.mask, np.nan, values.data.astype(float if is_exact else object))
    if is_on_device(values):
        raise _core.InvalidArgument("this call needs its rows in host memory")
    # NumPy has no such types, and single precision holds all their values.
    if re.search("bfloat16|float8", str(getattr(values, "dtype", ""))):
        values = values.float() if hasattr(values, "float") else values.astype(np.float32)
    if hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray) and not is_arrow(values):
        return np.from_dlpack(detached(values))
    return np.asarray(values)


def matrix(values: Any) -> Any:
    """Where it lies. Only values that are neither float64 nor float32 are copied."""
    values = detached(values) if is_on_device(values) else host_array(values)
    if str(values.dtype).removeprefix("torch.") in ("float64", "float32"):
        return values
    return values.double() if hasattr(values, "double") else values.astype("float64")


def as_frame(table: Table) -> Any:
    table = held(table)
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, _core.Table):
        return pd.DataFrame({column[0]: pandas_column(*column[1:]) for column in table.columns()}, copy=False)
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table, Mapping):
        columns = {
            name: host_array(column) if hasattr(column, "__dlpack__") else column for name, column in table.items()
        }
        return pd.DataFrame(columns, copy=False)
    array = host_array(table)
    return pd.DataFrame(array, copy=False)


def named(table: Table, columns: Sequence[str]) -> Table:
    """A 2-D array or tensor as a frame with these columns, if there are any. Other tables have their own names."""
    table = held(table)
    if not columns or isinstance(table, pd.DataFrame | Mapping | str | os.PathLike | _core.Table):
        return table
    return as_frame(table).set_axis(columns, axis="columns")


def index_of(table: Table) -> Any:
    return table.index if isinstance(table, pd.DataFrame) else None


def spell(value: object) -> str:
    """As a file would: pandas turns whole numbers into floats as soon as one is missing."""
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def levels_of(column: Any) -> tuple[Any, list[str]]:
    """Those of a categorical column are in its own order."""
    if isinstance(column.dtype, pd.StringDtype) and column.dtype.storage == "python":
        # Its own method would first copy the cells and look for missing ones, which takes as long again.
        codes, texts = pd.factorize(np.asarray(column.array))
        return codes, texts.tolist()
    codes, levels = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    return codes, list(map(str if pd.api.types.is_integer_dtype(levels) else spell, levels.tolist()))


def open_table(table: Table, *, labels: Iterable[str] = (), used: Sequence[str] | None = None) -> _core.Table:
    """`labels` are columns whose values are names, whatever their type. Those that are not `used` are not read."""
    if isinstance(table, str | os.PathLike):
        return _core.Table(os.fspath(table))
    table = held(table)
    if isinstance(table, _core.Table):
        return table
    frame = as_frame(table)
    labels = {folded(label) for label in labels}
    opened = _core.Table(len(frame))
    is_used = None if used is None else matcher(tuple(used))
    for key, column in frame.items():
        name = str(key)
        if is_used and not is_used(folded(name)):
            opened.add_numbers(name, np.broadcast_to(np.nan, len(frame)))
        elif column.dtype.kind == "c":
            opened.add_unreadable(name, "complex numbers")
        elif folded(name) in labels or column.dtype.kind == "b" or not pd.api.types.is_numeric_dtype(column.dtype):
            add_text(opened, name, column)
        elif column.dtype in (np.float64, np.float32):
            opened.add_numbers(name, column.values)
        else:
            opened.add_numbers(name, column.to_numpy(np.float64, na_value=np.nan))
    return opened


@functools.lru_cache(maxsize=16)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a folded name is one of these, or fits one."""
    names = {folded(pattern) for pattern in patterns}
    wild = [name for name in names if re.search(r"[*?\[]", name)]
    return lambda name: name in names or any(fnmatch.fnmatchcase(name, pattern) for pattern in wild)


def add_text(table: _core.Table, name: str, column: Any) -> None:
    try:
        codes, levels = levels_of(column)
    except (TypeError, NotImplementedError):  # lists and dictionaries cannot be hashed
        table.add_unreadable(name, "nested values")
    else:
        table.add_levels(name, codes, levels, isinstance(column.dtype, pd.CategoricalDtype))


def declared_levels(table: Table) -> dict[str, pd.Index]:
    """Of the columns of pandas' categorical type, which are categories even if their levels are numbers."""
    if not isinstance(table, pd.DataFrame):
        return {}
    return {str(name): kind.categories for name, kind in table.dtypes.items() if isinstance(kind, pd.CategoricalDtype)}


def declared_categories(table: Table) -> list[str]:
    return list(declared_levels(table))


def numbered_categories(table: Table) -> list[str]:
    """Those of them with a number among their levels. Naming the others would also keep ones that look like ids."""
    declared = declared_levels(table)
    return [name for name, levels in declared.items() if pd.to_numeric(levels, errors="coerce").notna().any()]
