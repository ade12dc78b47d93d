"""The columns that a regression reads from a frame."""

import fnmatch
from typing import Any

from hetra import _core
from hetra._options import given
from hetra._tables import Table, declared_categories, name_list, open_table


def named_in(options: dict[str, Any], *roles: str) -> list[str]:
    return [name for role in roles for name in name_list(options.get(role))]


def opened_for(
    job: str, table: Table, options: dict[str, Any], *, reads_all: bool = False
) -> tuple[_core.Table, list[tuple[str, str]]]:
    """With the options as the library takes them, which then also name the frame's own categories."""
    beside = [options.get(part) or "" for part in ("dispersion", "zero")]
    values, groups = _core.formula_columns(options["formula"], *beside) if options["formula"] is not None else ([], [])
    terms, labels = named_in(options, "global_", "varying"), named_in(options, "domain", "subgroups") + groups
    declared = [
        name
        for name in declared_categories(table)
        if any(fnmatch.fnmatch(name.lower(), term.lower()) for term in terms) or name in values
    ]
    categories = list(dict.fromkeys(named_in(options, "categorical") + declared))
    used = labels + terms + values + named_in(options, "response", "time", "weights")
    return open_table(table, labels=labels + categories, used=None if reads_all else used), given(
        job, options | {"categorical": categories}
    )
