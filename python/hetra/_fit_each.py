"""One model for each of many responses."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hetra import _core, _plots
from hetra._context import Context, reported, started
from hetra._dlpack import handed_over
from hetra._model_columns import opened_for
from hetra._options import given, takes
from hetra._tables import Names, Table, as_frame, held, host_array, is_on_device, matrix, name_list, open_table

Columns = tuple[Any, list[tuple[str, bool, list[str]]], _core.Result]


class ResponseFits:
    """The result of `fit_each`."""

    def __init__(self, models: Columns, coefficients: Columns, text: str, details: dict[str, Any]) -> None:
        self._models, self._coefficients, self._text = models[:2], coefficients[:2], text
        self.details = details
        """The command line's JSON, without its two lists."""
        self.notes: list[str] = details["notes"]

    @cached_property
    def models(self) -> pd.DataFrame:
        """For each `response`: its `rows`, whether it `converged`, its `log_likelihood`, and its variances.

        The `reason` says why it has no estimates or has not converged, and is otherwise missing.
        """
        return frame_of(*self._models, rows=int, converged=bool)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """For each `response` and `term`: `estimate`, `std_error`, `df`, `p_value` and `adjusted_p_value`.

        Overdispersed counts add the `adjusted_std_error` that their p values rest on.
        """
        return frame_of(*self._coefficients)

    def plot(self, terms: Names | None = None, *, level: float = 0.05) -> Any:
        """A matplotlib figure of each response's effect against its p value, by default for all but the intercept.

        The responses whose adjusted p value is under `level` stand out. Those that have not converged are left out.
        """
        known = list(self.coefficients.term.unique())
        chosen = name_list(terms) or [term for term in known if term != "(Intercept)"][:12] or known
        if unknown := [term for term in chosen if term not in known]:
            raise _core.InvalidArgument(f"the model has no term {unknown[0]!r}; it has {', '.join(known[:12])}")
        converged = self.coefficients[self.models.converged.to_numpy().repeat(len(known))]
        return _plots.volcanoes({term: converged[converged.term == term] for term in chosen}, level)

    def __repr__(self) -> str:
        return self._text


def frame_of(values: Any, columns: list[tuple[str, bool, list[str]]], **types: type) -> pd.DataFrame:
    found = {}
    for (name, is_labelled, levels), cells in zip(columns, values, strict=True):
        if is_labelled:
            found[name] = np.array([*levels, None], dtype=object)[np.nan_to_num(cells, nan=-1).astype(int)]
        else:
            found[name] = cells.astype(types.get(name, float))
    return pd.DataFrame(found, copy=False)


class Blocks(NamedTuple):
    """Responses in memory, of which the library asks for a few at a time."""

    names: list[str]
    rows: int
    is_on_device: bool
    read: Callable[[int, int], Any]


def blocks_of_frame(frame: pd.DataFrame, places: list[int], names: list[str]) -> Blocks | None:
    """None unless they are all numbers. pandas gives neighbours of one type without a copy."""
    kinds = set(frame.dtypes.to_numpy()[places])
    if not all(kind.kind in "biuf" and not isinstance(kind, pd.CategoricalDtype) for kind in kinds):
        return None
    precision = np.float32 if kinds == {np.dtype(np.float32)} else np.float64
    blanks = {} if all(isinstance(kind, np.dtype) for kind in kinds) else {"na_value": np.nan}

    def read(first: int, count: int) -> Any:
        chosen = places[first : first + count]
        is_run = chosen == list(range(chosen[0], chosen[0] + count))
        return frame.iloc[:, slice(chosen[0], chosen[0] + count) if is_run else chosen].to_numpy(precision, **blanks)

    return Blocks([names[place] for place in places], len(frame), False, read)


def blocks_of_matrix(values: Any, names: list[str], context: Context | None) -> tuple[Blocks, Context | None]:
    is_sparse = hasattr(values, "tocsc")
    if not hasattr(values, "shape"):
        values = host_array(values)
    if len(values.shape) != 2:
        raise _core.InvalidArgument("the responses need two dimensions, with a column for each")
    names = names or [str(k) for k in range(values.shape[1])]
    if len(names) != values.shape[1]:
        raise _core.InvalidArgument(f"{len(names)} names were given for {values.shape[1]} responses")
    values = values.tocsc() if is_sparse else values

    def columns(first: int, count: int) -> Any:
        block = values[:, first : first + count]
        return matrix(block.toarray() if is_sparse else block)

    def read(first: int, count: int) -> Any:
        return handed_over(columns(first, count), context)[0]

    first = columns(0, 1)
    return Blocks(names, values.shape[0], is_on_device(first), read), handed_over(first, context)[1]


def require_same_order(table: Table, responses: Table) -> None:
    """A default index says nothing of its rows."""
    if not isinstance(table, pd.DataFrame) or not isinstance(responses, pd.DataFrame) or len(table) != len(responses):
        return
    indexes = table.index, responses.index
    is_default = any(index.equals(pd.RangeIndex(len(table))) for index in indexes)
    if not indexes[0].equals(indexes[1]) and (not is_default or set(indexes[0]) == set(indexes[1])):
        raise _core.DataError(
            "the two frames have different indexes, so their rows may not belong together; align them, as with "
            "responses.loc[table.index]"
        )


def is_matrix(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return not values.dtype.names
    return isinstance(values, list) or hasattr(values, "__dlpack__") or hasattr(values, "tocsc")


def are_names(responses: object) -> bool:
    if isinstance(responses, pd.Index | np.ndarray | pd.Series):
        return responses.ndim == 1 and responses.dtype.kind in "OUT"
    return isinstance(responses, str) or (isinstance(responses, list | tuple) and all(map(np.isscalar, responses)))


def split(table: Table, second: Table | None, options: dict[str, Any]) -> tuple[Table, Blocks | None]:
    """The design, and the responses if they can be read where they lie."""
    source = table if second is None else second
    if not isinstance(source, pd.DataFrame) or (second is None and not options["responses"]):
        return table, None
    # The library compares the columns that two tables share.
    if second is not None and (not isinstance(table, pd.DataFrame) or table.columns.isin(second.columns).any()):
        return table, None
    names = list(map(str, source.columns.tolist()))
    places = _core.select_responses(names, given("fit_each", options | {"responses": options["responses"] or "*"}))
    blocks = blocks_of_frame(source, places, names)
    if blocks is None or second is not None:
        return table, blocks
    return table.iloc[:, np.delete(np.arange(len(names)), places)], blocks


@takes("fit_each")
def fit_each(
    table: Table,
    formula: str,
    *,
    responses: Names | Table | None = None,
    response_table: Table | None = None,
    context: Context | None = None,
    **options: Any,
) -> ResponseFits:
    """`hetra diffs fit-each`: fits the formula to each response, without a search. Its `y` stands for each of them.

    `responses` names columns, also by patterns such as "gene*". They are those of `response_table` if there is one,
    and then by default all. That may also be a matrix with a column for each response, which `responses` can name: an
    array, a SciPy sparse matrix, or a tensor on the GPU. Without names, it may be given as `responses` itself.
    """
    if responses is not None and not are_names(responses):
        if response_table is not None:
            raise _core.InvalidArgument("beside a response_table, responses are the names of its columns")
        responses, response_table = None, responses
    table, second = held(table), None if response_table is None else held(response_table)
    options |= {"formula": formula, "responses": name_list(responses)}
    require_same_order(table, second)
    blocks: Blocks | None
    if is_matrix(second):
        blocks, context = blocks_of_matrix(second, options["responses"], context)
    else:
        table, second = (as_frame(each) if isinstance(each, dict) else each for each in (table, second))
        table, blocks = split(table, second, options)
    if blocks is None:
        opened, typed = opened_for("fit_each", table, options, reads_all=True)
        other = None if second is None else open_table(second)
        found = _core.fit_each_in_table(started(context), opened, other, typed)
    else:
        opened, typed = opened_for("fit_each", table, options | {"responses": None})
        found = _core.fit_each_block(started(context), opened, *blocks, typed)
    return ResponseFits(*found, reported(found[0][2]))
