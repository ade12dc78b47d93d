"""Models to put into a market."""

import os
from typing import Any

from hetra import _core
from hetra._context import Context, reported, started
from hetra._options import given, takes
from hetra._tables import Path, Table, declared_categories, name_list, numbered_categories, open_table


class Trained:
    """A model from `train`, which `Market.add` takes. Its file is that of `hetra train`."""

    def __init__(self, content: bytes, details: dict[str, Any], description: str) -> None:
        self._content = content
        self._description = description
        self.details = details
        """The command line's JSON."""
        self.columns: list[str] = details["columns"]
        self.classes: list[str] = details["classes"]
        self.converged: bool = details["converged"]
        self.stop_reason: str = details["stop_reason"]

    def to_bytes(self) -> bytes:
        return self._content

    def save(self, path: Path) -> None:
        _core.ModelFile.from_bytes(self._content).save(os.fspath(path))

    def __repr__(self) -> str:
        return f"<Trained: {self._description}>"


@takes("train")
def train(table: Table, *, context: Context | None = None, **options: Any) -> Trained:
    """Trains a model of the column `target`, to add to a market. The options are those of `hetra train`."""
    target = name_list(options.get("target"))
    categories = name_list(options.get("categorical")) + declared_categories(table)
    opened = open_table(table, labels=categories)
    if target and target[0] in categories:
        options["task"] = options.get("task") or "classification"
    categories = name_list(options.get("categorical")) + numbered_categories(table)
    file, result, description = _core.train(
        started(context), opened, given("train", options | {"categorical": categories})
    )
    return Trained(file.to_bytes(), reported(result), description)
