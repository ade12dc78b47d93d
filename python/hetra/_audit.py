"""What can be read about a table from a file that was made of it."""

import os
from typing import Any

from hetra import _core
from hetra._context import Context, reported, started
from hetra._options import given, takes
from hetra._tables import Path, Table, open_table


@takes("audit")
def audit(file: Path, table: Table, *, context: Context | None = None, **options: Any) -> dict[str, Any]:
    """The JSON of `hetra audit`: `rows_held`, `names`, `rare_levels`, `membership`, and `findings` in words."""
    return reported(_core.audit(started(context), os.fspath(file), open_table(table), given("audit", options)))
